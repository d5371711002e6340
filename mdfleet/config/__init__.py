"""Where a queue's files are, and its settings and lanes: reading them, resolving them for a task, and editing them."""
