"""What is done with a commit that has passed its checks: one file for each value of `land`."""
