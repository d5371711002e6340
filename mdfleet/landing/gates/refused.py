"""Holds work back for a while after the remote has refused it, so that it is not checked and pushed over and over."""

from __future__ import annotations

from mdfleet.git.target import Target
from mdfleet.landing.gates.protocol import Gate, Hold, ProposedCommit
from mdfleet.landing.strategies.registry import strategy_for


class RefusedPushGate(Gate):
    def __init__(self, target: Target) -> None:
        self._refusals = target.refusals

    def inspect(self, proposed: ProposedCommit) -> Hold | None:
        why = self._refusals.why_wait(proposed.record.work.commit)
        if why and strategy_for(proposed.record, proposed.resolved, proposed.paths).moves_target:
            return Hold(why)
        return None
