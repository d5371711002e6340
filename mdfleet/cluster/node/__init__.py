"""The program that runs one job on a node. `cluster/program.py` packs it, and says what it may import."""
