"""The services that host pull requests: one file for each."""
