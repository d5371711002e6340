"""Rejects work that changes files which the task does not own, or which are protected."""

from __future__ import annotations

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.landing.gates.protocol import Gate, ProposedCommit, Reject
from mdfleet.model import markdown, ownership
from mdfleet.runs import policy
from mdfleet.runs.edit_guard import protected_paths
from mdfleet.store.spelling import ignores_case

_HOW_TO_FIX = "Undo those changes. LANE.md says what you own, and how to ask an owner for a change."


class OwnershipGate(Gate):
    applies_to_steps = True

    def inspect(self, proposed: ProposedCommit) -> Reject | None:
        claim = proposed.record.claim
        settings = proposed.resolved.settings
        protected = protected_paths(proposed.layout, claim.repo, settings)
        paths = [change.path for change in proposed.own_changes]
        if proposed.published:  # The task has to resolve its branch's conflicts, even in files that people changed.
            paths = [path for path in paths if path not in proposed.published.conflicts]
        violations = ownership.violations(paths, claim.owns, settings.shared, protected, ignores_case(claim.repo))
        if not violations:
            return None

        config = load_config(proposed.layout)
        lines = [f"- {markdown.inline(path)}: {config.explain_violation(path, protected)}" for path in violations[:30]]
        what = f"The work changes files that this task may not change: {words.listing(violations)}."
        transition = policy.fail_attempt(proposed.record, proposed.resolved, what, "\n".join([*lines, "", _HOW_TO_FIX]))
        return Reject(transition, f"it changed {words.listing(violations)}, outside its paths")
