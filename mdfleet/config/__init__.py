"""Where a queue's files are, and how its settings and lanes are loaded, resolved for a task, and edited."""
