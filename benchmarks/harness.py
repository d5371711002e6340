"""Helpers for the benchmarks: a scratch project with a queue, timers, and the rows of the results table."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

MDFLEET = Path(sys.executable).with_name("mdfleet")
ROOT = Path(__file__).resolve().parents[1]
RELEASE = "77b4780"
ONE_FILE = 'echo done > "$MDFLEET_TASK.txt"'


class Project:
    """A repository of `files` files, with a queue whose agent is the shell command `agent`."""

    def __init__(self, folder, agent=ONE_FILE, slots=10, files=1, mdfleet=MDFLEET):
        self.folder = folder
        self.mdfleet = mdfleet
        self.repo = folder / "repo"
        self.queue = self.repo / "queue"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
        for number in range(files):
            path = self.repo / f"src/part{number // 50}/file{number}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"value = {number}\n" * 50)
        (folder / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
        self.shell("git init -qb main && git add -A && git commit -qm Start && git gc -q")
        self.run(mdfleet, "init")
        command = json.dumps(["sh", "-c", agent])
        self.run(mdfleet, "config", "set", "agent=sh", f"agents.sh.command={command}", f"max_concurrent={slots}")

    def run(self, *argv):
        """Run a command in the repository, and return the seconds that it took."""
        began = time.perf_counter()
        done = subprocess.run(argv, cwd=self.repo, env=self.env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{argv} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return time.perf_counter() - began

    def shell(self, script):
        return self.run("sh", "-ec", script)

    def median(self, *argv, times=9):
        return median(self.run(*argv) for _ in range(times))

    def wait_for_audit(self):
        """Wait until the audit trail and its mirror are up to date, and return the seconds waited."""
        began = time.perf_counter()
        journal = self.queue / ".git/mdfleet/journal"
        marker = self.queue / ".git/mdfleet/committing.json"
        wait_for(lambda: not os.listdir(journal) and not marker.exists(), every=0.005)
        return time.perf_counter() - began

    def drop(self, name, text=""):
        (self.queue / f"todo/{name}.md").write_text(text or f"# {name}\n")

    @contextlib.contextmanager
    def supervised(self):
        """Run a supervisor for the duration of the block, and yield its process."""
        supervisor = subprocess.Popen(
            [self.mdfleet, "run"], cwd=self.repo, env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        with supervisor:
            try:
                yield supervisor
            finally:
                supervisor.terminate()


def released_mdfleet():
    """Return the command of the released version. The first call installs it in .tools/, from this repository."""
    venv = ROOT / ".tools" / f"release-{RELEASE}"
    command = venv / "bin/mdfleet"
    if command.exists():
        return command
    commit = subprocess.run(["git", "rev-parse", "--verify", RELEASE], cwd=ROOT, capture_output=True, text=True)
    if commit.returncode:
        sys.exit(f"This clone does not have the commit {RELEASE}. To get it: git fetch --unshallow")
    source = f"git+{ROOT.as_uri()}@{commit.stdout.strip()}"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/python", "-m", "pip", "install", "--quiet", source], check=True)
    return command


@contextlib.contextmanager
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="mdfleet-bench-"))
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def wait_for(condition, timeout=600, every=0.001):
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("The benchmark timed out while waiting for mdfleet.")
        time.sleep(every)


def seconds(value):
    if value < 1:
        return f"{value * 1000:.0f} ms"
    return f"{value:.1f} s"


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def compare(work, ours, name, baseline):
    """Print a row with the work, mdfleet's time, the baseline's name and time, and the ratio of the times."""
    ratio = ours / baseline
    ratio_text = f"{ratio:.2f}x" if ratio > 0.1 else f"1/{1 / ratio:.0f}"
    row(work, seconds(ours), f"{name}: {seconds(baseline)}", ratio_text)
