"""Finds the commit from which an experiment goes on, after its gains have landed or the target has moved."""

from __future__ import annotations

from typing import NamedTuple

from mdfleet.git import merged
from mdfleet.git.repository import Repository
from mdfleet.model.record import LandedCommit, Record
from mdfleet.workflows.experiment.state import ExperimentState


class StartingPoint(NamedTuple):
    commit: str
    base: str  # What lands later is the difference from this commit.
    has_landed: bool  # All the gains so far are on the target.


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
    merge = repo.apply(work, tip)
    if merge.conflicts:  # The merge queue gives such a conflict to an agent, at the end.
        return StartingPoint(work, repo.object_id(f"{work}^"), has_landed=False)
    if not repo.changes(tip, merge.tree):  # There was no gain, or the user has merged the gains by hand.
        return StartingPoint(tip, tip, has_landed=True)
    return StartingPoint(repo.scratch_commit(merge.tree, [tip], "The gains so far"), tip, has_landed=False)


def latest_landing(record: Record, state: ExperimentState) -> LandedCommit | None:
    """The landing of the gains that the state has now, if there was one. Those of earlier nights do not count."""
    if len(record.landings) > state.earlier_landings:
        return record.last_landing
    return None


def _is_on_target(repo: Repository, landed: LandedCommit, tip: str) -> bool:
    if landed.undone_by or not repo.resolve(f"{landed.commit}^"):
        return False
    if landed.branch:
        return merged.find(repo, landed.commit, tip) is not None
    return repo.contains_work(tip, landed.commit)
