"""Which landings are most worth reading, and why."""
