"""Takes a gain out of an experiment at the user's request. What is left is measured, and becomes the best commit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.git.repository import Repository
from mdfleet.model import markdown
from mdfleet.model.record import Record
from mdfleet.model.states import Block
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.measuring.baseline import measure_new_start
from mdfleet.workflows.experiment.measuring.measurer import MeasurementFailed
from mdfleet.workflows.experiment.results.report import name_trials
from mdfleet.workflows.experiment.shared_state import SharedState
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow, TrialStatus
from mdfleet.workflows.experiment.trials import digest

_NOTE = "the user took this gain out; do not make it again"


class CannotDrop(MdfleetError):
    """A trial has no gain, or its gain cannot be taken out by itself."""


def drop_gains(context: WorkflowContext, shared: SharedState) -> None:
    """Carry out the requests in the task's record. This runs in a background thread, and is safe to repeat."""
    state = shared.state
    with shared.confirmation_lock:
        record = context.board.record(context.parent.id)
        trials = still_to_drop(state, record)
        refusal = ""
        output = ""
        try:
            if trials:
                _drop(context, shared, trials)
        except CannotDrop as error:
            refusal = str(error)
        except MeasurementFailed as failure:
            refusal = f"without {name_trials(trials)}, {failure.why}."
            output = words.tail(failure.output)
        # The lock keeps the supervisor's loop from landing the gains before the user has been told of a refusal.
        with shared.lock:
            if context.is_cancelled():
                return
            _forget_requests(context, record.workflow.drops)
            if refusal:
                _tell_of_refusal(context, shared, f"Nothing was dropped: {refusal}", output)


def still_to_drop(state: ExperimentState, record: Record) -> list[int]:
    dropped = {row.trial for row in state.rows if row.status is TrialStatus.DROPPED}
    return [trial for trial in record.workflow.drops if trial not in dropped]


def without_gains(repo: Repository, state: ExperimentState, commit: str, trials: Sequence[int]) -> str:
    """Return a commit on top of `commit` that reverts these trials' gains. Raise CannotDrop if there is none."""
    rows = [_find_gain(repo, state, trial) for trial in dict.fromkeys(trials)]
    rest = commit
    for row in sorted(rows, key=state.rows.index, reverse=True):
        inverse = repo.scratch_commit(f"{row.commit}^^{{tree}}", [row.commit], "The inverse of a gain")
        merge = repo.apply(inverse, rest)
        if merge.conflicts:
            raise _explain_conflict(repo, state, row, trials, merge.conflicts)
        rest = repo.scratch_commit(merge.tree, [rest], f"Drop trial {row.trial}: {row.hypothesis}")
    return rest


def _drop(context: WorkflowContext, shared: SharedState, trials: Sequence[int]) -> None:
    state = shared.state
    rest = without_gains(context.repo, state, state.best.commit, trials)
    start, output = measure_new_start(context, shared, rest, f"Without {name_trials(trials)}")
    with shared.lock:
        for index, row in enumerate(state.rows):
            if row.trial not in trials:
                continue
            state.rows[index] = msgspec.structs.replace(row, status=TrialStatus.DROPPED, note=_NOTE)
            if index < state.landed_rows:
                state.removals.append(row.trial)
        state.rows.append(start)
        digest.remember_output(state, start, output)
        state.forget_final_measurement()
        shared.save(context)


def _find_gain(repo: Repository, state: ExperimentState, trial: int) -> TrialRow:
    row = state.find_row(trial)
    if row and row.status is TrialStatus.KEEP and repo.resolve(row.commit):
        return row
    if not row:
        cause = f"trial {trial} has no result"
    elif row.status is TrialStatus.KEEP:
        cause = f"the commit of trial {trial} is no longer in the repository"
    elif row.status is TrialStatus.DROPPED:
        cause = f"trial {trial} was dropped already"
    else:
        cause = f"trial {trial} is no gain: its status is {row.status}"
    if not state.gains:
        raise CannotDrop(cause, "There is no gain to drop.")
    raise CannotDrop(cause, f"It kept {name_trials([gain.trial for gain in state.gains])}.")


def _explain_conflict(
    repo: Repository, state: ExperimentState, row: TrialRow, trials: Sequence[int], paths: Sequence[str]
) -> CannotDrop:
    """Apply the later gains to the commit before this one, and name those that do not apply."""
    commit = repo.object_id(f"{row.commit}^")
    dependents = []
    for later in state.gains[state.gains.index(row) + 1 :]:
        if later.trial in trials:
            continue
        merge = repo.apply(later.commit, commit)
        if merge.conflicts:
            dependents.append(later.trial)
        else:
            commit = repo.scratch_commit(merge.tree, [commit], later.hypothesis)
    where = words.listing(paths)
    if dependents:
        cause = f"{name_trials(dependents)} cannot apply without trial {row.trial}, in {where}"
        return CannotDrop(cause, "Drop the later gains first, from the last one back.")
    cause = f"other commits have since changed the lines of trial {row.trial}, in {where}"
    return CannotDrop(cause, "Take the gain out by hand, or file a task for that.")


def _forget_requests(context: WorkflowContext, trials: Sequence[int]) -> None:
    with context.board.locked():
        record = context.board.record(context.parent.id)
        others = tuple(trial for trial in record.workflow.drops if trial not in trials)
        context.board.save_record(context.parent.id, replace(record, workflow=replace(record.workflow, drops=others)))
    context.advance_again()


def _tell_of_refusal(context: WorkflowContext, shared: SharedState, refusal: str, output: str) -> None:
    """Trials that are under way go on. Gains that were about to land wait, since the user wanted one of them out."""
    if not shared.state.stopped:
        shared.warn(context, refusal)
        shared.save(context)
        return
    fix = "To drop other gains, answer like `drop 7, 9`. Any other answer ends the experiment with all its gains."
    context.ask(refusal, markdown.code(output), fix, kind=Block.FAILED)
