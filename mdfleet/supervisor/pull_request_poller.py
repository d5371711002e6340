"""Deciding when each pull request is looked at. One worker thread for each repository does the looking."""

from __future__ import annotations

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from mdfleet import words
from mdfleet.errors import is_transient
from mdfleet.forges.protocol import ForgeUnavailable
from mdfleet.landing import trouble
from mdfleet.landing.pull_requests import room
from mdfleet.model.states import Phase, State
from mdfleet.store.board import Board, Stale
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.notices import Notices
from mdfleet.store.task_file import TaskFile
from mdfleet.supervisor.timers import Timer
from mdfleet.supervisor.workers import Workers

logger = logging.getLogger(__name__)

_NOTICE = "pull requests"
# While nothing happens on a pull request, each pause is longer by this factor, up to so many times `pr_poll`.
_BACKOFF = 1.25
_SLOWEST = 5


@dataclass
class _Schedule:
    """When one task is next looked at."""

    seen: object  # what the task was like at the last look
    due: float = 0.0
    slowdown: float = 1.0
    trouble: str = ""
    is_outage: bool = False  # the trouble will pass without the user
    troubled_at: float = 0.0  # when the last look failed, or 0 if it did not


class PullRequestPoller:
    def __init__(self, board: Board, workers: Workers, notices: Notices, should_stop: Callable[[], bool]) -> None:
        self._board = board
        self._workers = workers
        self._notices = notices
        self._should_stop = should_stop
        self._schedules: dict[str, _Schedule] = {}  # by the claim's ref
        self._paused_until: dict[str, float] = {}  # by repository
        self._next_poll: dict[str, float] = {}  # by repository; only a change of a task is acted on before then
        self._told: dict[str, str] = {}  # the text of each notice, by its name
        self.holds: dict[str, str] = {}  # why a waiting task's pull request cannot be reached, by the task's id

    def start_if_due(self, snapshot: BoardSnapshot) -> list[Timer]:
        """Returns the times of later looks. People may take days, so `run --until-idle` stays for none of them."""
        by_repo = defaultdict(list)
        for task_file in sorted(snapshot.order, key=lambda task_file: task_file.record.work.handed_in):
            if _is_followed(task_file):
                by_repo[task_file.record.claim.repo].append(task_file)
        refs = {task_file.record.claim.ref for task_files in by_repo.values() for task_file in task_files}
        self._schedules = {ref: self._schedules.get(ref) or _Schedule(seen=None) for ref in refs}

        timers = []
        for repo, task_files in by_repo.items():
            name = f"following the pull requests of {repo}"
            if name in self._workers:
                continue
            has_room = room.has_room(self._board, repo)
            times = {task_file.id: self._due(task_file, has_room) for task_file in task_files}
            soonest = min(times.values())
            if soonest > snapshot.now:
                timers.append(Timer(soonest, worth_waiting_for=False))
                continue
            due = {each.id: self._schedule(each) for each in task_files if times[each.id] <= snapshot.now}
            interval = snapshot.config.settings.for_repo(repo).pr_poll
            self._workers.start(name, partial(self._look_at_each, repo, due, interval))
        self._report_trouble(by_repo)
        return timers

    def _schedule(self, task_file: TaskFile) -> _Schedule:
        return self._schedules[task_file.record.claim.ref]

    def _due(self, task_file: TaskFile, has_room: bool) -> float:
        schedule = self._schedule(task_file)
        repo = task_file.record.claim.repo
        due = max(schedule.due, self._next_poll.get(repo, 0.0))
        if _is_waiting(task_file) and schedule.seen != _fingerprint(task_file):
            due = 0.0
        elif task_file.record.pull_request.stage == "due" and not schedule.trouble:
            due = 0.0 if has_room and not task_file.writing else math.inf
        return max(due, self._paused_until.get(repo, 0.0))

    def _look_at_each(self, repo: str, due: Mapping[str, _Schedule], interval: float) -> None:
        fetched: set[str] = set()
        # The task that met trouble last goes last, so that it cannot keep the others from their turn.
        for task_id, schedule in sorted(due.items(), key=lambda item: item[1].troubled_at):
            if self._should_stop() or time.time() < self._paused_until.get(repo, 0.0):
                break
            self._look_at(task_id, schedule, fetched, interval)
        # The pauses count from here. Otherwise a slow forge would be polled without a break.
        self._next_poll[repo] = time.time() + interval
        for schedule in due.values():
            schedule.due = time.time() + interval * schedule.slowdown

    def _look_at(self, task_id: str, schedule: _Schedule, fetched: set[str], interval: float) -> None:
        task_file = self._board.get(task_id)
        if task_file is None or not _is_followed(task_file):
            return
        seen = _fingerprint(task_file)
        schedule.slowdown = min(schedule.slowdown * _BACKOFF, _SLOWEST)
        if seen != schedule.seen:
            schedule.slowdown = 1.0
        schedule.seen = seen
        # These are slow to import, and most fleets have no pull requests.
        from mdfleet.landing.pull_requests import follower
        from mdfleet.landing.pull_requests.followed_task import FollowedTask

        try:
            follower.look(FollowedTask(self._board, task_file, fetched))
        except Stale:
            logger.debug("%s changed while its pull request was looked at", task_id)
            schedule.slowdown = 1.0
        except Exception as error:
            logger.debug("the pull request of %s could not be followed", task_id, exc_info=True)
            schedule.trouble = words.one_line(trouble.explain(error), 1000)
            schedule.troubled_at = time.time()
            schedule.is_outage = isinstance(error, ForgeUnavailable) or is_transient(error)
            if schedule.is_outage:  # The other tasks would meet it too.
                until = time.time() + interval * schedule.slowdown
                if isinstance(error, ForgeUnavailable) and error.retry_at:
                    until = max(until, error.retry_at)
                self._paused_until[task_file.record.claim.repo] = until
        else:
            schedule.trouble = ""
            schedule.troubled_at = 0.0

    def _report_trouble(self, by_repo: Mapping[str, Sequence[TaskFile]]) -> None:
        """A repository's trouble is told once, however many tasks meet it and however its wording changes.

        An outage has a notice of its own, so that it does not hide what only the user can mend.
        """
        self.holds = {}
        told: dict[str, str] = {}
        for repo, task_files in by_repo.items():
            for task_file in task_files:
                schedule = self._schedule(task_file)
                if not schedule.trouble:
                    continue
                if _is_waiting(task_file):
                    self.holds[task_file.id] = f"its pull request waits: {schedule.trouble}"
                name = f"outage {repo}" if schedule.is_outage else repo
                told.setdefault(name, self._told.get(name) or f"Pull requests wait: {schedule.trouble}")
        self._told = told
        self._notices.replace(_NOTICE, told)


def _is_waiting(task_file: TaskFile) -> bool:
    return task_file.state is State.DOING and task_file.record.phase is Phase.PULL_REQUEST


def _is_followed(task_file: TaskFile) -> bool:
    """A pull request can be merged at any time, so it is followed in every folder."""
    if task_file.record.state is State.DONE:
        return False
    return _is_waiting(task_file) or task_file.record.pull_request.may_exist


def _fingerprint(task_file: TaskFile) -> object:
    """This changes when a task has something to push, or has been edited."""
    record = task_file.record
    return task_file.digest, task_file.writing, record.phase, record.claim.time, record.pull_request.commit
