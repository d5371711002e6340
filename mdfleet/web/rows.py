"""What a task's row says of it. A task here is a dict from `View.describe`."""

from __future__ import annotations

from typing import NamedTuple

from markupsafe import Markup

from mdfleet.model.states import Phase, State
from mdfleet.reports.live_status import QUIET_SECONDS
from mdfleet.store.view import Json
from mdfleet.web import wording

_NOTICEABLE_SILENCE = 60  # seconds


class Flag(NamedTuple):
    text: str
    tone: str  # a CSS class


def flag(task: Json) -> Flag | None:
    """The mark of a task that would otherwise look busy or ready, and is neither."""
    if task["waiting_for"] and not set(task["waiting_for"]) & set(task["depends_on"]):
        return Flag("Held", "blocked")
    if task["phase"] in (Phase.QUEUED, Phase.PULL_REQUEST):
        return Flag("Waiting", "todo")
    idle = task["idle_seconds"] or 0
    if idle < _NOTICEABLE_SILENCE:
        return None
    tone = "bad" if may_be_stuck(task) else "blocked"
    return Flag(f"Silent for {idle // 60:.0f} min", tone)


def may_be_stuck(task: Json) -> bool:
    return bool((task["idle_seconds"] or 0) >= QUIET_SECONDS)


def status(task: Json) -> Markup:
    """The status of a running, leading or blocked task is its agent's text, which is shown as it is."""
    is_own_text = task["state"] == State.TODO or task["phase"] in (Phase.QUEUED, Phase.LANDING, Phase.REVIEW)
    if is_own_text:
        return wording.advice(task["status"])
    return wording.code_spans(task["status"])
