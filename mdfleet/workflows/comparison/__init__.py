"""Comparisons: several agents run one task from the same commit, and the work of one of them lands."""
