"""The card that shows a blocked task on a page: what it asks, and the buttons that answer it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from mdfleet.model.record import Question
from mdfleet.model.states import Block
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json, View, block_kind


class AnswerButton(NamedTuple):
    label: str
    answer: str


@dataclass(frozen=True)
class CardKind:
    name: str
    prompt: str = ""  # The text box's placeholder. A card without one takes no typed answer.
    buttons: tuple[AnswerButton, ...] = ()  # These replace the question's own options.
    retry: str = ""  # The label of the button that runs the task again.
    tab: str = ""  # The tab to read before answering.
    is_failure: bool = False


_APPROVE = AnswerButton("Approve", "yes")
_LAND_AGAIN = AnswerButton("Land it again", "yes")
_KINDS = {
    Block.QUESTION: CardKind("Question", "Type an answer"),
    Block.PAUSED: CardKind("Paused", "Resume with a note", retry="Resume"),
    Block.FAILED: CardKind("Failed", "Try again with advice", retry="Try again", tab="log", is_failure=True),
    Block.PLAN: CardKind("Plan", "Ask for changes", (_APPROVE,), tab="plan"),
    Block.REVIEW: CardKind("Review", "Ask for changes", (_APPROVE,), tab="diff"),
    Block.LANDING: CardKind("Cannot land", "Tell the agent", (_LAND_AGAIN,), tab="diff", is_failure=True),
    Block.DECISION: CardKind("Decision", "Type an answer"),
    Block.BUDGET: CardKind("Over budget", "A new budget, like $10"),
    Block.ECHO: CardKind(
        "Duplicate", "Run it with a note", (AnswerButton("Run it again", "yes"), AnswerButton("Drop it", "no"))
    ),
    Block.BROKEN: CardKind("Invalid file", is_failure=True),
}


def card(view: View, task_file: TaskFile) -> Json:
    """Return the values for the `question` macro in parts/cards.html."""
    question = task_file.record.question
    kind = _KINDS[block_kind(task_file) or Block.PAUSED]
    return view.describe(task_file) | {
        "kind": kind,
        "buttons": kind.buttons or _option_buttons(question),
        "tab": "comparison" if task_file.task.rivals else kind.tab,
        "draft": _draft(task_file),
        "default": question.default,
        "default_at": question.default_at,
    }


def _draft(task_file: TaskFile) -> str:
    """Return the document that a spec asks about, which lies between the question's first line and its options."""
    question = task_file.record.question
    if task_file.task.workflow != "spec" or question.kind is not Block.DECISION or not task_file.question:
        return ""
    return "\n\n".join(task_file.question.strip().split("\n\n")[1:-2])


def _option_buttons(question: Question) -> list[AnswerButton]:
    if question.kind is not Block.QUESTION and question.options == ("yes",):
        return [_APPROVE]
    return [AnswerButton(option, option) for option in question.options]
