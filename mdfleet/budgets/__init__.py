"""Whether a task may have a run now: budgets, accounts and the breaker."""
