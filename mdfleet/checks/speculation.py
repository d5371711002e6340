"""Starting the jobs that are likely to be asked for next, where a runner has room. It changes no result."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import islice

from mdfleet.checks.runner import Job, JobResult, Runner

_MOST = 16


class Speculation:
    def __init__(self, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self._started: list[_Started] = []

    def run(self, runner: Runner, job: Job, likely: Iterable[Job]) -> JobResult:
        """`likely` has the likeliest first. Whatever was started earlier and is not among them is ended."""
        if not (self._started or runner.room(job.needs) > 1):
            return runner.run(job, self._should_stop)
        wanted = [job, *islice(likely, _MOST - 1)]
        self.keep_only(wanted)
        room = runner.room(job.needs)
        for each in wanted:
            if (room > 0 or each is job) and not self._find(each):
                self._started.append(_Started(runner, each, self._should_stop))
                room -= 1
        started = self._find(job)
        assert started
        self._started.remove(started)
        return started.outcome.result()

    def keep_only(self, jobs: list[Job]) -> None:
        needless = [started for started in self._started if started.job not in jobs]
        for started in needless:
            self._started.remove(started)
            started.stop.set()
        for started in needless:
            with contextlib.suppress(Exception):  # a lasting trouble comes up again in a job that matters
                started.outcome.result()

    def _find(self, job: Job) -> _Started | None:
        return next((started for started in self._started if started.job == job), None)


class _Started:
    def __init__(self, runner: Runner, job: Job, should_stop: Callable[[], bool]) -> None:
        self.job = job
        self.stop = threading.Event()
        self.outcome: Future[JobResult] = Future()
        threading.Thread(target=self._run, args=(runner, should_stop), daemon=True).start()

    def _run(self, runner: Runner, should_stop: Callable[[], bool]) -> None:
        try:
            self.outcome.set_result(runner.run(self.job, lambda: self.stop.is_set() or should_stop()))
        except Exception as error:
            self.outcome.set_exception(error)
