"""The baseline of merge_queue.py: a queue that checks one task at a time, on the tip of the target.

Like mdfleet, it runs a failed check once more, and checks the target before it blames a task, unless that commit has
passed. If the target moves during a check, it starts that task again. A mended task goes to the back.
"""

import subprocess
import time
from collections import deque

from harness import Project
from merge_load import Measurement, person_committing


class SerialQueue:
    def __init__(self, folder, load):
        self.project = Project(folder)
        self.measurement = Measurement(load, folder / "checks.log")
        self._load = load
        self._worktree = folder / "check"
        self._passed = set()
        self.project.run("git", "worktree", "add", "--detach", self._worktree)

    def run(self):
        measurement = self.measurement
        measurement.begin()
        measurement.handed_in = self._load.arrival_times(measurement.began)
        line = deque((task, task in self._load.bad_ids) for task in self._load.ids)
        with person_committing(self.project, self._load):
            while line:
                task, is_bad = line.popleft()
                time.sleep(max(measurement.handed_in[task] - time.time(), 0))
                if self._land(task, is_bad):
                    measurement.landed[task] = time.time()
                elif self._load.is_mended:
                    arrived = sum(measurement.handed_in[other] <= time.time() for other, _ in line)
                    line.insert(arrived, (task, False))
            measurement.ended = time.time()

    def _land(self, task, is_bad):
        """Return whether the task has landed. If not, it is to blame."""
        while True:
            tip = self._git("rev-parse", "main")
            commit = self._commit_on(tip, task, is_bad)
            if not self._passes(commit) and not self._passes(commit):
                if tip not in self._passed and not self._passes(tip):
                    raise RuntimeError("The check fails on the target.")
                return False
            merge = ["git", "merge", "--ff-only", commit]
            if subprocess.run(merge, cwd=self.project.repo, env=self.project.env, capture_output=True).returncode == 0:
                return True

    def _commit_on(self, tip, task, is_bad):
        self._git("checkout", "--detach", tip)
        (self._worktree / f"{task}.task").write_text("done\n")
        if is_bad:
            (self._worktree / f"{task}.bad").write_text("bad\n")
        self._git("add", "--all")
        self._git("commit", "--message", task)
        return self._git("rev-parse", "HEAD")

    def _passes(self, commit):
        self._git("checkout", "--detach", commit)
        check = subprocess.run(["sh", "-c", self.measurement.check_command], cwd=self._worktree, capture_output=True)
        if check.returncode == 0:
            self._passed.add(commit)
        return check.returncode == 0

    def _git(self, *arguments):
        argv = ["git", *arguments]
        done = subprocess.run(argv, cwd=self._worktree, env=self.project.env, capture_output=True, check=True)
        return done.stdout.decode().strip()
