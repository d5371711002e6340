"""Running the metric, and reading what it prints and writes."""
