"""Rejects work that adds a file which the file system cannot tell from another, such as `Fix.md` from `fix.md`."""

from __future__ import annotations

from mdfleet import words
from mdfleet.landing.gates.protocol import Gate, ProposedCommit, Reject
from mdfleet.model import names
from mdfleet.runs import policy
from mdfleet.store.spelling import ignores_case


class NameClashGate(Gate):
    applies_to_steps = True

    def inspect(self, proposed: ProposedCommit) -> Reject | None:
        added = [change.path for change in proposed.changes if change.old.deleted]
        if not added or not ignores_case(proposed.repo.root):
            return None
        spellings: dict[str, list[str]] = {}
        for path in proposed.repo.git.fields("ls-tree", "-r", "-t", "-z", "--name-only", proposed.tree):
            spellings.setdefault(names.fold(path), []).append(path)
        groups = [spellings[folded] for folded in dict.fromkeys(map(names.fold, added))]
        clashes = [" and ".join(group) for group in groups if len(group) > 1]
        if not clashes:
            return None

        what = f"This file system takes these names for one: {words.listing(clashes, 20)}."
        how = "Keep the name that the target has and put your changes in that file, or choose a different name."
        transition = policy.fail_attempt(proposed.record, proposed.resolved, what, how)
        return Reject(transition, f"it added names that clash: {words.listing(clashes)}")
