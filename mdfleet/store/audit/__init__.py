"""The audit trail, which is the queue's own git history."""
