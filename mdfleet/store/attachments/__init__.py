"""The files in the queue that a task links to."""
