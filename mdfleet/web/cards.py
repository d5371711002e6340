"""A blocked task as the pages put it to a person: what it asks, and what one tap can say."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.model.states import Block
from mdfleet.store.reader import TaskFile
from mdfleet.store.view import Json
from mdfleet.web.board_cache import Look


@dataclass(frozen=True)
class Kind:
    name: str
    prompt: str = ""  # for the text box; empty if it takes no answer
    taps: tuple[tuple[str, str], ...] = ()  # labels and answers, in place of the task's own options
    retry: str = ""  # the label of the button that runs it again
    see: str = ""  # the tab to look at before answering


_KINDS = {
    Block.QUESTION: Kind("Question", "Type an answer"),
    Block.PAUSED: Kind("Paused", "Resume with a note", retry="Resume"),
    Block.FAILED: Kind("Failed", "Try again with advice", retry="Try again", see="log"),
    Block.PLAN: Kind("Plan", "Ask for changes", (("Approve", "yes"),), see="plan"),
    Block.REVIEW: Kind("Review", "Ask for changes", (("Approve", "yes"),), see="diff"),
    Block.LANDING: Kind("Cannot land", "Tell the agent", (("Land it again", "yes"),), see="diff"),
    Block.DECISION: Kind("Decision", "Type an answer"),
    Block.BUDGET: Kind("Over budget", "A new budget, like $10"),
    Block.ECHO: Kind("Duplicate", "Run it with a note", (("Run it again", "yes"), ("Drop it", "no"))),
    Block.BROKEN: Kind("Needs mending"),
}


def card(look: Look, task_file: TaskFile) -> Json:
    record = task_file.record
    kind = _KINDS[record.question.kind or (Block.QUESTION if task_file.question else Block.PAUSED)]
    own = [(option, option) for option in record.question.options]
    if record.question.kind is not Block.QUESTION and record.question.options == ("yes",):
        own = [("Approve", "yes")]
    return look.describe(task_file) | {
        "kind": kind,
        "taps": kind.taps or own,
        "see": "comparison" if task_file.task.rivals else kind.see,
        "default": record.question.default,
        "default_at": record.question.default_at,
    }
