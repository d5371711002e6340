"""Redirecting paths, variables and Python environments from the user's checkout to one worktree."""
