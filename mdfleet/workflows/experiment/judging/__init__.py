"""Whether to keep a trial, how often to measure it, and the interval of a gain."""
