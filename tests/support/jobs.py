"""Runs check jobs without a supervisor, on the runner that a fleet's settings name."""

import time
from concurrent.futures import ThreadPoolExecutor

from mdfleet.checks.checker import CheckerPool
from mdfleet.checks.runner import Job, JobCommand
from mdfleet.config.layout import Layout
from mdfleet.store.board import Board
from mdfleet.store.task_log import TaskLog

# This script starts a process that has its own session and ignores SIGTERM. Then the script hangs.
STUBBORN = (
    """setsid sh -c 'trap "" TERM; echo $$ > "$OUT/hang.pid"; touch "$OUT/hang.reached"; """
    "while :; do sleep 1; done' & echo hanging; sleep 600"
)


def stubborn_is_alive(fleet):
    """Whether the process that STUBBORN left is alive."""
    return int((fleet.out / "hang.pid").read_text()) in [process.pid for process in fleet.processes()]


class OutputCollector:
    """Collects the output lines of a job."""

    def begin(self):
        self.lines = []

    def on_line(self, line, stderr):
        self.lines.append((line, stderr))


class Jobs:
    """Runs shell commands as the checks of a task named "t". Setting `stop` cancels them."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.board = Board(Layout(fleet.queue))
        self.stop = False
        deadline = time.monotonic() + 120
        self._checkers = CheckerPool(
            self.board, str(fleet.repo), "test", lambda: self.stop or time.monotonic() > deadline
        )

    def run(self, *texts, commit="HEAD", timeout=None, env=None, **keys):
        commands = tuple(JobCommand("check", text, ("t",), timeout) for text in texts)
        job = Job(self.fleet.git("rev-parse", commit), commands, {"OUT": str(self.fleet.out), **(env or {})}, **keys)
        with self._checkers.borrow() as checker:
            return checker.run(job)

    def start(self, *texts, **keys):
        """Run a job in a thread, and return its future."""
        pool = ThreadPoolExecutor(1)
        try:
            return pool.submit(self.run, *texts, **keys)
        finally:
            pool.shutdown(wait=False)

    def prints(self, text, **keys):
        """Run a command that must succeed, and return its output."""
        outcome = self.run(text, **keys)
        assert outcome.last.ok, outcome.last.tail
        return outcome.last.tail.strip()

    @property
    def log(self):
        return TaskLog(self.board.layout, "t").read()
