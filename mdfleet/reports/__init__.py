"""Read-only summaries of a queue: the morning report, usage, the map of lanes, and the live board's status."""
