"""The tabs of a task's page, and the content that task.html shows in each."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request

from mdfleet import words
from mdfleet.api import comparisons, diffs
from mdfleet.api.trials import FinishedTrial
from mdfleet.git.diff import Diff
from mdfleet.model import markdown
from mdfleet.model.record import LandedCommit
from mdfleet.model.states import State
from mdfleet.store import task_parts
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json
from mdfleet.web import diff_view, experiment_tab, task_text
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.params import query_number, query_text
from mdfleet.workflows.comparison import standings
from mdfleet.workflows.comparison.report import describe_entry

_MAX_LOG_CHARACTERS = 60_000


def names(task_file: TaskFile) -> list[str]:
    tabs = ["task"]
    if task_file.task.rivals:
        tabs.append("comparison")
    elif task_file.task.experiment:
        tabs.append("experiment")
    return [*tabs, *task_parts.NAMES, "evidence", "history"]


def content(dashboard: Dashboard, task_file: TaskFile, tab: str, request: Request) -> Any:
    """Return a tab's content, or an empty value if it has none. The request's query chooses a part of a diff."""
    fleet = dashboard.fleet
    match tab:
        case "task":
            return task_text.split(dashboard, task_file, task_file.text())
        case "evidence":
            sections = markdown.sections(task_file.text())
            return "\n\n".join(section.text for section in sections if section.name == "Evidence")
        case "history":
            return fleet.history(task_file.id)[::-1]
        case "log":
            return end_of_log(fleet.read(task_file.id, tab))
        case "diff":
            return _diff(dashboard, task_file, request)
        case "experiment":
            return experiment_tab.content(dashboard.layout, task_file)
        case "comparison":
            return _comparison(dashboard, task_file, request)
        case _:
            return fleet.read(task_file.id, tab)


def end_of_log(log: str) -> str:
    return words.tail(log, _MAX_LOG_CHARACTERS)


def _diff(dashboard: Dashboard, task_file: TaskFile, request: Request) -> Json | None:
    """The diff is that of `task_file` as it was read for the page's card, so that the two cannot disagree."""
    if isinstance(task_file, FinishedTrial):
        return diff_page(task_file.diff(dashboard), request, "What this trial changed.")
    landed = _landing_to_show(task_file, request)
    if landed:
        caption = f"What {landed.commit[:10]} changed: {landed.follow_up or task_file.task.title}"
        return diff_page(task_parts.diff_of_landing(dashboard.layout, landed), request, caption)
    caption = "The work so far, which may still change."
    if task_file.state is State.DONE:
        caption = "What the task changed."
    elif task_parts.waits_to_land(task_file):
        caption = "The hand-in, as it would land. Later edits in the worktree are no part of it."
    return diff_page(diffs.of_task(dashboard.layout, task_file), request, caption)


def _landing_to_show(task_file: TaskFile, request: Request) -> LandedCommit | None:
    """The landing that the request names or, if a finished task has several, the one that stands."""
    record = task_file.record
    for landed in record.landings:
        if landed.commit == query_text(request, "commit"):
            return landed
    if task_file.state is State.DONE and len(record.landings) > 1:
        return record.standing_landing
    return None


def diff_page(diff: Diff | None, request: Request, caption: str) -> Json | None:
    shown = diff_view.page(diff, query_text(request, "file"), query_number(request, "page") or 1)
    if shown is None:
        return None
    which = {name: value for name, value in request.query_params.items() if name in ("agent", "commit")}
    return shown | {"caption": caption, "which": which}


def _comparison(dashboard: Dashboard, task_file: TaskFile, request: Request) -> Json:
    state = standings.read(dashboard.board, task_file)
    shown = None
    for entry in state.entries:
        if entry.label == query_text(request, "agent"):
            diff = comparisons.diff_of_entry(dashboard, task_file, state, entry)
            shown = diff_page(diff, request, f"The diff of {entry.label}.")
    return {"entries": [describe_entry(state, entry) for entry in state.entries], "diff": shown}
