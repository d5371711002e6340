"""What a task is: its file, its record, its states and its ownership. This package does no I/O."""
