"""The questions that a spec asks the user about its documents, and the reading of the answers."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import documents, edits, reopening, rounds
from mdfleet.workflows.spec.outline import InvalidDocument
from mdfleet.workflows.spec.planned_task import PlannedTask
from mdfleet.workflows.spec.state import ShownDraft, SpecDocument, SpecState

_NOT_ANSWERED = "The file came back with no answer to its last question, so it asks again."


def ask_for_approval(context: WorkflowContext, state: SpecState, text: str, tasks: Sequence[PlannedTask]) -> None:
    path = documents.path_in_queue(context, state.document)
    how = f"Yes takes the draft with any edits made in the task's file or in {path}. Other answers are feedback."
    if state.document is SpecDocument.VERIFICATION:
        problem = "The requirements are not met"
        if state.follow_up_rounds:
            problem += f" after {words.plural(state.follow_up_rounds, 'round')} of follow-ups"
        question = f"{problem}. File {words.plural(len(tasks), 'more task')}?"
        _ask(context, state, question, [f"No finishes the spec as it stands. {how}"], text, options=("yes", "no"))
        return

    if state.document is not SpecDocument.TASKS:
        _ask(context, state, f"Approve the {state.document} in {path}?", [how], text)
        return

    question = f"Approve the {words.plural(len(tasks), 'task')} in {path}?"
    details = [how]
    if state.left_out:
        question = f"No task serves {words.listing(state.left_out, 30)}. {question}"
        details.insert(0, "A yes files the list all the same, and the verification is told that this was on purpose.")
    _ask(context, state, question, details, text)


def ask_for_correction(context: WorkflowContext, state: SpecState, error: InvalidDocument) -> None:
    question = f"{documents.path_in_queue(context, state.document)} cannot be used as it is."
    how = "Correct that file or the draft below, and answer yes. Any other answer has it written again."
    _ask(context, state, question, [markdown.code(str(error)), how], documents.read_draft(context, state.document))


def read_answer(context: WorkflowContext, state: SpecState) -> str:
    """Return the answer to the open question.

    The answer is empty if the user moved the file back without one, if a crash kept the question from being asked,
    or if another question has been asked since.
    """
    asked = context.questions()
    if not state.open_question or not asked or len(asked) == state.questions_before:
        return ""
    if not words.one_line(asked[-1], 3000).startswith(words.one_line(state.open_question, 2000)):
        return ""
    _, answer = markdown.question_and_answer(context.parent.text())
    return answer


def _ask(
    context: WorkflowContext,
    state: SpecState,
    question: str,
    details: Sequence[str],
    draft: str,
    options: Sequence[str] = ("yes",),
) -> None:
    """Ask about a draft, in place of all earlier questions. The draft comes last, since a notification may cut it."""
    remark = state.remark
    if state.open_question and context.questions() and not read_answer(context, state):
        remark = f"{_NOT_ANSWERED} {remark}"
    rounds.archive(context)

    # The number tells an answer to this question from one that a stale editor has put back.
    state.questions_asked += 1
    question = words.one_line(f"{question} (Question {state.questions_asked})", 2000)
    before = [remark.strip(), *details, reopening.describe_for_user(state)]
    closing = f"End of {state.document.file_name}."
    if (context.notes / rounds.FILE_NAME).exists():
        closing += f" Earlier drafts and answers are in notes/{context.parent.id}/{rounds.FILE_NAME}."
    quoted = markdown.quote(draft, documents.MAX_BYTES)

    own_paragraphs = [paragraph for paragraph in (*before, closing) if paragraph]
    state.shown = ShownDraft(state.document, question, own_paragraphs, edits.unquote(quoted))
    state.open_question = question
    state.questions_before = 0
    context.save_state(state)
    context.ask(question, *before, quoted, closing, options=options)
