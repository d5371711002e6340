"""Runs checks and measurements on an exact commit, on this machine or on a cluster."""
