"""The spec workflow: have each document written and approved, file the tasks, wait for them, and verify the result.

Each stage has one function, which returns True if it has changed the state and the workflow can go on at once. The
state is saved before the next function acts on it, so a crash at any point repeats no decision.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.states import Phase, State
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import children, documents, edits, prompt, questions, reopening, request
from mdfleet.workflows.spec.outline import InvalidDocument
from mdfleet.workflows.spec.planned_task import PlannedTask
from mdfleet.workflows.spec.state import MAX_AUTO_ROUNDS, SpecDocument, SpecState, Stage

_DOCUMENT_CHANGED = "The user has edited {}, which now reads as above."
_KEEP_DROPPED = "If the feedback told you to drop a task, do not bring it back. The user will be asked to confirm."
_REVISED_FOR_REQUEST = "This draft was revised after your yes, because you had changed the request."


class SpecWorkflow:
    def advance(self, context: WorkflowContext) -> None:
        stages = {
            Stage.WRITING: _write_document,
            Stage.DECIDING: _decide_on_document,
            Stage.FILING: _file_tasks,
            Stage.WAITING: _wait_for_tasks,
        }
        state = context.load_state(SpecState) or SpecState()
        edits.take_draft_edits(context, state)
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
    if step is None and _note_what_is_given(context, state):
        return True
    if step is None:
        _spawn_writer(context, state)
    elif step.record.phase is Phase.SUBMITTED or step.state is State.DONE:
        return _collect_draft(context, state, step)

    progress = f"step {state.document.position + 1} of {len(SpecDocument)}, {state.document}"
    if step and step.state is State.BLOCKED:
        progress += f": {step.id} is blocked"
    context.show_progress(progress)
    return False


def _note_what_is_given(context: WorkflowContext, state: SpecState) -> bool:
    """Remember what the next step is given, so that a later edit shows. Return whether that has changed the state."""
    text = request.read(context)
    given = _fingerprints(context, state)
    if (state.request, state.given) == (text, given):
        return False
    change = request.describe_change(context, state)
    if change:
        state.add_feedback(change)
    state.request = text
    state.request_digest = request.digest(text)
    state.given = given
    return True


def _fingerprints(context: WorkflowContext, state: SpecState) -> dict[SpecDocument, str]:
    given = [*state.document.earlier, state.document]
    return {document: documents.fingerprint(documents.read_draft(context, document)) for document in given}


def _spawn_writer(context: WorkflowContext, state: SpecState) -> None:
    context.steps.spawn(
        state.step_name,
        f"{state.document.capitalize()}: {context.parent.task.title}",
        prompt.build(context, state),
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
        edited = _edited_during_step(context, state, text)
        if edited:
            state.start_draft(state.document)
            state.add_feedback(_DOCUMENT_CHANGED.format(words.listing(edited)))
            return True
        if reopening.follow_agent(state, text):
            return True
        # A list that drops a task is sent back once, if it has an attempt to spare. After that the user decides on it.
        is_last_word = step.record.attempts.failures > 0 or context.resolved.attempts == 1
        user_decides = is_last_word and documents.may_drop_tasks(context, state)
        documents.validate(context, state, text, complete=not user_decides)
    except InvalidDocument as error:
        _reject_draft(context, state, step, error)
        return False

    context.write_note(name, text)
    state.written = documents.fingerprint(text)
    state.feedback_taken = len(state.feedback)
    state.new_feedback = []
    if request.describe_change(context, state):
        state.start_draft(state.document)
    else:
        state.stage = Stage.DECIDING
    return True


def _reject_draft(context: WorkflowContext, state: SpecState, step: TaskFile, error: InvalidDocument) -> None:
    name = state.document.file_name
    if step.state is State.DONE:
        # The user moved the step to `done/`, so there is no run to send it back to.
        context.steps.dismiss(state.step_name, f"it left no usable {name}")
        return
    details = markdown.code(str(error))
    if documents.may_drop_tasks(context, state):
        details += f"\n\n{_KEEP_DROPPED}"
    context.steps.send_back(step, f"`$MDFLEET_RUN/{name}` cannot be used as it is.", details)


def _edited_during_step(context: WorkflowContext, state: SpecState, draft: str) -> list[str]:
    """Name the documents that the user has edited since the step was given them."""
    now = _fingerprints(context, state)
    # After a crash, the notes may hold the step's own draft already.
    unedited = {documents.fingerprint(draft), *state.given.values()}
    return [document.file_name for document in state.given if now[document] not in unedited]


def _decide_on_document(context: WorkflowContext, state: SpecState) -> bool:
    is_verification = state.document is SpecDocument.VERIFICATION
    path = documents.path_in_queue(context, state.document)
    answer = questions.read_answer(context, state)
    if answer:
        state.remark = ""
    if is_verification and markdown.is_no(answer):
        return _finish(context, state, f"Finished as answered, without the follow-ups in {path}.")
    if answer and not markdown.is_yes(answer):
        _take_feedback(context, state, answer)
        return True

    try:
        text = documents.load(context.notes / state.document.file_name)
        tasks = documents.validate(context, state, text)
    except InvalidDocument as error:
        questions.ask_for_correction(context, state, error)
        return False
    if is_verification and not tasks:
        return _finish(context, state, f"Verified against the requirements in {path}.")

    fingerprint = documents.fingerprint(text)
    needs_approval = not context.parent.task.auto or state.follow_up_rounds >= MAX_AUTO_ROUNDS
    is_approved = bool(answer) or fingerprint == state.approved or not needs_approval
    leaves_out_more = _note_what_is_left_out(context, state, tasks)
    if leaves_out_more or not is_approved:
        questions.ask_for_approval(context, state, text, tasks)
        return False

    # A draft that the user has edited is taken as it is. The next step is told of the changed request in any case.
    is_unedited = state.written in ("", fingerprint)
    state.remark = ""
    if is_unedited and not is_verification and request.describe_change(context, state):
        state.start_draft(state.document)
        state.approved = fingerprint
        state.remark = _REVISED_FOR_REQUEST
    elif tasks:
        _prepare_filing(context, state, tasks)
    else:
        state.start_draft(state.document.next)
    return True


def _take_feedback(context: WorkflowContext, state: SpecState, answer: str) -> None:
    with contextlib.suppress(InvalidDocument):  # The next draft need not bring back a task that the user removed.
        tasks = documents.validate(context, state, documents.read_draft(context, state.document))
        _note_what_is_left_out(context, state, tasks)
    state.add_feedback(answer)
    earlier = reopening.named_in(answer, state)
    if earlier:
        reopening.go_back(state, earlier)
    else:
        state.start_draft(state.document)


def _note_what_is_left_out(context: WorkflowContext, state: SpecState, tasks: Sequence[PlannedTask]) -> bool:
    """Remember which requirements the task list leaves out, and return whether any of them is new."""
    if state.document is not SpecDocument.TASKS:
        return False
    known = state.left_out
    state.left_out = documents.left_out(context, tasks)
    return any(name not in known for name in state.left_out)


def _prepare_filing(context: WorkflowContext, state: SpecState, tasks: Sequence[PlannedTask]) -> None:
    state.to_file = children.compose_tasks(context, state.document, tasks)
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
