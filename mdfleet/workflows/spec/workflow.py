"""The spec loop: have each step's file written and approved, file the tasks, wait for them, and verify."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.record import WorkflowStep
from mdfleet.model.states import Phase
from mdfleet.model.states import State as Folder
from mdfleet.store.reader import TaskFile
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import brief, children, documents
from mdfleet.workflows.spec.outline import Flawed
from mdfleet.workflows.spec.state import ROUNDS, SpecState, Stage, Step
from mdfleet.workflows.spec.task_list import Planned

_CHANGED = "The request was changed while the last draft was being written."


class SpecWorkflow:
    def advance(self, context: WorkflowContext) -> None:
        """Each stage returns whether it has changed the state, which is saved before the next stage acts on it."""
        state = SpecState.load(context.load())
        stages = {Stage.WRITING: _write, Stage.DECIDING: _decide, Stage.FILING: _file, Stage.WAITING: _wait}
        _dismiss_finished(context, state)
        while stages[state.stage](context, state):
            context.save(asdict(state))
            _dismiss_finished(context, state)


def _dismiss_finished(context: WorkflowContext, state: SpecState) -> None:
    for name, member in context.members().items():
        if state.stage is not Stage.WRITING or name != state.member:
            kept = Step(name.partition("-")[0]).file
            files.remove(context.board.layout.notes / member.id / kept)  # or it would be in the notes twice
            context.dismiss(name, f"its file is kept as notes/{context.lead.id}/{kept}")


def _write(context: WorkflowContext, state: SpecState) -> bool:
    step, member, request = state.step, context.member(state.member), context.instructions()
    told = files.digest(request.encode(errors="replace"))
    if member is None and state.told != told:
        state.told = told
        return True
    if member is None:
        fresh = WorkflowStep(context.lead.id, state.member, context.tip(), {"MDFLEET_STEP": str(step)}, read_only=True)
        title = f"{step.capitalize()}: {context.lead.task.title}"
        context.hire(fresh, title, brief.write(context, state, request), {"paths": "", "check": ""})
    elif member.record.phase is Phase.SUBMITTED or member.state is Folder.DONE:
        if not _keep(context, state, member):
            return False
        if state.told == told:
            state.stage = Stage.DECIDING
        else:
            state.begin(step, _CHANGED)
        return True
    stuck = f": {member.id} is blocked" if member and member.state is Folder.BLOCKED else ""
    context.progress(f"step {len(step.earlier) + 1} of {len(Step)}, {step}{stuck}")
    return False


def _keep(context: WorkflowContext, state: SpecState, member: TaskFile) -> bool:
    """Put the run's file in the notes, if it will do."""
    name = state.step.file
    try:
        text = documents.load(context.board.layout.notes / member.id / name)
        documents.examine(context, state, text)
    except Flawed as flawed:
        if member.state is Folder.DONE:  # by a person's hand, so there is no run to give it back to
            context.dismiss(state.member, f"it left no usable {name}")
        else:
            context.send_back(member, f"`$MDFLEET_RUN/{name}` cannot be used as it is.", markdown.code(str(flawed)))
        return False
    context.write(name, text)
    return True


def _decide(context: WorkflowContext, state: SpecState) -> bool:
    step, place, answer = state.step, documents.place(context, state.step), _answer(context, state)
    if step is Step.VERIFICATION and markdown.is_no(answer):
        return _finish(context, state, f"Finished as answered, without the follow-ups in {place}.")
    if answer and not markdown.is_yes(answer):
        state.begin(step, answer)
        return True
    try:
        text = documents.load(context.notes / step.file)
        tasks = documents.examine(context, state, text)
    except Flawed as flawed:
        how = "Mend it and answer yes. Any other answer has it written again."
        return _ask(context, state, f"{place} cannot be used as it is.", [markdown.code(str(flawed)), how])
    if step is Step.VERIFICATION and not tasks:
        return _finish(context, state, f"Verified against the requirements in {place}.")
    if not answer and (not context.lead.task.auto or state.rounds >= ROUNDS):
        return _seek_approval(context, state, text, tasks)
    if tasks:
        state.stage, state.filing, state.question = Stage.FILING, children.compose(context, tasks), ""
        state.listed += [planned.id for planned in tasks]
        state.rounds += step is Step.VERIFICATION
    else:
        state.begin(step.next)
    return True


def _seek_approval(context: WorkflowContext, state: SpecState, text: str, tasks: Sequence[Planned]) -> bool:
    place = documents.place(context, state.step)
    how = f"You can edit {place} first: yes takes it as it then reads. Other answers go to a new run, as feedback."
    if state.step is not Step.VERIFICATION:
        question = f"Approve the {words.plural(len(tasks), 'task') if tasks else state.step} in {place}?"
        return _ask(context, state, question, [markdown.quote(text), how])
    after = f" after {words.plural(state.rounds, 'round')} of follow-ups" if state.rounds else ""
    question = f"The requirements are not met{after}. File {words.plural(len(tasks), 'more task')}?"
    details = [markdown.quote(text), f"No finishes the spec as it stands. {how}"]
    return _ask(context, state, question, details, ("yes", "no"))


def _ask(
    context: WorkflowContext, state: SpecState, question: str, details: Sequence[str], options: Sequence[str] = ("yes",)
) -> bool:
    state.question, state.questions_before = words.one_line(question, 2000), len(_questions(context))
    context.save(asdict(state))
    context.ask(question, *details, options=options)
    return False


def _answer(context: WorkflowContext, state: SpecState) -> str:
    """To the open question. There is none if a crash kept it from being asked, or another was asked since."""
    questions = _questions(context)
    asked = state.question and questions and len(questions) != state.questions_before
    return context.answer() if asked and questions[-1].startswith(state.question) else ""


def _questions(context: WorkflowContext) -> list[str]:
    return [section.text for section in markdown.sections(context.lead.text()) if section.name == "Question"]


def _file(context: WorkflowContext, state: SpecState) -> bool:
    children.file(context, state.filing)
    state.stage, state.filing = Stage.WAITING, {}
    return True


def _wait(context: WorkflowContext, state: SpecState) -> bool:
    if tasks := children.outstanding(context):
        context.wait_for(tasks, f"waits for {words.plural(len(tasks), 'task')}")
        return False
    state.begin(Step.VERIFICATION)
    return True


def _finish(context: WorkflowContext, state: SpecState, how: str) -> bool:
    if children.outstanding(context):  # filed meanwhile, so there will be more to verify
        state.stage, state.question = Stage.WAITING, ""
        return True
    if not context.board.record(context.lead.id).workflow.steps:  # the last run is in its books
        filed = context.lead.record.relations.children
        done = sum(context.board.record(task_id).state is Folder.DONE for task_id in filed)
        tip = context.tip()
        context.hand_in(tip, tip, f"{done} of {words.plural(len(filed), 'task')} done. {how}")
    return False
