"""Waking the merge queues and `after_land`, each in a thread, so that neither holds up dispatch."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from mdfleet.landing import after_land
from mdfleet.landing.merge_queue import MergeQueue
from mdfleet.model.states import Phase, State
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.notices import Notices
from mdfleet.store.run_folder import RunFolder
from mdfleet.supervisor.workers import Workers

_RETRY = 2.0  # what holds work up, such as a person's uncommitted edit, ends without an event

Place = tuple[str, str]  # a repository and a branch


class LandingWorkers:
    def __init__(self, board: Board, jobs: Workers, notices: Notices, should_stop: Callable[[], bool]) -> None:
        self._board, self._jobs, self._notices, self._should_stop = board, jobs, notices, should_stop
        self._queues: dict[Place, MergeQueue] = {}
        self._drained: dict[Place, tuple[object, float]] = {}
        self.holds: dict[str, str] = {}

    def land(self, snapshot: BoardSnapshot) -> None:
        """Wake each merge queue whose work, or whatever that waits for, has changed."""
        doing = [task_file for task_file in snapshot.order if task_file.state is State.DOING]
        situation = (
            [(e.id, e.digest, e.writing, e.record.phase, e.record.work.commit) for e in doing],
            len(snapshot.scan.strays),
        )
        landing = {e.id: (e.record.claim.repo, e.record.claim.target) for e in doing if e.record.phase is Phase.LANDING}
        for place in set(landing.values()):
            if place not in self._queues:
                self._queues[place] = MergeQueue(self._board, *place, self._notices, self._should_stop)
            last, when = self._drained.get(place, (None, 0.0))
            if situation != last or time.monotonic() - when > _RETRY:
                self._jobs.start(f"landing on {place[1]} in {place[0]}", partial(self._drain, place, situation))
        self.holds = {task: why for task, place in landing.items() if (why := self._queues[place].holds.get(task))}
        held = {task: f"{task} cannot land yet: {why}" for task, why in self.holds.items()}
        self._notices.replace("held", held)

    def follow_up(self, now: float) -> list[tuple[float, bool]]:
        """Start the `after_land` that is due. Returns when the others are, and whether each is worth staying for."""
        board = self._board
        records = {folder.task_id: board.record(folder.task_id) for folder in RunFolder.all(board.layout)}
        owed = sorted(
            (record.landing.after_land_due, task) for task, record in records.items() if record.landing.after_land_due
        )
        if owed and owed[0][0] <= now:
            self._jobs.start("after_land", partial(after_land.run, board, owed[0][1], self._should_stop))
        failing = (task for _, task in owed if records[task].landing.after_land_tries)
        self._notices.replace(
            "after", {t: f"after_land failed for {t} and will be tried again; see its log" for t in failing}
        )
        return [
            (due, records[task].landing.after_land_tries < after_land.QUICK_TRIES) for due, task in owed if due > now
        ]

    def _drain(self, place: Place, situation: object) -> None:
        try:
            self._queues[place].drain()
        finally:
            self._drained[place] = situation, time.monotonic()
