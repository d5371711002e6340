"""From handed-in work to a commit on the target branch."""
