"""Holds work back while landing it would disturb the user's checkout, and rejects work that always would."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from mdfleet import words
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git.obstacles import Obstacle
from mdfleet.git.target import Target
from mdfleet.git.trees import GITLINK
from mdfleet.git.watchdog import GitHung
from mdfleet.landing.gates.protocol import Gate, Hold, ProposedCommit, Reject
from mdfleet.landing.strategies.registry import strategy_for
from mdfleet.runs import policy

_HOW_TO_FIX = "A folder cannot take the place of a file or link, nor the reverse. Remove yours, or rename it."


class UncommittedChangesGate(Gate):
    """The gate reads the checkout once, so each batch needs a new instance."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._hang: Hold | None = None  # so that not every task waits for a git that hangs

    def inspect(self, proposed: ProposedCommit) -> Reject | Hold | None:
        if not strategy_for(proposed.record, proposed.resolved, proposed.paths).moves_target:
            return None
        if self._hang:
            return self._hang
        try:
            obstacle_at = self._obstacle_at
        except MdfleetError as error:  # the user is in the middle of a rebase, say, or their index is damaged
            if is_transient(error):
                raise
            hold = Hold(words.one_line(str(error), 400))
            if isinstance(error, GitHung):
                self._hang = hold
            return hold

        obstacles = []
        for change in proposed.changes:
            obstacle = obstacle_at(change.path)
            is_submodule = GITLINK in (change.mode, change.old.mode)  # its folder is expected to be there
            if obstacle and not (is_submodule and obstacle.path != change.path):
                obstacles.append(obstacle)
        if not obstacles:
            return None
        permanent = [obstacle for obstacle in obstacles if obstacle.is_permanent]
        if permanent:
            what = f"The work would replace {_listing(permanent)} in the main checkout, which git ignores there."
            return Reject(policy.fail_attempt(proposed.record, proposed.resolved, what, _HOW_TO_FIX))
        files = _listing(obstacles)
        return Hold(f"your uncommitted changes to {files} are in the way; it lands once they are committed or undone")

    @cached_property
    def _obstacle_at(self) -> Callable[[str], Obstacle | None]:
        return self._target.uncommitted()


def _listing(obstacles: Sequence[Obstacle]) -> str:
    return words.listing(dict.fromkeys(obstacle.path for obstacle in obstacles))
