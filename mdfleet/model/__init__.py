"""What a task is: its file, its record, its states and its ownership. No files, processes or git."""
