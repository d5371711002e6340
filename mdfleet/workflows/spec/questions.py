"""The questions that a spec asks the user about its documents, and the reading of the answers."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.spec import documents
from mdfleet.workflows.spec.outline import InvalidDocument
from mdfleet.workflows.spec.planned_task import PlannedTask
from mdfleet.workflows.spec.state import SpecDocument, SpecState


def ask_for_approval(context: WorkflowContext, state: SpecState, text: str, tasks: Sequence[PlannedTask]) -> None:
    path = documents.path_in_queue(context, state.document)
    how = f"You can edit {path} first: yes takes it as it then reads. Other answers go to a new run, as feedback."
    if state.document is not SpecDocument.VERIFICATION:
        subject = words.plural(len(tasks), "task") if tasks else state.document
        _ask(context, state, f"Approve the {subject} in {path}?", markdown.quote(text), how)
        return

    problem = "The requirements are not met"
    if state.follow_up_rounds:
        problem += f" after {words.plural(state.follow_up_rounds, 'round')} of follow-ups"
    question = f"{problem}. File {words.plural(len(tasks), 'more task')}?"
    how = f"No finishes the spec as it stands. {how}"
    _ask(context, state, question, markdown.quote(text), how, options=("yes", "no"))


def ask_for_correction(context: WorkflowContext, state: SpecState, error: InvalidDocument) -> None:
    question = f"{documents.path_in_queue(context, state.document)} cannot be used as it is."
    how = "Correct the file and answer yes. Any other answer has it written again."
    _ask(context, state, question, markdown.code(str(error)), how)


def read_answer(context: WorkflowContext, state: SpecState) -> str:
    """Return the answer to the open question.

    The answer is empty if the user moved the file back without one, if a crash kept the question from being asked,
    or if another question has been asked since.
    """
    asked = context.questions()
    if not state.open_question or not asked or len(asked) == state.questions_before:
        return ""
    if not asked[-1].startswith(state.open_question):
        return ""
    _, answer = markdown.question_and_answer(context.parent.text())
    return answer


def _ask(
    context: WorkflowContext, state: SpecState, question: str, *details: str, options: Sequence[str] = ("yes",)
) -> None:
    state.open_question = words.one_line(question, 2000)
    state.questions_before = len(context.questions())
    context.save_state(state)
    context.ask(question, *details, options=options)
