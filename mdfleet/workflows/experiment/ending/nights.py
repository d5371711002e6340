"""Decides why an experiment that had ended was taken up again: for another night, or only to land or to drop gains.

`state.reopened_from` is set from when the user moves the experiment back until it has a commit to go on from.
"""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

import msgspec

from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import stopping
from mdfleet.workflows.experiment.ending import finish, going_on
from mdfleet.workflows.experiment.ending.final_measurement import NO_SCORE
from mdfleet.workflows.experiment.judging import judge, pace
from mdfleet.workflows.experiment.results import report
from mdfleet.workflows.experiment.shared_state import SharedState, current_rules, experiment_keys, new_state
from mdfleet.workflows.experiment.state import ExperimentState

_WORKER = "the next night"
CANNOT_GO_ON = "It cannot go on until a limit is raised:"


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
    if not state.asked or CANNOT_GO_ON not in (question or ""):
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
    start = going_on.find_start(context, shared.state)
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
        context.ask(f"{CANNOT_GO_ON} {limit}. {question}", fix, options=options)


def _start_afresh(context: WorkflowContext, shared: SharedState) -> None:
    """Scores by another metric cannot be compared with the old ones."""
    with shared.lock:
        shared.state = new_state(context)
        shared.rows_in_digest = 0
        shared.save(context)


def _begin_night(context: WorkflowContext, shared: SharedState) -> None:
    start = going_on.find_start(context, shared.state)
    going_on.go_on_from(context, shared, start, runs_trials=True)


def _end_again(context: WorkflowContext, shared: SharedState) -> None:
    start = going_on.find_start(context, shared.state)
    if context.repo.changes(start.base, start.commit) or context.parent.record.workflow.drops:
        going_on.go_on_from(context, shared, start, runs_trials=False)
        return
    with shared.lock:
        _leave_as_it_was(context, shared.state)


def _leave_as_it_was(context: WorkflowContext, state: ExperimentState) -> None:
    tip = context.target_tip()
    context.hand_in(tip, tip, f"Left as it was. {report.render_summary(state)}")
