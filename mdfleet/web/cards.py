"""The card that shows a blocked task on a page: what it asks, and the buttons that answer it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.states import Block
from mdfleet.store import answer_notes
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json, View, block_kind
from mdfleet.web import evidence


class AnswerButton(NamedTuple):
    label: str
    answer: str


class Link(NamedTuple):
    """A button that leads to one of the task's forms."""

    label: str
    page: str


@dataclass(frozen=True)
class CardKind:
    name: str
    prompt: str = ""  # The text box's placeholder. A card without one takes no typed answer.
    buttons: tuple[AnswerButton, ...] = ()  # These replace the question's own options.
    retry: str = ""  # The label of the button that runs the task again.
    tab: str = ""  # The tab to read before answering.
    link: Link | None = None
    is_failure: bool = False
    is_approval: bool = False  # Its buttons are locked if it changes while the user reads it.
    is_feedback: bool = False  # What is sent from the text box never counts as a yes or a no.


def _approval(name: str, tab: str, prompt: str = "Ask for changes") -> CardKind:
    return CardKind(name, prompt, tab=tab, is_approval=True, is_feedback=True)


def _yes_and_no(yes: str, no: str) -> tuple[AnswerButton, ...]:
    return AnswerButton(yes, "yes"), AnswerButton(no, "no")


_LANDING = replace(_approval("Cannot land", "diff", "Tell the agent"), is_failure=True)
_AT_LIMIT = CardKind("At its limit", tab="experiment", link=Link("Raise a limit", "retry"), is_approval=True)
_KINDS = {
    Block.QUESTION: CardKind("Question", "Type an answer"),
    Block.PAUSED: CardKind("Paused", "Resume with a note", retry="Resume"),
    Block.FAILED: CardKind("Failed", "Try again with advice", retry="Try again", tab="log", is_failure=True),
    Block.PLAN: _approval("Plan", "plan"),
    Block.REVIEW: _approval("Review", "diff"),
    Block.LANDING: replace(_LANDING, buttons=(AnswerButton("Land it again", "yes"),)),
    Block.DECISION: CardKind("Decision", "Type an answer", is_approval=True),
    Block.BUDGET: CardKind("Over budget", "A new budget, like $10"),
    Block.ECHO: CardKind("Duplicate", "Run it with a note", _yes_and_no("Run it again", "Drop it"), is_feedback=True),
    Block.BROKEN: CardKind("Invalid file", link=Link("Edit the task", "edit"), is_failure=True),
}


def card(view: View, task_file: TaskFile) -> Json:
    """Return the values for the `question` macro in parts/cards.html."""
    question = task_file.record.question
    kind = _kind(task_file)
    text = _text(task_file)
    described = view.describe(task_file)
    asked = described["question"] or "This task is paused."
    if question.kind is Block.REVIEW:  # The evidence has the summary in full.
        asked = asked.removesuffix(words.one_line(task_file.record.work.summary, 300))
    return described | {
        "kind": kind,
        "asked": asked,
        "is_markdown": block_kind(task_file) is Block.QUESTION,
        "buttons": kind.buttons or _option_buttons(task_file),
        "evidence": evidence.gather(view.board, task_file, text),
        "notes": _notes_since_question(text),
        "is_outdated": _is_outdated(task_file, text),
        "is_text_only_recorded": answer_notes.is_only_recorded(question),
        "default": question.default,
        "default_at": question.default_at,
    }


def _kind(task_file: TaskFile) -> CardKind:
    record = task_file.record
    task = task_file.task
    kind = _KINDS[block_kind(task_file) or Block.PAUSED]
    if record.is_asking_to_reopen:
        return replace(_LANDING, buttons=_yes_and_no("Reopen it", "Cancel the task"))
    if evidence.asks_about_accident(task_file):
        return replace(_LANDING, buttons=(AnswerButton("Land it all the same", "yes"),))
    if evidence.has_no_gains_to_land(task_file):
        return replace(_AT_LIMIT, buttons=(AnswerButton("Leave it done", "yes"),))
    if evidence.asks_for_higher_limit(task_file):
        return _AT_LIMIT
    if record.question.kind is not Block.DECISION or record.question.held_by:
        return kind
    if task.rivals:
        return replace(kind, tab="comparison")
    if task.experiment:
        return replace(kind, tab="experiment", prompt="“drop 7”, or “measure more”")
    return _approval("Spec", "")


def _option_buttons(task_file: TaskFile) -> list[AnswerButton]:
    question = task_file.record.question
    if question.kind is not Block.QUESTION and question.options == ("yes",):
        return [AnswerButton("Approve", "yes")]
    return [AnswerButton(option, option) for option in question.options]


def _text(task_file: TaskFile) -> str:
    try:
        return task_file.text()
    except OSError:  # The file has just moved, or its card says that it cannot be read.
        return ""


def _notes_since_question(text: str) -> list[str]:
    latest_first = markdown.sections(text)[::-1]
    since = takewhile(lambda section: section.name != "Question", latest_first)
    return [section.text for section in since if section.name == "Message"][::-1]


def _is_outdated(task_file: TaskFile, text: str) -> bool:
    """Whether the task has gained instructions since the hand-in, so that a yes would not land that."""
    record = task_file.record
    if record.question.kind not in (Block.REVIEW, Block.LANDING) or not text:
        return False
    return markdown.fingerprint(text) != record.work.instructions
