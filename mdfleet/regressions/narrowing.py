"""Chooses which commits of one line of history to test, to find where a command stopped passing.

A position counts back from the line's newest commit, which is at 0 and fails.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from mdfleet.regressions.tester import Run, Status

# Where halving cannot help, as among skipped commits, at most this many more commits are tried.
_MAX_GUESSES = 24

Gap = tuple[int, int]  # The positions of a newer and an older tested commit, with only untested commits between them.


class Narrowing:
    def __init__(self, commits: Sequence[str], test: Callable[[str], Run]) -> None:
        self._commits = commits
        self._test = test
        self._runs: dict[int, Run] = {}
        self._guesses = 0
        self.visit(0)

    def visit(self, position: int) -> Run:
        self._runs[position] = self._test(self._commits[position])
        # One run can change what the earlier ones mean. Asking for those again runs nothing.
        self._runs = {tested: self._test(self._commits[tested]) for tested in self._runs}
        return self._runs[position]

    def narrow(self) -> tuple[int, int] | None:
        """Return the positions of the last commit that passes and the first after it that fails, or None.

        Any commits between these two could not be tested.
        """
        while True:
            position = self._next_position()
            if position is None:
                return self._bounds()
            self.visit(position)

    def _bounds(self) -> tuple[int, int] | None:
        passing = [position for position, run in self._runs.items() if run.status is Status.PASSES]
        if not passing:
            return None
        good = min(passing)
        bad = max(position for position, run in self._runs.items() if run.status is Status.FAILS and position < good)
        return good, bad

    def _next_position(self) -> int | None:
        oldest = len(self._commits) - 1
        bounds = self._bounds()
        if bounds:
            good, bad = bounds
            gaps = self._gaps(bad, good)
            for newer, older in gaps:
                if newer == bad or older == good:
                    return (newer + older) // 2
            return self._guess(gaps)

        furthest = max(self._runs)
        if furthest < oldest:
            return min(max(furthest * 2, 1), oldest)
        # The steps may have jumped over every commit that passes, as when the feature itself is recent.
        return self._guess(self._gaps(0, oldest))

    def _gaps(self, newest: int, oldest: int) -> list[Gap]:
        tested = sorted(position for position in self._runs if newest <= position <= oldest)
        return [(newer, older) for newer, older in pairwise(tested) if older - newer > 1]

    def _guess(self, gaps: Sequence[Gap]) -> int | None:
        if not gaps or self._guesses == _MAX_GUESSES:
            return None
        self._guesses += 1
        newer, older = max(gaps, key=self._promise)
        return (newer + older) // 2

    def _promise(self, gap: Gap) -> tuple[bool, float]:
        """A commit that passes is likeliest between two different failures, and next in a gap that is wide and new."""
        newer, older = gap
        return self._runs[newer].symptom != self._runs[older].symptom, (older - newer) / older
