"""Closes an experiment's last night, and makes the commit from which it goes on its best."""

from __future__ import annotations

import time

from mdfleet import words
from mdfleet.git.repository import Repository
from mdfleet.model import markdown
from mdfleet.model.record import LandedCommit
from mdfleet.model.states import Block
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.ending import starting_point
from mdfleet.workflows.experiment.ending.starting_point import StartingPoint
from mdfleet.workflows.experiment.measuring.artifacts import store_of
from mdfleet.workflows.experiment.measuring.baseline import measure_new_start
from mdfleet.workflows.experiment.measuring.measurer import MeasurementFailed
from mdfleet.workflows.experiment.results import report
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import ExperimentState, Night
from mdfleet.workflows.experiment.trials import digest


def find_start(context: WorkflowContext, state: ExperimentState) -> StartingPoint:
    ref = state.reopened_from
    if ref == context.parent.record.claim.ref:
        ref = ""  # This claim has handed nothing in.
    return starting_point.find(context.repo, context.parent.record, state, ref)


def go_on_from(context: WorkflowContext, shared: SharedState, start: StartingPoint, runs_trials: bool) -> None:
    """Measure the starting commit if that is needed, and save the state. This runs in a background thread."""
    state = shared.state
    record = context.parent.record
    repo = context.repo
    target = record.claim.target
    measured = None
    is_new = not _have_same_files(repo, start.commit, state.best.commit)
    if is_new or (runs_trials and _best_lacks_results(context, state)):
        what = f"{target} at {start.base[:10]}"
        if not start.has_landed:
            what = f"The gains so far, on {what}"
        try:
            measured = measure_new_start(context, shared, start.commit, what)
        except MeasurementFailed as failure:
            fix = f"Commit a fix to {target}, and move this file back to todo/. The results so far are kept."
            question = f"It cannot go on from {target}, which has no score: {failure.why}."
            with shared.lock:
                context.ask(question, markdown.code(words.tail(failure.output)), fix, kind=Block.FAILED)
            return
    repo.set_ref(f"{record.claim.ref}-base", start.base)

    with shared.lock:
        landed = starting_point.latest_landing(record, state)
        if runs_trials or landed:
            _close_night(state, landed.commit if landed else "")
        if measured:
            row, output = measured
            state.rows.append(row)
            digest.remember_output(state, row, output)
        # A final estimate of the same two commits stands. Making it again would give a fluke a second chance.
        if runs_trials or landed or measured or not _have_same_files(repo, start.base, state.landing_base):
            state.forget_final_measurement()
        _move_base(repo, state, start, landed)
        _warn_of_lost_nights(context, shared)
        state.earlier_landings = len(record.landings)
        state.reopened_from = ""
        state.asked = False
        if runs_trials:
            state.stopped = ""
            state.began = time.time()
        elif landed:
            state.stopped = "it was taken up again only to land or to drop gains"
        shared.save(context)


def _move_base(repo: Repository, state: ExperimentState, start: StartingPoint, landed: LandedCommit | None) -> None:
    """Note what the next landing starts from, and which gains are in that commit already."""
    if start.has_landed:
        if landed:
            state.landings_in_base[landed.commit] = state.landed_rows
        state.landed_rows = len(state.rows)
        state.removals = []
        state.branch_head = ""
    elif landed and landed.branch:
        state.branch_head = landed.commit
    for commit in start.restored:
        state.landed_rows = min(state.landed_rows, state.landings_in_base.pop(commit))
        state.removals = [row.trial for row in state.rows[: state.landed_rows] if row.trial in state.removals]
    state.base = start.base
    state.base_has_moved = not _have_same_files(repo, start.base, state.origin.commit)


def _warn_of_lost_nights(context: WorkflowContext, shared: SharedState) -> None:
    for landed in context.parent.record.landings:
        if landed.undone_by and landed.commit in shared.state.landings_in_base:
            lost = f"The gains that landed as {landed.commit[:10]} were undone, and could not be carried over."
            shared.warn(context, f"{lost} Their trials are still listed as kept.")


def _have_same_files(repo: Repository, first: str, second: str) -> bool:
    return repo.resolve(f"{first}^{{tree}}") == repo.resolve(f"{second}^{{tree}}")


def _best_lacks_results(context: WorkflowContext, state: ExperimentState) -> bool:
    """Whether the new trials need something that the best commit's measurement did not leave."""
    keys = experiment_keys(context)
    if state.noise and not state.measurements:
        return True  # mdfleet 0.1.0 counted no measurements, and gave each commit seeds of its own.
    if keys.artifacts and not store_of(context).has_files(state.best.commit):
        return True
    return any(name not in state.best.tracked for name in keys.tracked_names)


def _close_night(state: ExperimentState, landed: str) -> None:
    trials = [row.trial for row in state.rows[state.first_row :] if row.trial]
    night = Night(trials, report.describe_change(state), state.holdout, state.stopped, landed)
    state.nights.append(night)
    state.first_row = len(state.rows)
