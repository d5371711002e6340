"""Thin wrappers around the operating system: files, locks, processes, ports and logging."""
