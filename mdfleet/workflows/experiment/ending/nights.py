"""Takes an experiment up again after it has ended: for another night, or only to land or to drop its gains.

`state.reopened_from` is set from when the user moves the experiment back until it has a commit to go on from.
"""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

import msgspec

from mdfleet import words
from mdfleet.git.repository import Repository
from mdfleet.model import markdown
from mdfleet.model.record import LandedCommit
from mdfleet.model.states import Block
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import stopping
from mdfleet.workflows.experiment.ending import finish, starting_point
from mdfleet.workflows.experiment.ending.final_measurement import NO_SCORE
from mdfleet.workflows.experiment.ending.starting_point import StartingPoint
from mdfleet.workflows.experiment.judging import judge, pace
from mdfleet.workflows.experiment.measuring.artifacts import store_of
from mdfleet.workflows.experiment.measuring.baseline import measure_new_start
from mdfleet.workflows.experiment.measuring.measurer import MeasurementFailed
from mdfleet.workflows.experiment.results import report
from mdfleet.workflows.experiment.shared_state import SharedState, current_rules, experiment_keys, new_state
from mdfleet.workflows.experiment.state import ExperimentState, Night
from mdfleet.workflows.experiment.trials import digest

_WORKER = "the next night"
_CANNOT_GO_ON = "It cannot go on until a limit is raised:"


def reopen_if_wanted(context: WorkflowContext, shared: SharedState) -> None:
    """Look at an experiment that was stopped, and has just been taken up again before it had handed in its gains."""
    state = shared.state
    if not state.stopped or state.reopened_from or context.parent.record.workflow.ends_now:
        return
    if state.doubt is None:
        state.stopped = ""  # It stops again at once, unless a limit has been raised meanwhile.
        return
    answer = finish.answer_to_doubt(context, state)
    if answer is None or markdown.is_yes(answer) or markdown.is_no(answer):
        return
    was_changed = state.rules != current_rules(context) or not _limit_met(context, state, state.began)
    # `until` begins anew if the file was moved back, unless that was to repeat a final measurement that had failed.
    was_moved_back = not answer and not state.doubt.startswith(NO_SCORE)
    gets_more_time = was_moved_back and not _limit_met(context, state, time.time())
    # Only an answer may take the final measurement beyond `measurements`.
    must_be_raised = was_moved_back and _too_few_measurements(context, state)
    if was_changed or gets_more_time or must_be_raised:
        state.reopen(context.parent.record.claim.ref)
        shared.save(context)


def advance_reopened(context: WorkflowContext, shared: SharedState) -> None:
    """Take the next step with an experiment that was moved back. The caller holds `shared.lock`."""
    state = shared.state
    question, answer = markdown.question_and_answer(context.parent.text())
    if not state.asked or _CANNOT_GO_ON not in (question or ""):
        answer = ""
    requests = context.parent.record.workflow
    limit = _limit_met(context, state, time.time())
    context.show_progress("finding where to go on")

    if requests.ends_now:
        context.run_in_background(_WORKER, partial(_end_again, context, shared))
    elif state.rules != current_rules(context):
        context.run_in_background(_WORKER, partial(_start_afresh, context, shared))
    elif not limit:
        context.run_in_background(_WORKER, partial(_begin_night, context, shared))
    elif markdown.is_yes(answer) or requests.drops:
        _request_end(context)
    elif markdown.is_no(answer):
        _leave_as_it_was(context, state)
    else:
        context.run_in_background(_WORKER, partial(_ask_for_higher_limit, context, shared, limit))


def _limit_met(context: WorkflowContext, state: ExperimentState, began: float) -> str:
    """Say which limit leaves no room for a night that begins at this time. The result is empty if there is room."""
    next_night = msgspec.structs.replace(state, began=began, first_row=len(state.rows))
    return _too_few_measurements(context, state) or stopping.reason_to_stop(context, next_night)


def _too_few_measurements(context: WorkflowContext, state: ExperimentState) -> str:
    """A night needs measurements for its starting commit, for a trial and for its final estimate."""
    keys = experiment_keys(context)
    if not keys.measurements:
        return ""
    needed = keys.measurements
    while pace.measurements_left(replace(keys, measurements=needed), state) <= judge.DETERMINISTIC_SAMPLES:
        needed += 1
    if needed == keys.measurements:
        return ""
    return f"it has made {state.measurements} measurements, and another trial needs `measurements: {needed}` or more"


def _request_end(context: WorkflowContext) -> None:
    with context.board.locked():
        record = context.board.record(context.parent.id)
        context.board.save_record(context.parent.id, replace(record, workflow=replace(record.workflow, ends_now=True)))
    context.advance_again()


# The rest runs in a background thread.


def _ask_for_higher_limit(context: WorkflowContext, shared: SharedState, limit: str) -> None:
    question = "Land its gains as they are instead?"
    options: tuple[str, ...] = ("yes", "no")
    start = _find_start(context, shared.state)
    if not context.repo.changes(start.base, start.commit):
        question = "Put it back in done/ instead?"
        options = ("yes",)
    fix = (
        "For another night, raise `trials`, `until`, `budget`, `patience`, `reach` or `measurements` above, and move "
        "this file back to todo/. The counts and the budget are for all nights together. "
        f"Nothing is lost: the results so far are in notes/{context.parent.id}/report.md."
    )
    with shared.lock:
        shared.state.asked = True
        shared.save(context)
        context.ask(f"{_CANNOT_GO_ON} {limit}. {question}", fix, options=options)


def _start_afresh(context: WorkflowContext, shared: SharedState) -> None:
    """Scores by another metric cannot be compared with the old ones."""
    with shared.lock:
        shared.state = new_state(context)
        shared.rows_in_digest = 0
        shared.save(context)


def _begin_night(context: WorkflowContext, shared: SharedState) -> None:
    start = _find_start(context, shared.state)
    _go_on_from(context, shared, start, runs_trials=True)


def _end_again(context: WorkflowContext, shared: SharedState) -> None:
    start = _find_start(context, shared.state)
    if context.repo.changes(start.base, start.commit) or context.parent.record.workflow.drops:
        _go_on_from(context, shared, start, runs_trials=False)
        return
    with shared.lock:
        _leave_as_it_was(context, shared.state)


def _leave_as_it_was(context: WorkflowContext, state: ExperimentState) -> None:
    tip = context.target_tip()
    context.hand_in(tip, tip, f"Left as it was. {report.render_summary(state)}")


def _find_start(context: WorkflowContext, state: ExperimentState) -> StartingPoint:
    ref = state.reopened_from
    if ref == context.parent.record.claim.ref:
        ref = ""  # This claim has handed nothing in.
    return starting_point.find(context.repo, context.parent.record, state, ref)


def _go_on_from(context: WorkflowContext, shared: SharedState, start: StartingPoint, runs_trials: bool) -> None:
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
