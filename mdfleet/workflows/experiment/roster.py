"""Keeping `parallel` trials going: hiring them, having their work judged, and letting them go."""

from __future__ import annotations

import math
import time
from functools import partial

from mdfleet.model.record import WorkflowStep
from mdfleet.model.states import Block, Phase
from mdfleet.model.states import State as Folder
from mdfleet.model.usage import Usage
from mdfleet.store.reader import TaskFile
from mdfleet.system import resources
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import brief, stops, trial
from mdfleet.workflows.experiment.ledger import Ledger, keys_of
from mdfleet.workflows.experiment.state import Row, TrialStatus

_PREFIX = "trial-"


def tend(context: WorkflowContext, ledger: Ledger) -> None:
    """The caller holds the ledger's lock."""
    state, keys, budget = ledger.state, keys_of(context), context.resolved.budget
    members = {int(name.removeprefix(_PREFIX)): member for name, member in context.members().items()}
    state.hired = max([state.hired, *members])  # a crash may have come between hiring one and saving that
    used = context.spent() if budget else Usage()
    measurable = budget and (used.cost_usd if budget.dollars < math.inf else used.tokens)  # or it would never end
    limit = stops.trial_limit(keys, budget if measurable else None)
    spent = budget if context.over_budget() else None
    if not state.stopped and (why := stops.reason(state, keys, limit, spent, context.lead.filed, time.time())):
        state.stopped = why
        ledger.save(context)

    known = len(state.rows)
    _note_cancelled(context, ledger)
    for number, member in members.items():
        _tend_one(context, ledger, number, member)
    if state.stopped or len(state.rows) > known:  # a new row may be a reason to stop
        return
    # At most one waits for a slot, so that each is told of nearly all that went before.
    busy = [member for number, member in members.items() if not state.row(number)]
    if len(busy) < keys.parallel and state.hired < limit and not any(map(_has_yet_to_start, busy)):
        _hire(context, ledger, state.hired + 1)


def _tend_one(context: WorkflowContext, ledger: Ledger, number: int, member: TaskFile) -> None:
    state, record, name = ledger.state, member.record, f"{_PREFIX}{number}"
    if row := state.row(number):
        context.dismiss(name, state.outcome(row))
    elif record.phase is Phase.SUBMITTED:
        context.in_background(name, partial(trial.judge, context, ledger, member, number))
    elif record.question.kind in (Block.FAILED, Block.QUESTION) and not (state.stopped and context.over_budget()):
        what = "it asked" if record.question.kind is Block.QUESTION else "its agent failed"
        ledger.add(
            context, trial.unmeasured(context, member, number, TrialStatus.CRASH, f"{what}: {record.question.text}")
        )
    elif state.stopped and _has_yet_to_start(member) and number == state.hired:
        state.hired -= 1
        ledger.save(context)
        context.dismiss(name, "no longer needed")
    elif state.stopped and record.phase is Phase.RUNNING and context.over_budget():
        return  # the budget ends the run by itself, and work that was finished in time is still judged
    elif state.stopped:
        ledger.add(
            context, trial.unmeasured(context, member, number, TrialStatus.DISCARD, f"cut short: {state.stopped}")
        )
    elif _has_yet_to_start(member) and record.step:
        context.rebase_step(member, state.kept[-1].commit)


def _hire(context: WorkflowContext, ledger: Ledger, number: int) -> None:
    state = ledger.state
    # An agent's own runs must not disturb a measurement, so it is shown none of what measurements are lent.
    env = {name: "" for need in keys_of(context).needs for name in resources.variables(need, "")}
    member = WorkflowStep(
        context.lead.id, f"{_PREFIX}{number}", state.kept[-1].commit, env | {"MDFLEET_TRIAL": str(number)}
    )
    text = brief.write(context.instructions(), state)
    if context.hire(member, f"Trial {number}: {context.lead.task.title}", text, {"attempts": "1"}):
        state.hired = number
        ledger.save(context)


def _note_cancelled(context: WorkflowContext, ledger: Ledger) -> None:
    """A trial that is gone without a row was deleted by a person."""
    state, present = ledger.state, context.board.record(context.lead.id).workflow.steps
    for number in sorted(set(range(1, state.hired + 1)) - {row.trial for row in state.rows}):
        if f"{context.lead.id}.{_PREFIX}{number}" not in present:
            ledger.add(context, Row(number, "", TrialStatus.DISCARD, "", note="cancelled"))


def _has_yet_to_start(member: TaskFile) -> bool:
    return member.state is Folder.TODO and not member.record.claim.ref
