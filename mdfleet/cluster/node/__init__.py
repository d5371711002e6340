"""The program that runs one job on a node. `cluster/program.py` collects its source, and says what it may import."""
