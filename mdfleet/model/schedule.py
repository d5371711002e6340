"""Which ready tasks get their paths and which must wait, as a pure function of the path locks and the time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mdfleet import words
from mdfleet.model.ownership import PathLock, start_blockers

# After this many seconds, a task that narrower tasks keep waiting goes ahead of them, whatever their priority.
STARVATION_SECONDS = 600.0


@dataclass(frozen=True)
class Wait:
    """Why a task cannot start, as a sentence, and the tasks that it waits for."""

    why: str
    tasks: tuple[str, ...] = ()
    until: float | None = None
    for_paths: bool = False


class Schedule(NamedTuple):
    """The result of `assign_paths`."""

    free: list[str]  # the tasks that got their paths
    waits: dict[str, Wait]
    reserved: list[PathLock]  # the paths that are promised to waiting tasks, which later tasks may not take


def assign_paths(
    requests: Sequence[PathLock], holders: Iterable[PathLock], now: float, start: Callable[[str], bool] | None = None
) -> Schedule:
    """Grant `requests`, which are in scheduling order. A task that must wait keeps later tasks off its paths.

    If `start` is given, it is called with each task whose paths are free. The task holds them if it returns True.
    """
    held = list(holders)
    waiting: dict[tuple[object, ...], PathLock] = {}  # the first waiting request for each set of paths
    schedule = Schedule(free=[], waits={}, reserved=[])
    for request in sorted(requests, key=lambda request: _urgency(request, now)):
        blockers = []
        if request.patterns or request.files:
            blockers = start_blockers(request, held)
        ahead = []
        if not blockers and not request.phase:
            ahead = [other for other in waiting.values() if request.clashes(other)]

        if blockers or ahead:
            schedule.waits[request.task] = _explain_wait(blockers, ahead)
            paths = (request.repo, request.patterns, request.files)
            if paths not in waiting and not request.phase and not _shares_lane(request, blockers + ahead):
                schedule.reserved.append(replace(request, since=request.since or now))
            waiting.setdefault(paths, request)
        elif start is None:
            schedule.free.append(request.task)
        elif start(request.task):
            schedule.free.append(request.task)
            held.append(replace(request, phase=None))
        elif request.since and not request.phase:
            # The task lacks only a free slot. It keeps its reservation, so that its wait does not start again.
            schedule.reserved.append(request)
    return schedule


def _urgency(request: PathLock, now: float) -> tuple[bool, bool]:
    """A sort key that puts tasks that are already under way first, and then tasks that have waited too long."""
    is_starving = 0 < request.since < now - STARVATION_SECONDS
    return request.phase is None, not is_starving


def _shares_lane(request: PathLock, others: list[PathLock]) -> bool:
    return bool(request.patterns) and any(other.patterns == request.patterns for other in others)


def _explain_wait(blockers: list[PathLock], ahead: list[PathLock]) -> Wait:
    if blockers:
        tasks = tuple(blocker.task for blocker in blockers)
        return Wait(f"its paths are held by {words.listing(tasks)}", tasks, for_paths=True)
    return Wait(f"in line behind {ahead[0].task}", (ahead[0].task,), for_paths=True)
