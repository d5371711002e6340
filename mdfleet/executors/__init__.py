"""Starts the processes of a task: its agent, `setup`, checks, hooks and `after_land`."""
