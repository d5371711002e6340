"""`land = "pr"` after the merge queue: opening a pull request, and following it until it is merged."""
