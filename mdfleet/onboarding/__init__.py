"""Propose settings and lanes for a project, from its files and history."""
