"""Surveying a long `todo/` without reading all of it.

A task that mdfleet has never touched bears on the others only by its place in line, which a stub holds. Stubs decide
which files are worth reading, and no more.
"""

from __future__ import annotations

import heapq
import os
from collections.abc import Collection, Iterator

from mdfleet.config.loader import load_config
from mdfleet.model.states import State
from mdfleet.store import caches
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot, dependencies, reservations
from mdfleet.store.done_folder import DoneFolder
from mdfleet.store.reader import Scan, Stub, TaskFile
from mdfleet.system import files

Stubs = dict[str, Stub]  # by id


def whole(board: Board) -> BoardSnapshot:
    """A survey of everything. A board's first takes the untouched tasks that have not changed from a cache."""
    if board.has_scanned:
        return BoardSnapshot(board)
    saved = caches.load_entries(board.layout)
    board.assume(saved)
    snapshot = BoardSnapshot(board)
    untouched = [task_file for task_file in snapshot.order if task_file.is_untouched]
    if len({e.signature for e in saved} ^ {e.signature for e in untouched}) >= caches.WORTH_SAVING:
        caches.save_entries(board.layout, untouched)
    return snapshot


def from_the_front(board: Board, depth: int) -> Iterator[tuple[BoardSnapshot, set[str]]]:
    """Ever deeper surveys, ending with one of all that could start. With each, the ids that it has in true order."""
    scan = _cached_scan(board)
    stubs, unfinished = scan.unread, {*scan.entries, *scan.unread}
    dependents = dependencies(scan)[0].get
    # The same order as a survey's.
    line = [(e.task.priority, -dependents(e.id, 0), e.filed, e.id) for e in scan.entries.values()]
    line += [
        (stub.priority, -dependents(task_id, 0), stub.modified / 1e9, task_id)
        for task_id, stub in stubs.items()
        if unfinished.isdisjoint(stub.needs)
    ]
    promised = [reserved.task for reserved in reservations(board)]  # these may go ahead of their turn
    while True:
        front = {place[-1] for place in heapq.nsmallest(depth, line)}
        board.read_in(scan, [*front, *promised])
        yield BoardSnapshot(board, scan=scan), front
        if depth >= len(line):
            return
        depth = 8 * depth + 1


def around(board: Board, task_file: TaskFile) -> BoardSnapshot:
    """A survey that is right about one task. Only one that needs paths can be held up by those ahead of it."""
    task, record = task_file.task, task_file.record
    if task_file.state is State.TODO and (task.lane or task.paths or record.claim.taken or record.claim.wanted):
        return whole(board)
    scan = _cached_scan(board)
    board.read_in(scan, [task_file.id])
    return BoardSnapshot(board, scan=scan)


class Sleepers:
    """A supervisor's surveys. A task that waits for an unfinished one sleeps, so that a long chain costs little."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._stubs: Stubs = {}
        self._last: BoardSnapshot | None = None

    def snapshot(self, touched: Collection[str] | None) -> BoardSnapshot:
        """Of the sleepers, only those `touched` are checked for changes. None stands for all."""
        board, last, stubs = self._board, self._last, self._stubs
        if last and last.config != load_config(board.layout):  # a lane or an agent may be gone
            stubs.clear()
        _drop_stale(board, stubs, stubs.keys() if touched is None else stubs.keys() & touched)
        scan = board.scan(stubs)
        unfinished = {*scan.entries, *scan.unread}
        free = [task_id for task_id, stub in scan.unread.items() if unfinished.isdisjoint(stub.needs)]
        board.read_in(scan, [*free, *dependencies(scan)[1]])
        self._last, self._stubs = BoardSnapshot(board, scan=scan, earlier=last), dict(scan.unread)
        return self._last

    def tuck_in(self, snapshot: BoardSnapshot, typing: Collection[str]) -> None:
        """Put to sleep what has nothing wrong with it, once it has been seen to."""
        scan = snapshot.scan
        for task_file in snapshot.order:
            waits = any(need in scan.entries or need in scan.unread for need in task_file.task.depends_on)
            if (
                waits
                and task_file.id not in typing
                and task_file.id not in snapshot.problems
                and (stub := task_file.stub)
            ):
                self._stubs[task_file.id] = stub


def _cached_scan(board: Board) -> Scan:
    stubs = caches.load_stubs(board.layout)
    saved = len(stubs)
    _drop_stale(board, stubs, stubs.keys())
    scan = board.scan(stubs)
    fresh = {task_file.id: stub for task_file in scan.entries.values() if (stub := task_file.stub)}
    if len(fresh) + saved - len(scan.unread) >= caches.WORTH_SAVING:
        caches.save_stubs(board.layout, scan.unread | fresh)
    return scan


def _drop_stale(board: Board, stubs: Stubs, ids: Collection[str]) -> None:
    """Forget those of `ids` whose file has changed, or that now have a record or a namesake in `done/`."""
    if not ids:
        return
    layout = board.layout
    done = DoneFolder(layout.folders[State.DONE], len(ids), board.may_be_task)
    noted = files.few_names_in(layout.notes, len(ids))
    stale = done.among(ids)
    suspects = ids if noted is None else stubs.keys() & noted
    stale.update(task_id for task_id in suspects if os.access(f"{layout.notes}/{task_id}/record.json", os.F_OK))
    found = files.signatures(layout.folders[State.TODO], [f"{task_id}.md" for task_id in ids])
    stale.update(task_id for task_id, now in zip(ids, found, strict=True) if hash(now) != stubs[task_id].mark)
    for task_id in stale:
        del stubs[task_id]
