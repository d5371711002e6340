"""What starts next, as a pure function of the board and the time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from mdfleet import words
from mdfleet.model.ownership import PathLock, start_blockers

# After this long, a task kept waiting by narrower ones goes ahead of them whatever their priority.
PATIENCE = 600.0


@dataclass(frozen=True)
class Wait:
    """Why a task cannot start: the tasks that it waits for, if any, and a sentence."""

    why: str
    tasks: tuple[str, ...] = ()
    until: float | None = None
    for_paths: bool = False


@dataclass(frozen=True)
class Schedule:
    """The outcome of lining tasks up for their paths."""

    free: list[str]
    waits: dict[str, Wait]
    reserved: list[PathLock]  # what waiting tasks have been promised; newcomers may not take it


def assign_paths(
    needs: Sequence[PathLock], holders: Iterable[PathLock], now: float, start: Callable[[str], bool] | None = None
) -> Schedule:
    """Go through `needs`, which are in scheduling order. A task that must wait keeps later ones off its paths.

    With `start`, each task that is free is offered to it, and holds its paths from then on if it is taken.
    """
    held = list(holders)
    ahead: dict[tuple[object, ...], PathLock] = {}
    line = Schedule([], {}, [])
    for need in sorted(needs, key=lambda need: (need.phase is None, not 0 < need.since < now - PATIENCE)):
        blockers = start_blockers(need, held) if need.patterns or need.files else []
        before = [] if blockers or need.phase else [other for other in ahead.values() if need.clashes(other)]
        if blockers or before:
            names = tuple(other.task for other in blockers or before[:1])
            why = f"its paths are held by {words.listing(names)}" if blockers else f"in line behind {names[0]}"
            line.waits[need.task] = Wait(why, names, for_paths=True)
            key = (need.repo, need.patterns, need.files)
            same_lane = any(other.patterns == need.patterns for other in blockers + before if other.patterns)
            if key not in ahead and not same_lane and not need.phase:
                line.reserved.append(replace(need, since=need.since or now))
            ahead.setdefault(key, need)
        elif start is None:
            line.free.append(need.task)
        elif start(need.task):
            line.free.append(need.task)
            held.append(replace(need, phase=None))
        elif need.since and not need.phase:  # only a slot is missing, and it must not begin its wait anew
            line.reserved.append(need)
    return line
