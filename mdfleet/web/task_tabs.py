"""The tabs of a task's page, and the content that task.html shows in each."""

from __future__ import annotations

import re
from typing import Any

from mdfleet import words
from mdfleet.api.convert import to_dict
from mdfleet.api.fleet import Fleet
from mdfleet.config.layout import Layout
from mdfleet.model import frontmatter_block, markdown
from mdfleet.store import task_parts
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json
from mdfleet.system import files
from mdfleet.web import artifacts
from mdfleet.web.dashboard import Dashboard
from mdfleet.workflows.experiment.saved import read_state

_MAX_LOG_CHARACTERS = 60_000
_MAX_DIFF_LINES = 3000
_MAX_DIFF_LINE_LENGTH = 2000


def names(task_file: TaskFile) -> list[str]:
    tabs = ["task"]
    if task_file.task.rivals:
        tabs.append("comparison")
    elif task_file.task.experiment:
        tabs.append("experiment")
    return [*tabs, *task_parts.NAMES, "evidence", "history"]


def content(dashboard: Dashboard, task_file: TaskFile, tab: str, agent: str | None) -> Any:
    """Return a tab's content, or an empty value if it has none. `agent` chooses the diff that a comparison shows."""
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
            return _shortened_diff(fleet.read(task_file.id, tab))
        case "experiment":
            return _experiment(dashboard.layout, task_file)
        case "comparison":
            return _comparison(fleet, task_file.id, agent)
        case _:
            return fleet.read(task_file.id, tab)


def _header_and_body(text: str) -> Json:
    """Split off the frontmatter, and drop the title and an empty Answer heading, which the page shows elsewhere."""
    header, text = frontmatter_block.split(text)
    return {"header": header or None, "body": re.sub(r"\A\s*# .*\n?|## Answer\s*\Z", "", text)}


def _shortened_diff(diff: str) -> Json | None:
    if not diff:
        return None
    lines = diff.rstrip("\n").split("\n")
    shown = [words.shorten(line, _MAX_DIFF_LINE_LENGTH) for line in lines[:_MAX_DIFF_LINES]]
    return {"lines": shown, "left_out": len(lines) - len(shown)}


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


def _comparison(fleet: Fleet, task_id: str, agent: str | None) -> Json:
    entries = fleet.compare(task_id).entries
    diff = None
    for entry in entries:
        if entry.label == agent:
            diff = _shortened_diff(fleet.entry_diff(task_id, entry.label).diff)
    return {"entries": [to_dict(entry) for entry in entries], "diff": diff}
