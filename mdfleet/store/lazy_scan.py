"""Taking a snapshot of a long `todo/` without reading all of it.

A task that has no record affects the others only by its priority, its age and its dependencies, which its stub holds.
Stubs only decide which files are worth reading. Commands get stubs from the task cache, and the supervisor keeps its
own in memory.
"""

from __future__ import annotations

import heapq
import os
from collections.abc import Collection, Iterator, Mapping

from mdfleet.config.loader import load_config
from mdfleet.model.states import State
from mdfleet.store import task_cache
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot, analyse_dependencies, load_reservations, sort_key
from mdfleet.store.done_folder import DoneFolder
from mdfleet.store.reader import Scan
from mdfleet.store.task_file import Stub, TaskFile, modified_at
from mdfleet.system import files


def full_snapshot(board: Board) -> BoardSnapshot:
    """A snapshot of every unfinished task. A board's first one takes the unchanged files from the task cache."""
    if board.has_scanned:
        return BoardSnapshot(board)
    cached = task_cache.load(board.layout)
    board.preload(task_cache.decode_files(board.layout, cached))
    scan = board.scan()
    task_cache.update(board.layout, cached, scan)
    return BoardSnapshot(board, scan=scan)


def deepening_snapshots(board: Board, depth: int) -> Iterator[tuple[BoardSnapshot, set[str]]]:
    """Snapshots of the first `depth` tasks in scheduling order, then of more, and finally of all that could start.

    Each comes with the ids of those first tasks. The snapshot may also hold tasks from further back.
    """
    scan = _scan_with_cache(board)
    unfinished = scan.unfinished_ids()
    dependents = analyse_dependencies(scan).dependents
    line = [
        sort_key(task_id, found.task.priority, found.filed, dependents) for task_id, found in scan.task_files.items()
    ]
    for task_id, stub in scan.unread.items():
        if unfinished.isdisjoint(stub.depends_on):
            line.append(sort_key(task_id, stub.priority, modified_at(stub.signature), dependents))
    # A task with a reservation may start ahead of its turn.
    reserving = [reserved.task for reserved in load_reservations(board.layout)]
    while True:
        front = {task_id for *_, task_id in heapq.nsmallest(depth, line)}
        board.read_stubbed(scan, [*front, *reserving])
        yield BoardSnapshot(board, scan=scan), front
        if depth >= len(line):
            return
        depth = 8 * depth + 1


def snapshot_for(board: Board, task_file: TaskFile) -> BoardSnapshot:
    """A snapshot of one task, and of the others that decide whether it can start."""
    claim = task_file.record.claim
    needs_paths = task_file.task.lane or task_file.task.paths or claim.taken or claim.wanted
    if task_file.state is State.TODO and needs_paths:
        return full_snapshot(board)  # any task that is ahead in line may want the same paths
    scan = _scan_with_cache(board)
    board.read_stubbed(scan, [task_file.id])
    return BoardSnapshot(board, scan=scan)


class LazyScanner:
    """The supervisor's snapshots. They skip tasks that wait for a dependency, so that a long chain costs little."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._stubs: dict[str, Stub] = {}
        self.latest: BoardSnapshot | None = None

    def snapshot(self, touched: Collection[str] | None) -> BoardSnapshot:
        """Of the skipped tasks, only the `touched` ones are checked for changes. None stands for all of them."""
        if self.latest and self.latest.config != load_config(self._board.layout):
            self._stubs = {}  # a skipped task's lane or agent may be gone
        to_check = self._stubs.keys() if touched is None else self._stubs.keys() & touched
        scan = _scan(self._board, self._stubs, to_check)

        unfinished = scan.unfinished_ids()
        unblocked = [task_id for task_id, stub in scan.unread.items() if unfinished.isdisjoint(stub.depends_on)]
        self._board.read_stubbed(scan, [*unblocked, *analyse_dependencies(scan).cycles])
        self.latest = BoardSnapshot(self._board, scan=scan, previous=self.latest)
        self._stubs = dict(scan.unread)
        return self.latest

    def skip_waiting(self, snapshot: BoardSnapshot, being_edited: Collection[str]) -> None:
        """From now on, skip the valid tasks in `snapshot` that are waiting for a dependency."""
        unfinished = snapshot.scan.unfinished_ids()
        for task_file in snapshot.order:
            if unfinished.isdisjoint(task_file.task.depends_on):
                continue
            stub = task_file.stub
            if stub and task_file.id not in being_edited and task_file.id not in snapshot.problems:
                self._stubs[task_file.id] = stub


def _scan_with_cache(board: Board) -> Scan:
    cached = task_cache.load(board.layout)
    scan = _scan(board, cached, to_check=cached.keys())
    task_cache.update(board.layout, cached, scan)
    return scan


def _scan(board: Board, stubs: Mapping[str, Stub], to_check: Collection[str]) -> Scan:
    """Scan, leaving the tasks with `stubs` unread. The stubs of the ids in `to_check` are checked first."""
    valid = dict(stubs)
    for task_id in _stale_ids(board, stubs, to_check):
        del valid[task_id]
    return board.scan(valid)


def _stale_ids(board: Board, stubs: Mapping[str, Stub], to_check: Collection[str]) -> set[str]:
    """The ids in `to_check` whose file has changed, that have got a record, or whose id is also in `done/`."""
    if not to_check:
        return set()
    layout = board.layout
    stale = DoneFolder(layout.folders[State.DONE], len(to_check), board).among(to_check)

    with_notes = files.list_small_folder(layout.notes, len(to_check))
    may_have_record = to_check if with_notes is None else stubs.keys() & with_notes
    for task_id in may_have_record:
        if os.access(f"{layout.notes}/{task_id}/record.json", os.F_OK):
            stale.add(task_id)

    signatures = files.signatures(layout.folders[State.TODO], [f"{task_id}.md" for task_id in to_check])
    for task_id, signature in zip(to_check, signatures, strict=True):
        if signature != stubs[task_id].signature:
            stale.add(task_id)
    return stale
