"""Git: repositories, the worktrees that agents work in, and moving a target branch."""
