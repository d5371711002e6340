"""The command line. A command parses its arguments, calls `mdfleet.api`, and prints the result."""
