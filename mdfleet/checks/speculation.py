"""Starting the jobs that are likely to be asked for next, where a runner has room. It changes no result."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import islice

from mdfleet.checks.runner import Job, JobResult, Runner
from mdfleet.executors.shell import Stopped

logger = logging.getLogger(__name__)

_MOST_JOBS = 16


class Speculation:
    def __init__(self, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self._started: list[_BackgroundJob] = []

    def run(self, runner: Runner, job: Job, likely: Iterable[Job]) -> JobResult:
        """`likely` has the likeliest job first. Any job that was started earlier and is not among them is stopped."""
        if not self._started and runner.room(job.needs) <= 1:
            return runner.run(job, self._should_stop)

        later = list(islice(likely, _MOST_JOBS - 1))
        self.stop_all_but([job, *later])
        room = runner.room(job.needs)
        wanted = self._find(job)
        if wanted is None:
            wanted = self._start(runner, job)
            room -= 1
        for other in later:
            if room > 0 and not self._find(other):
                self._start(runner, other)
                room -= 1
        self._started.remove(wanted)
        return wanted.result.result()

    def stop_all_but(self, jobs: list[Job]) -> None:
        needless = [started for started in self._started if started.job not in jobs]
        for started in needless:
            self._started.remove(started)
            started.stop.set()
        for started in needless:
            error = started.result.exception()
            if error and not isinstance(error, Stopped):
                # If the cause lasts, it is raised by a job whose result is needed.
                logger.debug("a job that was not needed failed", exc_info=error)

    def _start(self, runner: Runner, job: Job) -> _BackgroundJob:
        started = _BackgroundJob(runner, job, self._should_stop)
        self._started.append(started)
        return started

    def _find(self, job: Job) -> _BackgroundJob | None:
        return next((started for started in self._started if started.job == job), None)


class _BackgroundJob:
    def __init__(self, runner: Runner, job: Job, should_stop: Callable[[], bool]) -> None:
        self.job = job
        self.stop = threading.Event()
        self.result: Future[JobResult] = Future()
        name = f"job on {job.commit[:10]}"
        threading.Thread(target=self._run, args=(runner, should_stop), name=name, daemon=True).start()

    def _run(self, runner: Runner, should_stop: Callable[[], bool]) -> None:
        try:
            self.result.set_result(runner.run(self.job, lambda: self.stop.is_set() or should_stop()))
        except Exception as error:
            self.result.set_exception(error)
