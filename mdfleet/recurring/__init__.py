"""Recurring tasks. Each file in `recurring/` is a template, which files an instance of itself at each turn."""
