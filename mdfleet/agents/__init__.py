"""One adapter for each agent program. An adapter builds the command line, and turns output into typed events."""
