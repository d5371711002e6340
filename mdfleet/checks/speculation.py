"""Starts the jobs that are likely to be needed next, if the runner has spare capacity. No result depends on this."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import islice

from mdfleet.checks.runner import Job, JobResult, Runner
from mdfleet.executors.shell import Stopped

logger = logging.getLogger(__name__)

_MAX_JOBS = 16


class Speculation:
    """The jobs that one checker has started early."""

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self._started: list[_BackgroundJob] = []

    def run(self, runner: Runner, job: Job, likely: Iterable[Job]) -> JobResult:
        """Return the result of `job`. Start the first of the `likely` jobs beside it, and stop all other early jobs."""
        if not self._started and runner.spare_capacity(job.needs) <= 1:
            return runner.run(job, self._should_stop)

        next_jobs = list(islice(likely, _MAX_JOBS - 1))
        self.stop_all_but([job, *next_jobs])
        spare = runner.spare_capacity(job.needs)
        current = self._find(job)
        if current is None:
            current = self._start(runner, job)
            spare -= 1
        for next_job in next_jobs:
            if spare > 0 and not self._find(next_job):
                self._start(runner, next_job)
                spare -= 1
        self._started.remove(current)
        return current.future.result()

    def stop_all_but(self, jobs: list[Job]) -> None:
        unneeded = [started for started in self._started if started.job not in jobs]
        for started in unneeded:
            self._started.remove(started)
            started.stop.set()
        for started in unneeded:
            error = started.future.exception()
            if error and not isinstance(error, Stopped):
                # If the problem persists, a job whose result is needed will raise it too.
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
        self.future: Future[JobResult] = Future()
        name = f"job on {job.commit[:10]}"
        threading.Thread(target=self._run, args=(runner, should_stop), name=name, daemon=True).start()

    def _run(self, runner: Runner, should_stop: Callable[[], bool]) -> None:
        try:
            self.future.set_result(runner.run(self.job, lambda: self.stop.is_set() or should_stop()))
        except Exception as error:
            self.future.set_exception(error)
