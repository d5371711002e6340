"""Measure the overhead of running a check, on this machine and on a Ray cluster.

    make ray && .venv/bin/python benchmarks/cluster.py

It uses the tests' cluster: a head and a worker on this machine, in a network namespace that has only loopback.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import pytest
from harness import MDFLEET, Project, row, scratch, seconds

from mdfleet.checks.checker import Checker
from mdfleet.checks.runner import Job, JobCommand
from mdfleet.cluster import connection
from mdfleet.config.layout import Layout
from mdfleet.git.pools import pool_of
from mdfleet.store.board import Board

FILES = 5000
TIMES = 15


def time_connection(layout):
    began = time.perf_counter()
    status = connection.get_link(layout, "auto").wait_for_status(60)
    if status.trouble:
        sys.exit(status.trouble)
    return time.perf_counter() - began


def measure(runner):
    """Return the seconds for each row of the table, with the given `runner` setting."""
    with scratch() as folder, contextlib.closing(connection):
        project = Project(folder, files=FILES)
        project.run(MDFLEET, "config", "set", f"runner={runner}")
        os.environ.update(project.env)
        board = Board(Layout(project.queue))
        checker = Checker(board, str(project.repo), "benchmark", lambda: False)

        def time_job(command="true", new=False):
            if new:
                project.shell("echo more >> src/part0/file0.py && git commit -qam More")
            commit = pool_of(board.layout, str(project.repo)).repo.tip("main")
            began = time.perf_counter()
            assert checker.run(Job(commit, (JobCommand("check", command, ("benchmark",)),))).last.ok
            return time.perf_counter() - began

        connect_time = None
        if runner == "ray":
            connect_time = time_connection(board.layout)
        return {
            "Connecting, once": connect_time,
            "The first job on a node": time_job(),
            "A new commit that changes one file": median(time_job(new=True) for _ in range(TIMES)),
            "The same commit again": median(time_job() for _ in range(TIMES)),
            "The same, printing 10,000 lines": median(time_job("seq 10000") for _ in range(5)),
        }


def main():
    """Start the cluster, and run this script again inside the cluster's network namespace."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.cluster import Cluster

    try:
        with contextlib.closing(Cluster()) as ray:
            ray.head().worker("worker", cpus=2)
            argv = [*ray.prefix, sys.executable, __file__, "inside"]
            return subprocess.run(argv, env=os.environ | ray.env).returncode
    except pytest.skip.Exception as reason:
        return str(reason)


def print_table():
    local = measure("local")
    remote = measure("ray")
    row("Job", "Local", "Ray")
    row("---", "---", "---")
    for name in local:
        row(name, seconds(local[name]) if local[name] else "", seconds(remote[name]))


if __name__ == "__main__":
    if sys.argv[1:] == ["inside"]:
        print_table()
    else:
        sys.exit(main())
