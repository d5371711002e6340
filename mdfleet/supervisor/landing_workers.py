"""Starting the merge queues and `after_land`, each in a worker thread, so that neither holds up new runs."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mdfleet.landing import after_land
from mdfleet.landing.merge_queue import MergeQueue
from mdfleet.model.states import Phase, State
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.merge_progress import Place, line_up
from mdfleet.store.notices import MOST_TOLD_APART, Notices
from mdfleet.store.view import awaiting_after_land
from mdfleet.supervisor.timers import Timer
from mdfleet.supervisor.workers import Workers

# Held work is tried again this often, since what holds it, such as an uncommitted edit, ends without an event.
_RETRY = 2.0


class _Branch(NamedTuple):
    repo: str
    name: str


@dataclass(frozen=True)
class _LastDrain:
    board_version: int
    ended: float


class LandingWorkers:
    def __init__(
        self,
        board: Board,
        workers: Workers,
        notices: Notices,
        should_stop: Callable[[], bool],
        on_progress: Callable[[], None],
    ) -> None:
        """A merge queue calls `on_progress` from its own thread, whenever its tasks' places change."""
        self._board = board
        self._workers = workers
        self._notices = notices
        self._should_stop = should_stop
        self._on_progress = on_progress
        self._queues: dict[_Branch, MergeQueue] = {}
        self._last_drains: dict[_Branch, _LastDrain] = {}
        self._board_state: object = None
        self._board_version = 0  # it rises with each change, since a task may leave the line and return just as it was
        self._untried = set(awaiting_after_land(board))  # left by an earlier supervisor, and due again at once
        self._printed_reasons: set[str] = set()
        self.holds: dict[str, str] = {}  # why a task that is handed in has not landed, by its id
        self.places: dict[str, Place] = {}  # where each task stands in its merge queue, by its id

    def start_merge_queues(self, snapshot: BoardSnapshot) -> None:
        targets = {
            task_file.id: _Branch(task_file.record.claim.repo, task_file.record.claim.target)
            for task_file in snapshot.order
            if task_file.state is State.DOING and task_file.record.phase is Phase.LANDING
        }
        board_state = _board_state(snapshot)
        if board_state != self._board_state:
            self._board_state = board_state
            self._board_version += 1
            for queue in self._queues.values():
                queue.wake()
        for branch in set(targets.values()):
            self._start_if_due(branch, self._board_version)

        self.holds = {}
        lasting = {}
        for task_id, branch in targets.items():
            why = self._queues[branch].holds.get(task_id)
            if why:
                self.holds[task_id] = why
            if why and not self._queues[branch].waits_its_turn(task_id):
                lasting[task_id] = why
        self._tell_of_holds(lasting)
        self.places = self._line_up(snapshot, {each: targets[each] for each in targets if each not in lasting})

    def start_after_land(self, now: float) -> list[Timer]:
        """Start the `after_land` that has been due the longest. Returns the times of those that are due later."""
        due, later = [], []
        for task_id in awaiting_after_land(self._board):
            landing = self._board.record(task_id).landing
            if not landing.after_land_due:
                continue
            if landing.after_land_due <= now or task_id in self._untried:
                due.append((landing.after_land_due, task_id))
            else:
                later.append(Timer(landing.after_land_due, landing.after_land_tries < after_land.QUICK_TRIES))
        if due:
            _, task_id = min(due)
            work = partial(after_land.run, self._board, task_id, self._notices, self._should_stop)
            if self._workers.start("after_land", work):
                self._untried.discard(task_id)
        return later

    def _tell_of_holds(self, reasons: Mapping[str, str]) -> None:
        """Each task gets a notice. A reason that holds many, such as an unreachable remote, is not printed for each."""
        counts = Counter(reasons.values())
        self._printed_reasons.intersection_update(counts)
        texts = {task_id: f"{task_id} cannot land yet: {why}" for task_id, why in reasons.items()}
        for task_id, why in reasons.items():
            if why in self._printed_reasons and counts[why] > MOST_TOLD_APART:
                self._notices.keep(("held", task_id), texts[task_id])
            self._printed_reasons.add(why)
        self._notices.replace("held", texts)

    def _line_up(self, snapshot: BoardSnapshot, targets: Mapping[str, _Branch]) -> dict[str, Place]:
        """Number the tasks of each merge queue. `targets` leaves out those that are held with no end in sight."""
        handed_in = sorted(targets, key=lambda task_id: snapshot.scan.task_files[task_id].record.work.handed_in)
        places: dict[str, Place] = {}
        for branch in set(targets.values()):
            ids = [task_id for task_id in handed_in if targets[task_id] == branch]
            places |= line_up(ids, self._queues[branch].places)
        return places

    def _start_if_due(self, branch: _Branch, version: int) -> None:
        if branch not in self._queues:
            self._queues[branch] = MergeQueue(
                self._board, branch.repo, branch.name, self._notices, self._should_stop, self._on_progress
            )
        last = self._last_drains.get(branch)
        if last is None or last.board_version != version or time.monotonic() - last.ended > _RETRY:
            self._workers.start(f"landing on {branch.name} in {branch.repo}", partial(self._drain, branch, version))

    def _drain(self, branch: _Branch, version: int) -> None:
        try:
            self._queues[branch].drain()
        finally:
            self._last_drains[branch] = _LastDrain(version, time.monotonic())


def _board_state(snapshot: BoardSnapshot) -> object:
    """Everything on the board that decides whether work may land. Until it changes, a drain would do nothing new."""
    doing = [
        (task_file.id, task_file.digest, task_file.writing, task_file.record.phase, task_file.record.work.commit)
        for task_file in snapshot.order
        if task_file.state is State.DOING
    ]
    in_other_queues = [holder for holder in snapshot.holders if holder.queue]
    return doing, in_other_queues, len(snapshot.scan.duplicates)
