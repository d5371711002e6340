"""The table of tasks, at several widths."""

import io
import sys

import pytest

from mdfleet.cli.render import tables

LONG_ID = "add-an-endpoint-that-lists-orders-newest-y27q"
RUNNING = {
    "id": LONG_ID,
    "title": "Add an endpoint that lists orders, newest first and paged",
    "state": "doing",
    "priority": 2,
    "agent": "claude",
    "claimed_by": None,
    "elapsed_seconds": 125,
    "idle_seconds": 3,
    "tokens": 148_200,
    "context_tokens": 60_000,
    "context_window": 200_000,
    "cost_usd": 0.43,
    "cost_is_estimate": True,
    "status": "Bash: pytest tests/api -q",
}
FIGURES = ("elapsed_seconds", "idle_seconds", "tokens", "context_tokens", "cost_usd")
WAITING = RUNNING | dict.fromkeys(FIGURES) | {"id": "docs", "title": "Describe 注文", "status": f"needs {LONG_ID}"}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_screen(monkeypatch, columns, *tasks):
    with monkeypatch.context() as patch:
        patch.setenv("COLUMNS", str(columns))
        patch.setenv("LINES", "50")
        patch.setattr(sys, "stdout", Terminal())
        lines = tables.console().render_lines(tables.task_table(tasks))
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


@pytest.mark.parametrize(("columns", "most_lines"), [(80, 6), (100, 6), (140, 5), (200, 3)])
def test_every_fact_is_whole_and_the_table_is_short_at_any_width(monkeypatch, columns, most_lines):
    lines = on_screen(monkeypatch, columns, RUNNING, WAITING)
    assert len(lines) <= most_lines
    for fact in (LONG_ID, "claude", "2m05s", "3s", "148.2k", "30%", "~$0.43", "pytest tests/api -q", "Describe 注文"):
        assert any(fact in line for line in lines), fact


def test_a_title_that_the_id_repeats_is_left_out_on_a_screen_but_not_in_a_pipe(monkeypatch, capsys):
    assert "Add an endpoint" not in "".join(on_screen(monkeypatch, 200, RUNNING))
    tables.show(tables.task_table([RUNNING]))
    assert RUNNING["title"] in capsys.readouterr().out.splitlines()[1]
