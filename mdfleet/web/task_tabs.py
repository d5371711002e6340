"""The tabs of a task's page, and the content that task.html shows in each."""

from __future__ import annotations

import re
from typing import Any

from starlette.requests import Request

from mdfleet import words
from mdfleet.api import comparisons, diffs
from mdfleet.api.trials import FinishedTrial
from mdfleet.config.layout import Layout
from mdfleet.git.diff import Diff
from mdfleet.model import frontmatter_block, markdown
from mdfleet.model.states import State
from mdfleet.store import task_parts
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json
from mdfleet.system import files
from mdfleet.web import artifacts, diff_view
from mdfleet.web.dashboard import Dashboard
from mdfleet.web.params import query_number, query_text
from mdfleet.workflows.comparison import standings
from mdfleet.workflows.comparison.report import describe_entry
from mdfleet.workflows.experiment.saved import read_state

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
            return _header_and_body(task_file.text())
        case "evidence":
            sections = markdown.sections(task_file.text())
            return "\n\n".join(section.text for section in sections if section.name == "Evidence")
        case "history":
            return fleet.history(task_file.id)[::-1]
        case "log":
            return words.tail(fleet.read(task_file.id, tab), _MAX_LOG_CHARACTERS)
        case "diff":
            return _diff(dashboard, task_file, request)
        case "experiment":
            return _experiment(dashboard.layout, task_file)
        case "comparison":
            return _comparison(dashboard, task_file, request)
        case _:
            return fleet.read(task_file.id, tab)


def _header_and_body(text: str) -> Json:
    """Split off the frontmatter, and drop the title and an empty Answer heading, which the page shows elsewhere."""
    header, text = frontmatter_block.split(text)
    return {"header": header or None, "body": re.sub(r"\A\s*# .*\n?|## Answer\s*\Z", "", text)}


def _diff(dashboard: Dashboard, task_file: TaskFile, request: Request) -> Json | None:
    """The diff is that of `task_file` as it was read for the page's card, so that the two cannot disagree."""
    if isinstance(task_file, FinishedTrial):
        return _diff_page(task_file.diff(dashboard), request, "What this trial changed.")
    caption = "The work so far, which may still change."
    if task_file.state is State.DONE:
        caption = "What the task changed."
    elif task_parts.waits_to_land(task_file):
        caption = "The hand-in, as it would land. Later edits in the worktree are no part of it."
    return _diff_page(diffs.of_task(dashboard.layout, task_file), request, caption)


def _diff_page(diff: Diff | None, request: Request, caption: str) -> Json | None:
    shown = diff_view.page(diff, query_text(request, "file"), query_number(request, "page") or 1)
    if shown is None:
        return None
    return shown | {"caption": caption, "agent": query_text(request, "agent")}


def _experiment(layout: Layout, task_file: TaskFile) -> Json | None:
    notes = layout.notes / task_file.id
    # The page shows the title and the plot itself, so both are taken out of the report.
    report = re.sub(r"\A# .*\n|!\[Progress\]\(progress\.svg\)", "", files.read_text(notes / "report.md"))
    plot_signature = files.signature(notes / "progress.svg")
    if not report and not plot_signature:
        return None
    # Each section is rendered by itself, since a whole night's report can be too long to render at once.
    summary, *sections = re.split(r"\n(?=## (?!Warnings))", artifacts.without_file_links(report))
    state = read_state(layout, task_file)
    return {
        "summary": summary,
        "sections": sections,
        "gains": state.gains if state else [],
        "plot_version": plot_signature and plot_signature[2],
        "artifacts": artifacts.offered(layout, task_file.id),
    }


def _comparison(dashboard: Dashboard, task_file: TaskFile, request: Request) -> Json:
    state = standings.read(dashboard.board, task_file)
    shown = None
    for entry in state.entries:
        if entry.label == query_text(request, "agent"):
            diff = comparisons.diff_of_entry(dashboard, task_file, state, entry)
            shown = _diff_page(diff, request, f"The diff of {entry.label}.")
    return {"entries": [describe_entry(state, entry) for entry in state.entries], "diff": shown}
