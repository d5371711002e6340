"""The audit trail, which is the queue's own git history. `history` writes it, and `reader` reads it."""
