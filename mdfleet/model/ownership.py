"""One path, one writer: who may start, who may write, and who must wait to land.

No two tasks can wait for each other, because a task only waits for tasks further down this list. A task is
"declared" if it names its paths, through `paths` or a lane.

    in todo/                     waits for anything below, and for tasks ahead of it in line
    undeclared, between runs     waits for undeclared tasks that are landing or at work
    undeclared, landing          waits for declared tasks, and for undeclared ones at work
    declared, between runs       waits for another queue's declared tasks, unless they are between runs too
    declared, or at work         waits for no task

The list covers all the queues that share a repository. The fourth row arises because a queue without a supervisor
holds nothing: another queue may have taken the paths by the time that it goes on.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from mdfleet.model import globs, names
from mdfleet.model.record import Record
from mdfleet.model.states import WITH_STEPS, Phase

_AT_WORK = (Phase.RUNNING, Phase.BY_HAND)


@dataclass(frozen=True)
class PathLock:
    """What a task holds, or needs in order to start: declared patterns, or else the files that it has taken."""

    task: str
    repo: str
    patterns: tuple[str, ...] = ()
    files: frozenset[str] = frozenset()
    phase: Phase | None = None
    since: float = 0.0  # when the task's work was handed in, or when the task began to wait or to run
    queue: str = ""  # the folder of the task's queue, if that is another one
    is_stuck: bool = False  # that queue's supervisor says that the task cannot go on

    @classmethod
    def of(cls, task: str, record: Record) -> PathLock:
        if record.step:  # its parent holds the paths
            return cls(task, record.claim.repo, phase=record.phase)
        if record.phase is Phase.PULL_REQUEST:  # People may take days, and other tasks must not wait for that.
            return cls(task, record.claim.repo, phase=record.phase)
        files: frozenset[str] = frozenset()
        if not record.claim.owns:
            files = frozenset(record.claim.taken)
        return cls(task, record.claim.repo, record.claim.owns, files, record.phase, record.work.handed_in)

    def covers(self, path: str) -> bool:
        return names.fold(path) in _folded_files(self.files) or _matches(self.patterns, path)

    def clashes(self, other: PathLock) -> bool:
        """Whether two different tasks could write the same file, on a file system that may ignore case."""
        if self.task == other.task or self.repo != other.repo:
            return False
        if _overlap(self.patterns, other.patterns):
            return True
        return any(map(self.covers, other.files)) or any(map(other.covers, self.files))


# These three are cached, since each snapshot of the board compares every waiting task with every holder.
@lru_cache(maxsize=1 << 16)
def _overlap(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    pairs = {*itertools.product(first, second), *itertools.product(map(names.fold, first), map(names.fold, second))}
    return any(globs.overlap(mine, theirs) for mine, theirs in pairs)


@lru_cache(maxsize=1 << 16)
def _matches(patterns: tuple[str, ...], path: str) -> bool:
    """Case and Unicode form are ignored. The exact names are tried too, since folding narrows a set like `[!A]`."""
    return globs.matches(patterns, path) or globs.matches(map(names.fold, patterns), names.fold(path))


@lru_cache(maxsize=256)
def _folded_files(files: frozenset[str]) -> frozenset[str]:
    return frozenset(map(names.fold, files))


def clear_caches() -> None:
    """Empty the caches. They are large enough for a long queue, and would otherwise fill up with finished tasks."""
    _overlap.cache_clear()
    _matches.cache_clear()
    _folded_files.cache_clear()
    globs.clear_caches()


def start_blockers(need: PathLock, holders: Iterable[PathLock]) -> list[PathLock]:
    """The holders that keep a task from starting, or from going on after a pause between runs."""
    return [holder for holder in holders if _has_precedence(holder, need) and need.clashes(holder)]


def _has_precedence(holder: PathLock, need: PathLock) -> bool:
    if need.phase is Phase.QUEUED:  # the task is between runs, and is a holder itself
        if holder.phase is Phase.QUEUED:
            return False
        if need.patterns:
            return bool(holder.patterns) and holder.queue != need.queue
        return not holder.patterns
    if need.patterns and not holder.patterns and holder.phase is Phase.LANDING:
        # Undeclared work that was handed in after a declared task began to wait goes second.
        # Otherwise a stream of such work would starve the declared task.
        handed_in_later = holder.since > need.since > 0
        return not handed_in_later
    return True


def write_blocker(write: PathLock, holders: Iterable[PathLock], reserved: Iterable[PathLock]) -> PathLock | None:
    """Who keeps an undeclared run from taking a file: its holder, or a task that waited for it before the run began."""
    earlier = [waiter for waiter in reserved if waiter.since < write.since]
    for other in [*holders, *earlier]:
        if write.clashes(other):
            return other
    return None


def landing_blockers(work: PathLock, holders: Iterable[PathLock]) -> list[PathLock]:
    """The holders whose work must land before this task's."""
    if work.patterns:
        return []
    return [holder for holder in holders if (holder.patterns or holder.phase in _AT_WORK) and work.clashes(holder)]


def is_under_way(holder: PathLock, holders: Iterable[PathLock]) -> bool:
    """Whether a holder waits for neither a task nor a user, so that it is safe for another task to wait for it."""
    if holder.phase is Phase.QUEUED:
        return not start_blockers(holder, holders)
    if holder.phase is Phase.LANDING:
        return not landing_blockers(holder, holders)
    return holder.phase is Phase.RUNNING


def waits_for_another_queue(needs: Iterable[PathLock], holders: Sequence[PathLock]) -> bool:
    """Whether a task of this queue waits, to start or to land, for paths that another queue will free by itself."""
    others = [holder for holder in holders if holder.queue and not holder.is_stuck]
    working = [other for other in others if other.phase in WITH_STEPS or is_under_way(other, holders)]
    if any(start_blockers(need, working) for need in needs):
        return True
    landing = [holder for holder in holders if not holder.queue and holder.phase is Phase.LANDING]
    return any(landing_blockers(work, working) for work in landing)


def violations(
    paths: Iterable[str], owns: Sequence[str], shared: Sequence[str], protected: Sequence[str], any_case: bool = False
) -> list[str]:
    """The paths that a task with this ownership may never change, whoever else is running.

    Pass `any_case` if the repository's file system ignores case, so that `.GitHub/` is `.github/`.
    """
    matches = _matches if any_case else globs.matches
    allowed = (*owns, *shared)
    found = []
    for path in paths:
        unowned = owns and not matches(allowed, path)
        if unowned or matches(tuple(protected), path):
            found.append(path)
    return found
