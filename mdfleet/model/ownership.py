"""One path, one writer: who may start, who may write, and who must wait to land.

No two tasks can wait for each other, because waits only point down this list:

    in todo/                     waits for anything below, and for tasks ahead of it in line
    undeclared, between runs     waits for undeclared tasks that are landing or at work
    undeclared, landing          waits for declared tasks, and for undeclared ones at work
    declared, or at work         waits for no task
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from mdfleet.model import globs
from mdfleet.model.record import Record
from mdfleet.model.states import Phase

AT_WORK = (Phase.RUNNING, Phase.BY_HAND)


@dataclass(frozen=True)
class PathLock:
    """What a task holds, or needs in order to start: declared patterns, or else the files that it has taken."""

    task: str
    repo: str
    patterns: tuple[str, ...] = ()
    files: frozenset[str] = frozenset()
    phase: Phase | None = None
    since: float = 0.0  # when it was handed in, or when it began to wait or to run

    @classmethod
    def of(cls, task: str, record: Record) -> PathLock:
        if record.step:
            return cls(task, record.claim.repo, phase=record.phase)
        files = frozenset(() if record.claim.owns else record.claim.taken)
        return cls(task, record.claim.repo, record.claim.owns, files, record.phase, record.work.handed_in)

    def covers(self, path: str) -> bool:
        return path in self.files or _matches(self.patterns, path)

    def clashes(self, other: PathLock) -> bool:
        return (
            self.task != other.task
            and self.repo == other.repo
            and (
                _overlap(self.patterns, other.patterns)
                or any(map(self.covers, other.files))
                or any(map(other.covers, self.files))
            )
        )


# Every waiting task is compared with every holder each time that the board is looked at.
@lru_cache(maxsize=1 << 16)
def _overlap(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    return any(globs.overlap(mine, theirs) for mine in first for theirs in second)


_matches = lru_cache(maxsize=1 << 16)(globs.matches)


def forget() -> None:
    """Empty the caches. They must hold a long queue's comparisons, and would fill with those of finished tasks."""
    _overlap.cache_clear()
    _matches.cache_clear()
    globs.forget()


def start_blockers(need: PathLock, holders: Iterable[PathLock]) -> list[PathLock]:
    """The holders that keep a task from starting, or from going on after a pause between runs."""

    def counts(holder: PathLock) -> bool:
        if need.phase is Phase.QUEUED:  # it is a holder already
            return not need.patterns and not holder.patterns and holder.phase is not Phase.QUEUED
        # Undeclared work handed in after this task began to wait goes second, or a stream of it would starve it.
        newcomer = not holder.patterns and holder.phase is Phase.LANDING and holder.since > need.since > 0
        return not (newcomer and need.patterns)

    return [holder for holder in holders if counts(holder) and need.clashes(holder)]


def write_blocker(write: PathLock, holders: Iterable[PathLock], reserved: Iterable[PathLock]) -> PathLock | None:
    """Who keeps an undeclared run from taking a file: its holder, or a task that waited for it before the run began."""
    earlier = (waiter for waiter in reserved if waiter.since < write.since)
    return next(filter(write.clashes, [*holders, *earlier]), None)


def landing_blockers(work: PathLock, holders: Iterable[PathLock]) -> list[PathLock]:
    """The holders whose work must land before this task's."""
    if work.patterns:
        return []
    return [holder for holder in holders if (holder.patterns or holder.phase in AT_WORK) and work.clashes(holder)]


def is_under_way(holder: PathLock, holders: Iterable[PathLock]) -> bool:
    """Whether it waits for neither a task nor a person, so that it is safe to wait for."""
    if holder.phase is Phase.QUEUED:
        return not start_blockers(holder, holders)
    return holder.phase is Phase.RUNNING or (holder.phase is Phase.LANDING and not landing_blockers(holder, holders))


def violations(paths: Iterable[str], owns: Sequence[str], shared: Sequence[str], protected: Sequence[str]) -> list[str]:
    """The paths that a task with this ownership may never change, whoever else is running."""
    allowed = [*owns, *shared]
    return [path for path in paths if globs.matches(protected, path) or (owns and not globs.matches(allowed, path))]
