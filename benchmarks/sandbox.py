"""Measure what the sandbox adds to a run, and how ten agents start on a project with large dependencies."""

import os
import subprocess
import sys
import time
from statistics import median

from harness import MDFLEET, Project, row, scratch, seconds, wait_for

TASKS = 30
ROUNDS = 5
AGENTS = 10
PACKAGES = "pandas pyarrow scikit-learn scipy matplotlib"
IMPORT = ".venv/bin/python -c 'import pandas'"


def time_for_each_task(is_sandboxed, files):
    """One slot runs tasks one after another, on a project with a venv. The first task makes the worktree."""
    with scratch() as folder:
        project = Project(folder, slots=1, files=files)
        project.shell(f"{sys.executable} -m venv --without-pip .venv && echo '*' > .venv/.gitignore")
        project.run(MDFLEET, "config", "set", f"sandbox={str(is_sandboxed).lower()}")
        with project.supervised():
            times = []
            for number in range(TASKS + 1):
                began = time.perf_counter()
                project.drop(f"t{number}")
                wait_for((project.queue / f"done/t{number}.md").exists)
                times.append(time.perf_counter() - began)
                project.wait_for_audit()
        return median(times[1:])


def measure_overhead(files):
    rounds = [[time_for_each_task(is_sandboxed, files) for is_sandboxed in (False, True)] for _ in range(ROUNDS)]
    plain, sandboxed = (median(times) for times in zip(*rounds, strict=True))
    row(f"A task, dropped to landed, {files} files", seconds(plain), seconds(sandboxed), seconds(sandboxed - plain))


def megabytes(folder):
    usage = subprocess.run(["du", "-sk", folder], capture_output=True, text=True, check=False)
    return int(usage.stdout.split()[0]) / 1000


def start_agents(project, *settings):
    """Return the seconds until every agent has imported a dependency, and the disk that mdfleet uses by then."""
    ready = project.folder / "ready"
    ready.mkdir()
    project.run(MDFLEET, "config", "set", f"allow={ready}", *settings)
    for number in range(AGENTS):
        project.drop(f"t{number}")
    began = time.perf_counter()
    with project.supervised():
        wait_for(lambda: len(os.listdir(ready)) == AGENTS, timeout=3600, every=0.05)
        return time.perf_counter() - began, megabytes(project.folder / ".mdfleet")


def measure_ten_agents():
    agent = f'{IMPORT} && touch "$HOME/ready/$MDFLEET_TASK" && sleep 3600'
    with scratch() as wheels:
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "-d", wheels, *PACKAGES.split()], check=True)
        install = f"{sys.executable} -m venv .venv && .venv/bin/pip install -q --no-index -f {wheels} {PACKAGES}"
        for name, settings in [("The sandbox", ["sandbox=true"]), ("`setup`", ["sandbox=false", f"setup={install}"])]:
            with scratch() as folder:
                project = Project(folder, agent, slots=AGENTS, files=100)
                project.shell("printf '.venv/\\n__pycache__/\\n' > .gitignore && git add -A && git commit -qm Ignore")
                project.shell(install)
                size = megabytes(project.repo / ".venv")
                elapsed, used = start_agents(project, *settings)
            row(f"{name}: {AGENTS} agents, {size:.0f} MB of dependencies", seconds(elapsed), f"{used:.0f} MB")


if __name__ == "__main__":
    row("Work", "No sandbox", "Sandbox", "Added")
    for files in (100, 5000):
        measure_overhead(files)
    print()
    row("Work", "Until all have imported pandas", "Extra disk")
    measure_ten_agents()
