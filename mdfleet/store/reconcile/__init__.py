"""Acting on what users do with the task files: drop, edit, answer, move and delete."""
