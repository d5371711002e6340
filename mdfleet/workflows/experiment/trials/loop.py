"""Keeps `parallel` trials going: spawns their steps, has the submitted work evaluated, and dismisses them."""

from __future__ import annotations

import contextlib
from functools import partial

from mdfleet.model.states import Block, Phase, State
from mdfleet.store import answers, trial_questions
from mdfleet.store.notes import knowledge
from mdfleet.store.run_folder import AgentRequest
from mdfleet.store.task_file import TaskFile
from mdfleet.system import resources
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment import stopping
from mdfleet.workflows.experiment.judging import pace
from mdfleet.workflows.experiment.results import figures
from mdfleet.workflows.experiment.shared_state import SharedState, experiment_keys
from mdfleet.workflows.experiment.state import TrialRow, TrialStatus
from mdfleet.workflows.experiment.trials import digest, evaluation, idea_queue, prompt

_STEP_PREFIX = "trial-"
_AGENTS_SEED = "0"  # No measurement has this seed, so an agent that runs the metric cannot tune to one that counts.


def advance_trials(context: WorkflowContext, shared: SharedState) -> None:
    """Advance each trial, and spawn one more if there is room. The caller holds `shared.lock`."""
    state = shared.state
    steps = {int(name.removeprefix(_STEP_PREFIX)): step for name, step in context.steps.by_name().items()}
    # A crash may have come after a step was spawned and before the count was saved.
    state.trials_spawned = max([state.trials_spawned, *steps])

    if not state.stopped:
        state.stopped = stopping.reason_to_stop(context, state)
        if state.stopped:
            shared.save(context)

    rows_before = len(state.rows)
    _record_cancelled_trials(context, shared)
    for number, step in steps.items():
        _advance_trial(context, shared, number, step)
    if shared.rows_in_digest != len(state.rows):
        digest.publish(context, state)
        idea_queue.tick_tried(context, state)
        shared.rows_in_digest = len(state.rows)
    # A new row may be a reason to stop, so no trial is spawned until the next pass has checked that.
    if state.stopped or len(state.rows) > rows_before:
        return

    # At most one trial waits for a slot, so that a new idea reaches one of the next two trials.
    active = [step for number, step in steps.items() if not state.find_row(number)]
    if any(_is_waiting_to_start(step) for step in active):
        return
    keys = experiment_keys(context)
    room = min(keys.parallel, pace.measurements_left(keys, state))
    if len(active) < room and state.trials_spawned < stopping.trial_limit(context):
        _spawn_trial(context, shared, state.trials_spawned + 1)


def _record_cancelled_trials(context: WorkflowContext, shared: SharedState) -> None:
    """A trial that is gone without a row was cancelled by the user."""
    judged = {row.trial for row in shared.state.rows}
    for number in range(1, shared.state.trials_spawned + 1):
        if number not in judged and not context.steps.is_listed(_step_name(number)):
            shared.add_row(context, TrialRow(number, "", TrialStatus.DISCARD, "", note="cancelled"))


def _advance_trial(context: WorkflowContext, shared: SharedState, number: int, step: TaskFile) -> None:
    state = shared.state
    question = step.record.question
    row = state.find_row(number)
    if row:
        context.steps.dismiss(_step_name(number), figures.format_verdict(state, row))
    elif step.record.phase is Phase.SUBMITTED:
        context.run_in_background(_step_name(number), partial(evaluation.evaluate, context, shared, step, number))
    elif question.kind is Block.FAILED and not (state.stopped and context.is_over_budget()):
        note = f"its agent failed: {question.text}"
        shared.add_row(context, evaluation.unmeasured_row(context, step, number, TrialStatus.CRASH, note))
    elif question.kind is Block.QUESTION:
        _pass_on_question(context, step, number)
    elif state.stopped:
        _cut_short(context, shared, number, step)
    elif _is_waiting_to_start(step):
        context.steps.change_base(step, state.best.commit)


def _pass_on_question(context: WorkflowContext, step: TaskFile, number: int) -> None:
    """A question blocks only a trial that an earlier version of mdfleet started. It is told to go on."""
    question = step.record.question
    ask = AgentRequest("ask", question.text or "", options=list(question.options))
    with contextlib.suppress(trial_questions.NotAsked):
        trial_questions.file(context.board, context.parent.id, number, ask, f"the agent of {step.id}")
    advice = "Later trials get the answer. Go on with your best guess."
    answers.answer(context.board, step, advice, context.actor, attended=False)


def _cut_short(context: WorkflowContext, shared: SharedState, number: int, step: TaskFile) -> None:
    """End a trial that has not submitted its work by the time that the experiment stops."""
    state = shared.state
    if _is_waiting_to_start(step) and number == state.trials_spawned:
        state.trials_spawned -= 1
        shared.save(context)
        context.steps.dismiss(_step_name(number), "no longer needed")
    elif step.record.phase is Phase.RUNNING and context.is_over_budget():
        return  # The budget ends the run by itself, and work that was finished in time is still evaluated.
    else:
        state.ideas.pop(str(number), None)  # Its idea is still untried, if the experiment goes on another night.
        note = f"cut short: {state.stopped}"
        shared.add_row(context, evaluation.unmeasured_row(context, step, number, TrialStatus.DISCARD, note))


def _spawn_trial(context: WorkflowContext, shared: SharedState, number: int) -> None:
    if not context.steps.may_spawn:
        return
    # A note that cannot be read must block the experiment here, or it would make one trial after another fail.
    knowledge.read(context.board.layout, context.parent.id)

    # The agent's own runs must not disturb a measurement, so the variables that name resources are empty for it.
    env: dict[str, str] = {}
    for need in experiment_keys(context).needs:
        env |= dict.fromkeys(resources.variables(need, ""), "")
    env["MDFLEET_TRIAL"] = str(number)
    env["MDFLEET_SEED"] = _AGENTS_SEED

    state = shared.state
    commands: tuple[str, ...] = ()
    if not prompt.why_metric_may_not_run(context, state):
        commands = (state.rules.metric,)
    idea = idea_queue.next_idea(context, state)
    state.ideas.pop(str(number), None)
    if idea:
        env["MDFLEET_IDEA"] = idea.text
        state.ideas[str(number)] = idea.text
        context.save_state(state)

    is_spawned = context.steps.spawn(
        _step_name(number),
        f"Trial {number}: {context.parent.task.title}",
        prompt.build(context, state, idea),
        base=state.best.commit,
        keys={"attempts": "1"},
        env=env,
        commands=commands,
        outputs=experiment_keys(context).artifacts,
    )
    if is_spawned:
        state.trials_spawned = number
        shared.save(context)


def _step_name(number: int) -> str:
    return f"{_STEP_PREFIX}{number}"


def _is_waiting_to_start(step: TaskFile) -> bool:
    return step.state is State.TODO and not step.record.claim.ref
