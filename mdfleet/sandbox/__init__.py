"""What a process sees under `sandbox = true`: its worktree at the checkout's own path, and no credentials."""
