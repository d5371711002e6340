"""What the checks so far say about each piece of work in a merge queue.

This is kept by work and not by commit, so it outlives a move of the target. It only decides what is checked next:
work lands on a pass of the very commit that lands. A piece of work is named by its task's id and its saved commit.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

_REMEMBERED = 60  # The failure rate is that of this many of the latest pieces of work.
# These are chances that work is bad.
_IF_MENDED = 0.5
_IF_OWN_CHECK_FAILED = 0.8


@dataclass(frozen=True)
class _FailedBatch:
    works: tuple[str, ...]  # those that have not landed since
    cause: Hashable  # the check that failed, or None if only the old tests did


class Verdicts:
    def __init__(self) -> None:
        self.passed: dict[str, None] = {}  # the work that has passed in some batch and still waits, in that order
        self._failed: list[_FailedBatch] = []
        self._doubts: dict[str, float] = {}  # the work whose chance is not the failure rate
        self._history: deque[bool] = deque(maxlen=_REMEMBERED)  # whether each piece of work was bad
        self._has_flaked = False

    def batch_passed(self, works: Sequence[str]) -> None:
        self._history.extend(False for work in works if work not in self.passed)
        self.passed |= dict.fromkeys(works)
        refuted = [batch for batch in self._failed if set(batch.works) <= set(works)]
        self._has_flaked |= any(batch.cause is not None for batch in refuted)
        self._failed = [batch for batch in self._failed if batch not in refuted]
        self._doubt_contradicted_passes()

    def batch_failed(self, works: Sequence[str], cause: Hashable, owners: Collection[str] = ()) -> None:
        """`owners` is the work whose own check it was."""
        self._failed.append(_FailedBatch(tuple(works), cause))
        self._doubts |= dict.fromkeys(owners, _IF_OWN_CHECK_FAILED)
        self._doubt_contradicted_passes()

    def doubt(self, mended: Collection[str]) -> None:
        self._doubts = dict.fromkeys(mended, _IF_MENDED) | self._doubts

    def blamed(self, work: str) -> None:
        self._history.append(True)
        self._failed = [batch for batch in self._failed if work not in batch.works]

    def landed(self, works: Collection[str]) -> None:
        """A failure that this work was part of is now down to the rest of its batch."""
        rest = [replace(batch, works=tuple(w for w in batch.works if w not in works)) for batch in self._failed]
        self._failed = [batch for batch in rest if batch.works]
        self._doubt_contradicted_passes()

    def keep_only(self, waiting: Collection[str]) -> None:
        """Work that has left without landing may have caused any failure that it was part of."""
        self._failed = [batch for batch in self._failed if all(work in waiting for work in batch.works)]
        self.passed = {work: None for work in self.passed if work in waiting}
        self._doubts = {work: chance for work, chance in self._doubts.items() if work in waiting}

    def forget_failures(self) -> None:
        self._failed = []

    def suspect_groups(self) -> list[list[str]]:
        """Groups that each hold a culprit. One that overlaps a smaller group is left out, since that may explain it."""
        groups: list[list[str]] = []
        seen: set[str] = set()
        for group in sorted(map(self._suspects, self._failed), key=len):
            if seen.isdisjoint(group):
                groups.append(group)
                seen.update(group)
        return groups

    @property
    def is_steady(self) -> bool:
        """Whether failures have been seen to repeat, and none has been seen not to."""
        return any(self._history) and not self._has_flaked

    def fellow_suspects(self, work: str) -> list[list[str]]:
        """For each failure that this work was in, the others that may have caused it. The shortest list is first."""
        groups = [self._suspects(batch) for batch in self._failed if work in batch.works]
        return sorted(([other for other in group if other != work] for group in groups), key=len)

    def has_failed_twice(self, work: str, cause: Hashable) -> bool:
        """Whether a steady check has failed in two batches whose other work has all passed since."""
        down_to_it = [batch for batch in self._failed if batch.cause == cause and self._suspects(batch) == [work]]
        return self.is_steady and len(down_to_it) >= 2

    def must_fail(self, works: Collection[str]) -> bool:
        """Whether this work holds all the suspects of a failure."""
        return any(set(self._suspects(batch)) <= set(works) for batch in self._failed)

    @property
    def seen(self) -> int:
        """How many pieces of work the failure rate rests on."""
        return len(self._history) + len(self.suspect_groups())

    def chances(self, works: Sequence[str]) -> dict[str, float]:
        """The chance that each piece of work is bad, apart from the failed batches that it was in."""
        bad = sum(self._history) + len(self.suspect_groups())
        chances = dict.fromkeys(works, bad / (self.seen + 1))
        return chances | self._doubts | dict.fromkeys(self.passed, 0.0)

    def _suspects(self, batch: _FailedBatch) -> list[str]:
        return [work for work in batch.works if work not in self.passed]

    def _doubt_contradicted_passes(self) -> None:
        """Pieces of work may pass apart and fail together. They are then all suspects again."""
        for batch in self._failed:
            if not self._suspects(batch):
                self.passed = {work: None for work in self.passed if work not in batch.works}
