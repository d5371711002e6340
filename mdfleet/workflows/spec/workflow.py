"""The spec workflow: have each document written and approved, file the tasks, wait for them, and verify the result.

Each stage has one function, which returns True if it has changed the state and the workflow can go on at once. The
state is saved before the next function acts on it, so a crash at any point repeats no decision.
"""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.states import Phase, State
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import children, documents, prompt, questions
from mdfleet.workflows.spec.outline import InvalidDocument
from mdfleet.workflows.spec.planned_task import PlannedTask
from mdfleet.workflows.spec.state import MAX_AUTO_ROUNDS, SpecDocument, SpecState, Stage

_REQUEST_CHANGED = "The request was changed while the last draft was being written."


class SpecWorkflow:
    def advance(self, context: WorkflowContext) -> None:
        stages = {
            Stage.WRITING: _write_document,
            Stage.DECIDING: _decide_on_document,
            Stage.FILING: _file_tasks,
            Stage.WAITING: _wait_for_tasks,
        }
        state = context.load_state(SpecState) or SpecState()
        _dismiss_finished_steps(context, state)
        while stages[state.stage](context, state):
            context.save_state(state)
            _dismiss_finished_steps(context, state)


def _dismiss_finished_steps(context: WorkflowContext, state: SpecState) -> None:
    for name, step in context.steps.by_name().items():
        if state.stage is Stage.WRITING and name == state.step_name:
            continue
        document = SpecDocument(name.partition("-")[0])
        # The step's own copy is deleted, or absorbing the step would put the document in the spec's notes twice.
        files.remove(context.board.layout.notes / step.id / document.file_name)
        context.steps.dismiss(name, f"its file is kept as {documents.path_in_queue(context, document)}")


def _write_document(context: WorkflowContext, state: SpecState) -> bool:
    step = context.steps.get(state.step_name)
    request = context.instructions()
    request_digest = files.digest(request.encode(errors="replace"))

    if step is None and state.request_digest != request_digest:
        state.request_digest = request_digest
        return True
    if step is None:
        _spawn_writer(context, state, request)
    elif step.record.phase is Phase.SUBMITTED or step.state is State.DONE:
        if not _collect_draft(context, state, step):
            return False
        if state.request_digest == request_digest:
            state.stage = Stage.DECIDING
        else:
            state.start_draft(state.document, _REQUEST_CHANGED)
        return True

    progress = f"step {state.document.position + 1} of {len(SpecDocument)}, {state.document}"
    if step and step.state is State.BLOCKED:
        progress += f": {step.id} is blocked"
    context.show_progress(progress)
    return False


def _spawn_writer(context: WorkflowContext, state: SpecState, request: str) -> None:
    context.steps.spawn(
        state.step_name,
        f"{state.document.capitalize()}: {context.parent.task.title}",
        prompt.build(context, state, request),
        base=context.target_tip(),
        keys={"paths": "", "check": ""},
        env={"MDFLEET_STEP": str(state.document)},
        read_only=True,
    )


def _collect_draft(context: WorkflowContext, state: SpecState, step: TaskFile) -> bool:
    """Copy the step's document to the spec's notes. If the document is not usable, reject it and return False."""
    name = state.document.file_name
    try:
        text = documents.load(context.board.layout.notes / step.id / name)
        documents.validate(context, state, text)
    except InvalidDocument as error:
        if step.state is State.DONE:
            # The user moved the step to `done/`, so there is no run to send it back to.
            context.steps.dismiss(state.step_name, f"it left no usable {name}")
        else:
            context.steps.send_back(step, f"`$MDFLEET_RUN/{name}` cannot be used as it is.", markdown.code(str(error)))
        return False
    context.write_note(name, text)
    return True


def _decide_on_document(context: WorkflowContext, state: SpecState) -> bool:
    is_verification = state.document is SpecDocument.VERIFICATION
    path = documents.path_in_queue(context, state.document)
    answer = questions.read_answer(context, state)
    if is_verification and markdown.is_no(answer):
        return _finish(context, state, f"Finished as answered, without the follow-ups in {path}.")
    if answer and not markdown.is_yes(answer):
        state.start_draft(state.document, answer)
        return True

    try:
        text = documents.load(context.notes / state.document.file_name)
        tasks = documents.validate(context, state, text)
    except InvalidDocument as error:
        questions.ask_for_correction(context, state, error)
        return False
    if is_verification and not tasks:
        return _finish(context, state, f"Verified against the requirements in {path}.")

    needs_approval = not context.parent.task.auto or state.follow_up_rounds >= MAX_AUTO_ROUNDS
    if needs_approval and not answer:
        questions.ask_for_approval(context, state, text, tasks)
        return False
    if tasks:
        _prepare_filing(context, state, tasks)
    else:
        state.start_draft(state.document.next)
    return True


def _prepare_filing(context: WorkflowContext, state: SpecState, tasks: Sequence[PlannedTask]) -> None:
    state.to_file = children.compose_tasks(context, tasks)
    state.listed_ids += [planned.id for planned in tasks]
    state.stage = Stage.FILING
    state.open_question = ""
    if state.document is SpecDocument.VERIFICATION:
        state.follow_up_rounds += 1


def _file_tasks(context: WorkflowContext, state: SpecState) -> bool:
    children.file_tasks(context, state.to_file)
    state.to_file = {}
    state.stage = Stage.WAITING
    return True


def _wait_for_tasks(context: WorkflowContext, state: SpecState) -> bool:
    outstanding = children.outstanding_tasks(context)
    if outstanding:
        context.wait_for(outstanding, f"waits for {words.plural(len(outstanding), 'task')}")
        return False
    state.start_draft(SpecDocument.VERIFICATION)
    return True


def _finish(context: WorkflowContext, state: SpecState, conclusion: str) -> bool:
    if children.outstanding_tasks(context):
        # More tasks were filed during the verification, so the spec is verified again after they finish.
        state.stage = Stage.WAITING
        state.open_question = ""
        return True
    if context.steps.all_absorbed():
        filed = context.parent.record.relations.children
        done = [task_id for task_id in filed if context.board.record(task_id).state is State.DONE]
        tip = context.target_tip()
        context.hand_in(tip, tip, f"{len(done)} of {words.plural(len(filed), 'task')} done. {conclusion}")
    return False
