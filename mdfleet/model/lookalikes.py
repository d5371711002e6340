"""Keys that are not mdfleet's, but with which a person means to hold, order, review or redirect a task.

Running such a task at once would go against its writer. So the key is honoured, or else the person is asked.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import frontmatter, syntax, values
from mdfleet.model.values import Raw


class Wish(StrEnum):
    """What a key seems to ask for."""

    HOLD = "hold"
    ORDER = "order"
    LATER = "later"
    REVIEW = "review"
    BRANCH = "branch"


ADVICE = {
    Wish.HOLD: "When it is to run, take that line out.",
    Wish.ORDER: "To wait for a task, name its id there. To wait for a time, write `not_before` instead.",
    Wish.LATER: "To wait for a time, write `not_before` instead.",
    Wish.REVIEW: "To approve the work before it lands, write `land: review` instead.",
    Wish.BRANCH: "To land on that branch, write `target` instead. For a branch of its own, write `land: branch`.",
}

# Patterns for a value in lower case, without spaces or marks.
_YES = "true|yes|y|on|1|required|needed"
_NO = "false|no|n|off|0|none|na|null"
_ANY_BUT_NO = rf"(?!(?:{_NO})$).+"
_NOT_TO_START = (
    "(?:on|in)?(?:draft|hold|held|block|wait|pause|park|defer|postpone|later|someday|maybe|icebox|idea|review|needs"
    "|notready|notnow|skip|disabled|inactive|cancel|wont|reject|abandon|dropped|obsolete|duplicate|archiv"
    "|done|complete|closed|finished|shipped|resolved|released|merged|fixed).*"
)
# The keys, spelled likewise; the values with which they mean something; and what they then ask for.
_TABLE = (
    ("draft isdraft wip skip ignore disabled manual someday", _YES, Wish.HOLD),
    ("hold onhold blocked paused waiting deferred donotrun", _ANY_BUT_NO, Wish.HOLD),
    ("done complete completed finished closed cancelled canceled archived", _ANY_BUT_NO, Wish.HOLD),
    ("enabled active ready run approved", _NO, Wish.HOLD),
    ("status state", _NOT_TO_START, Wish.HOLD),
    ("after runafter startafter needs requires prerequisites", _ANY_BUT_NO, Wish.ORDER),
    ("waitfor waitsfor waitingfor waitingon blockedon", _ANY_BUT_NO, Wish.ORDER),
    ("start startdate scheduled defer deferuntil waituntil holduntil snooze", _ANY_BUT_NO, Wish.LATER),
    ("review needsreview requirereview requiresreview reviewrequired", _ANY_BUT_NO, Wish.REVIEW),
    ("approval approve needsapproval requireapproval requiresapproval pr pullrequest", _YES, Wish.REVIEW),
    ("merge automerge", _NO, Wish.REVIEW),
    ("branch base basebranch targetbranch onto mergeinto", _ANY_BUT_NO, Wish.BRANCH),
)
KEYS = {key: (pattern, wish) for keys, pattern, wish in _TABLE for key in keys.split()}


@dataclass(frozen=True)
class Lookalike:
    key: str  # as typed
    value: str
    wish: Wish
    tasks: tuple[str, ...] = ()  # the ids that an ORDER key may name

    def __str__(self) -> str:
        return f"{self.key}: {self.value}"

    @property
    def plainly_asks_for_review(self) -> bool:
        """As `review: true` does. `review: Ada` or `approve: true` could mean other things."""
        return "review" in self.key.lower() and bool(re.fullmatch(_YES, frontmatter.squash(self.value)))


def read(entries: Iterable[frontmatter.Entry]) -> tuple[Lookalike, ...]:
    """Those of these frontmatter entries whose values ask for something. No value is an error."""
    found = []
    for entry in entries:
        pattern, wish = KEYS[frontmatter.squash(entry.key)]
        value = _text(entry.value)
        if re.fullmatch(pattern, frontmatter.squash(value)):
            tasks = _ids(entry.value) if wish is Wish.ORDER else ()
            found.append(Lookalike(entry.key, value, wish, tasks))
    return tuple(found)


def _text(raw: Raw) -> str:
    with contextlib.suppress(BadInput):
        return words.one_line(raw.word())
    return words.one_line(" ".join(map(syntax.uncomment, [raw.first, *raw.rest])) or raw.first)


def _ids(raw: Raw) -> tuple[str, ...]:
    try:
        return tuple(map(values.task_id, raw.items()))
    except BadInput:
        return ()
