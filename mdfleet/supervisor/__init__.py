"""The loop that decides what starts, and the threads that it starts. It spends no tokens."""
