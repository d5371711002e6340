"""The list of gates, and taking a commit through it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mdfleet.git.target import Target
from mdfleet.landing.gates.accidents import AccidentGate
from mdfleet.landing.gates.conflict_markers import ConflictMarkerGate
from mdfleet.landing.gates.hooks import HookGate
from mdfleet.landing.gates.name_clashes import NameClashGate
from mdfleet.landing.gates.own_branch import OwnBranchGate
from mdfleet.landing.gates.ownership import OwnershipGate
from mdfleet.landing.gates.protocol import Amend, Gate, Hold, ProposedCommit, Reject
from mdfleet.landing.gates.refused import RefusedPushGate
from mdfleet.landing.gates.uncommitted import UncommittedChangesGate

# The gates that look only at the commit. Accidents come first: a stray `node_modules/` also violates
# ownership, but saying so would help less.
CONTENT_GATES: Sequence[Gate] = (AccidentGate(), OwnershipGate(), NameClashGate(), ConflictMarkerGate())


def gates_for_batch(target: Target, hooks: HookGate) -> list[Gate]:
    return [OwnBranchGate(), *CONTENT_GATES, UncommittedChangesGate(target), RefusedPushGate(target), hooks]


@dataclass(frozen=True)
class Passed:
    proposed: ProposedCommit  # as the gates have amended it
    remarks: Sequence[str]


def run_gates(gates: Sequence[Gate], proposed: ProposedCommit) -> Passed | Reject | Hold:
    remarks = []
    for index, gate in enumerate(gates):
        answer = gate.inspect(proposed)
        if isinstance(answer, Reject | Hold):
            return answer
        if isinstance(answer, Amend):
            files_changed = answer.tree != proposed.tree
            proposed = replace(proposed, tree=answer.tree, message=answer.message)
            remarks.append(answer.remark)
            if files_changed:  # the earlier gates have not seen these files
                again = run_gates(gates[:index], proposed)
                if not isinstance(again, Passed):
                    return again
    for gate in gates:
        remarks += gate.remarks(proposed)
    return Passed(proposed, remarks)


def objection_to_step(proposed: ProposedCommit) -> str | None:
    """Why the work of a workflow's step could never land, if there is such a reason."""
    answer = run_gates([gate for gate in CONTENT_GATES if gate.applies_to_steps], proposed)
    return answer.reason if isinstance(answer, Reject) else None
