"""Holds work back while landing it would disturb the user's checkout."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from mdfleet import words
from mdfleet.git.target import Target, TargetBusy
from mdfleet.landing.gates.protocol import Gate, Hold, ProposedCommit
from mdfleet.landing.strategies.registry import strategy_for


class UncommittedChangesGate(Gate):
    """The gate reads the checkout once, so each batch needs a new instance."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def inspect(self, proposed: ProposedCommit) -> Hold | None:
        if not strategy_for(proposed.record, proposed.resolved).moves_target:
            return None
        try:
            in_the_way = [path for path in proposed.paths if self._is_uncommitted(path)]
        except TargetBusy as held:  # the user is in the middle of a rebase, say
            return Hold(words.one_line(str(held), 400))
        if not in_the_way:
            return None
        files = words.listing(in_the_way)
        return Hold(f"your uncommitted changes to {files} are in the way; it lands once they are committed or undone")

    @cached_property
    def _is_uncommitted(self) -> Callable[[str], bool]:
        return self._target.uncommitted()
