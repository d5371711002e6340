"""Finds the commit from which an experiment goes on, after its gains have landed or the target has moved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mdfleet.git import merged
from mdfleet.git.repository import Repository
from mdfleet.model.record import LandedCommit, Record
from mdfleet.workflows.experiment.state import ExperimentState


class StartingPoint(NamedTuple):
    commit: str
    base: str  # What lands later is the difference from this commit.
    has_landed: bool  # All the gains so far are on the target.
    restored: Sequence[str] = ()  # These landings of earlier nights were undone, and `commit` has their gains again.


def find(repo: Repository, record: Record, state: ExperimentState, ref: str) -> StartingPoint:
    """Start from the target's tip, with the gains on top if it lacks them. `ref` is where they were handed in."""
    tip = repo.tip(record.claim.target)
    landed = latest_landing(record, state)
    if landed and _is_on_target(repo, landed, tip):
        return StartingPoint(tip, tip, has_landed=True)

    work = None
    if ref and not landed:
        work = repo.resolve(ref)  # An agent may have changed the work since, on a review's feedback.
    if not work:
        work = repo.scratch_commit(f"{state.best.commit}^{{tree}}", [state.landing_base], "The gains so far")
    onto, restored = _restore_undone_nights(repo, record, state, tip)
    merge = repo.apply(work, onto)
    if merge.conflicts:  # The merge queue gives such a conflict to an agent, at the end.
        return StartingPoint(work, repo.object_id(f"{work}^"), has_landed=False)
    if not repo.changes(tip, merge.tree):  # There was no gain, or the user has merged the gains by hand.
        return StartingPoint(tip, tip, has_landed=True)
    commit = repo.scratch_commit(merge.tree, [tip], "The gains so far")
    return StartingPoint(commit, tip, has_landed=False, restored=restored)


def latest_landing(record: Record, state: ExperimentState) -> LandedCommit | None:
    """The landing of the gains that the state has now, if there was one. Those of earlier nights do not count."""
    if len(record.landings) > state.earlier_landings:
        return record.last_landing
    return None


def _restore_undone_nights(repo: Repository, record: Record, state: ExperimentState, tip: str) -> tuple[str, list[str]]:
    """Apply to the tip the undone landings that later nights built on. Return the result, and those that applied."""
    commit = tip
    restored = []
    for landed in record.landings:
        parent = repo.resolve(landed.base or f"{landed.commit}^")
        if not (parent and landed.undone_by and landed.commit in state.landings_in_base):
            continue
        gains = repo.scratch_commit(f"{landed.commit}^{{tree}}", [parent], "An earlier night's gains")
        merge = repo.apply(gains, commit)
        if not merge.conflicts:
            commit = repo.scratch_commit(merge.tree, [commit], "The gains so far")
            restored.append(landed.commit)
    return commit, restored


def _is_on_target(repo: Repository, landed: LandedCommit, tip: str) -> bool:
    if landed.undone_by or not repo.resolve(f"{landed.commit}^"):
        return False
    if landed.branch:
        return merged.find(repo, landed.commit, tip) is not None
    return repo.contains_work(tip, landed.commit)
