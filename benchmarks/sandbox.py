"""Measure what the sandbox adds to a run, and how ten agents start on a project with large dependencies."""

import os
import subprocess
import sys
import time
from statistics import median

from harness import MDFLEET, ONE_FILE, Project, row, scratch, seconds, wait_for

TASKS = 60
AGENTS = 10
PACKAGES = "pandas pyarrow scikit-learn scipy matplotlib"
# Each of these takes a mount.
HOME_FOLDERS = ".ssh .aws .config/gh .cache .npm .claude/projects .claude/shell-snapshots .codex"
IMPORT = ".venv/bin/python -c 'import pandas'"


def project_with_venv(folder, files, is_sandboxed):
    """A shell command stands in for Claude Code, and gets all that Claude Code would."""
    project = Project(folder, f"{ONE_FILE}; mdfleet done Done", slots=1, files=files)
    project.run(MDFLEET, "config", "set", "agents.sh.type=claude")
    project.shell(f"{sys.executable} -m venv --without-pip .venv && echo '*' > .venv/.gitignore")
    project.shell(f"cd && mkdir -p {HOME_FOLDERS} && touch .claude.json .claude/.credentials.json")
    project.run(MDFLEET, "config", "set", f"sandbox={str(is_sandboxed).lower()}")
    return project


def time_task(project, name):
    began = time.perf_counter()
    project.drop(name)
    wait_for((project.queue / f"done/{name}.md").exists)
    elapsed = time.perf_counter() - began
    project.wait_for_audit()
    return elapsed


def measure_overhead(files):
    """The two queues take turns, so that a change in the machine's speed affects both alike."""
    with scratch() as first, scratch() as second:
        projects = [project_with_venv(first, files, False), project_with_venv(second, files, True)]
        with projects[0].supervised(), projects[1].supervised():
            pairs = [[time_task(project, f"t{number}") for project in projects] for number in range(TASKS + 1)]
    # The first pair is left out, because its time includes creating a worktree.
    plain, sandboxed = (median(times) for times in zip(*pairs[1:], strict=True))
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
