"""Turning what points into the user's checkout, or is shared between checkouts, to one worktree."""
