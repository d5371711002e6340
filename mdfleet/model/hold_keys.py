"""Keys from other tools, such as `draft: true`, with which a user means to hold, order, review or redirect a task.

Running such a task at once would go against the user's intent. So mdfleet honours the key, or else asks the user.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import syntax, values
from mdfleet.model.frontmatter import KeyEntry, normalize_key
from mdfleet.model.raw_value import RawValue


class KeyIntent(StrEnum):
    """What a key seems to ask for."""

    HOLD = "hold"
    ORDER = "order"
    LATER = "later"
    REVIEW = "review"
    BRANCH = "branch"


ADVICE = {
    KeyIntent.HOLD: "When it is to run, take that line out.",
    KeyIntent.ORDER: "To wait for a task, name its id there. To wait for a time, write `not_before` instead.",
    KeyIntent.LATER: "To wait for a time, write `not_before` instead.",
    KeyIntent.REVIEW: "To approve the work before it lands, write `land: review` instead.",
    KeyIntent.BRANCH: "To land on that branch, write `target` instead. For a branch of its own, write `land: branch`.",
}


class _Rule(NamedTuple):
    """Keys and values are compared in lower case, without spaces or punctuation."""

    keys: str  # separated by spaces
    value_pattern: str
    intent: KeyIntent


_YES = "true|yes|y|on|1|required|needed"
_NO = "false|no|n|off|0|none|na|null"
_ANY_BUT_NO = rf"(?!(?:{_NO})$).+"
_INACTIVE_STATUS = (
    "(?:on|in)?(?:draft|hold|held|block|wait|pause|park|defer|postpone|later|someday|maybe|icebox|idea|review|needs"
    "|notready|notnow|skip|disabled|inactive|cancel|wont|reject|abandon|dropped|obsolete|duplicate|archiv"
    "|done|complete|closed|finished|shipped|resolved|released|merged|fixed).*"
)
_RULES = (
    _Rule("draft isdraft wip skip ignore disabled manual someday", _YES, KeyIntent.HOLD),
    _Rule("hold onhold blocked paused waiting deferred donotrun", _ANY_BUT_NO, KeyIntent.HOLD),
    _Rule("done complete completed finished closed cancelled canceled archived", _ANY_BUT_NO, KeyIntent.HOLD),
    _Rule("enabled active ready run approved", _NO, KeyIntent.HOLD),
    _Rule("status state", _INACTIVE_STATUS, KeyIntent.HOLD),
    _Rule("after runafter startafter needs requires prerequisites", _ANY_BUT_NO, KeyIntent.ORDER),
    _Rule("waitfor waitsfor waitingfor waitingon blockedon", _ANY_BUT_NO, KeyIntent.ORDER),
    _Rule("start startdate scheduled defer deferuntil waituntil holduntil snooze", _ANY_BUT_NO, KeyIntent.LATER),
    _Rule("review needsreview requirereview requiresreview reviewrequired", _ANY_BUT_NO, KeyIntent.REVIEW),
    _Rule("approval approve needsapproval requireapproval requiresapproval pr pullrequest", _YES, KeyIntent.REVIEW),
    _Rule("merge automerge", _NO, KeyIntent.REVIEW),
    _Rule("branch base basebranch targetbranch onto mergeinto", _ANY_BUT_NO, KeyIntent.BRANCH),
)
_RULE_FOR_KEY = {key: rule for rule in _RULES for key in rule.keys.split()}


class HoldKey(NamedTuple):
    """One such key in a task's frontmatter."""

    key: str  # as typed
    value: str
    intent: KeyIntent
    tasks: tuple[str, ...] = ()  # the ids that an ORDER key may name

    def __str__(self) -> str:
        return f"{self.key}: {self.value}"

    @property
    def clearly_asks_for_review(self) -> bool:
        """True for `review: true`. False for `review: Ada` and `approve: true`, which could mean other things."""
        return "review" in self.key.lower() and bool(re.fullmatch(_YES, normalize_key(self.value)))


def find_hold_keys(entries: Iterable[KeyEntry]) -> tuple[HoldKey, ...]:
    """Return the entries that ask for something. A value that cannot be read is never an error here."""
    found = []
    for entry in entries:
        rule = _RULE_FOR_KEY.get(normalize_key(entry.key))
        if rule is None:
            continue
        value = _read_value(entry.value)
        if re.fullmatch(rule.value_pattern, normalize_key(value)):
            tasks = _read_ids(entry.value) if rule.intent is KeyIntent.ORDER else ()
            found.append(HoldKey(entry.key, value, rule.intent, tasks))
    return tuple(found)


def _read_value(raw: RawValue) -> str:
    try:
        return words.one_line(raw.word())
    except BadInput:
        typed = " ".join(map(syntax.strip_comment, [raw.first, *raw.rest]))
        return words.one_line(typed or raw.first)


def _read_ids(raw: RawValue) -> tuple[str, ...]:
    try:
        return tuple(map(values.parse_task_id, raw.items()))
    except BadInput:
        return ()
