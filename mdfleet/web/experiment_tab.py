"""Prepares an experiment's report for its tab, in a form that a phone can show."""

from __future__ import annotations

import re
from itertools import cycle

from markupsafe import Markup

from mdfleet.config.layout import Layout
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import Json
from mdfleet.system import files
from mdfleet.web import artifacts, render
from mdfleet.workflows.experiment.results import figures, report
from mdfleet.workflows.experiment.saved import read_state
from mdfleet.workflows.experiment.state import ExperimentState

# The page shows the title and the plot itself, and has buttons and links where the report names commands.
_NOT_FOR_A_PAGE = re.compile(r"\A# .*\n|^!\[Progress\].*|^(?:`mdfleet drop|All of it: `mdfleet) .*", re.M)


def content(layout: Layout, task_file: TaskFile) -> Json | None:
    notes = layout.notes / task_file.id
    text = _NOT_FOR_A_PAGE.sub("", files.read_text(notes / "report.md"))
    plot_signature = files.signature(notes / "progress.svg")
    if not text and not plot_signature:
        return None
    # Each section is rendered by itself, since a whole night's report can be too long to render at once.
    summary, *sections = re.split(r"\n(?=## (?!Warnings))", artifacts.without_file_links(text))
    state = read_state(layout, task_file)
    return {
        "summary": summary,
        "sections": [_with_cell_labels(section) for section in sections if not section.startswith("## Trials\n")],
        "gains": state.gains if state else [],
        "trials": _trials(state.fixed()) if state else [],
        "plot_version": plot_signature and plot_signature[2],
        "artifacts": artifacts.offered(layout, task_file.id),
    }


def _trials(state: ExperimentState) -> list[Json]:
    """The rows of the report's table of trials, latest first."""
    names = report.tracked_names(state)
    rows = []
    for row in reversed(report.rows_by_trial(state)):
        values = {name: report.format_tracked(row, name) for name in names}
        tracked = [f"{name}: {value}" for name, value in values.items() if value]
        rows.append({"row": row, "score": figures.format_score(state, row), "tracked": tracked})
    return rows


def _with_cell_labels(section: str) -> Markup:
    """Give each cell of a section's table its heading, so that a narrow screen can show a row's cells one by one."""
    html = str(render.prose(section))
    headings = cycle(Markup(heading).striptags() for heading in re.findall(r"<th>(.*?)</th>", html))
    return Markup(re.sub("<td>", lambda _: Markup('<td data-label="{}">').format(next(headings, "")), html))
