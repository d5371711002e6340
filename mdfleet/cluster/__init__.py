"""Runs checks and measurements on a Ray cluster.

A job goes from `checks/ray_runner.py` through `link.py` to `driver.py`, a separate process that talks to Ray. Ray calls
`relay.py` on a node, which starts the program in `node/`. The job's events come back along the same path.
"""
