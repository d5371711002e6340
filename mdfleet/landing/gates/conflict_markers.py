"""Rejects work in which conflict markers are left."""

from __future__ import annotations

from mdfleet import words
from mdfleet.landing.gates.protocol import Gate, ProposedCommit, Reject
from mdfleet.runs import policy


class ConflictMarkerGate(Gate):
    applies_to_steps = True

    def inspect(self, proposed: ProposedCommit) -> Reject | None:
        marked = proposed.repo.conflict_markers(proposed.parent, proposed.tree)
        own_paths = {change.path for change in proposed.own_changes}
        marked = [path for path in marked if path in own_paths]
        if not marked:
            return None
        what = f"Conflict markers are left in {words.listing(marked, 20)}."
        transition = policy.fail_attempt(proposed.record, proposed.resolved, what)
        return Reject(transition, f"it left conflict markers in {words.listing(marked)}")
