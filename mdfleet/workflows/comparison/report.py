"""Shows a comparison's entries side by side, for the blocked task, `COMPARISON.md` and `mdfleet compare`."""

from __future__ import annotations

from typing import Any

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.workflows.comparison.state import ComparisonState, EntryState

HEADINGS = ("#", "Agent", "Check", "Diff", "Tokens", "Cost", "Time")


def table_row(entry: dict[str, Any]) -> list[str]:
    """A cell for each of the HEADINGS, from the result of `describe_entry`."""
    label = entry["label"]
    if entry["picked"]:
        label += " (picked)"
    size = "none"
    if entry["files"]:
        size = f"+{entry['added']} -{entry['removed']} in {words.plural(entry['files'], 'file')}"
    cost = "unknown"
    if entry["cost_usd"] is not None:
        cost = words.money(entry["cost_usd"], entry["cost_is_estimate"])
    tokens = "unknown" if entry["tokens"] is None else words.short_count(entry["tokens"])
    duration = "none" if entry["seconds"] is None else words.duration(entry["seconds"])
    result = entry["check"] or "not yet"
    if entry["weakened_tests"]:
        result += ", weakened tests"
    return [str(entry["number"]), label, result, size, tokens, cost, duration]


def render_paragraphs(state: ComparisonState) -> list[str]:
    """The table in markdown, followed by each entry's note, summary and check output."""
    rows = [table_row(describe_entry(state, entry)) for entry in state.entries]
    paragraphs = [markdown.table(HEADINGS, rows)]
    for entry in state.entries:
        paragraphs.append(_status_line(entry))
        paragraphs.append(markdown.quote(entry.summary, 1500))
        paragraphs.append(markdown.code(entry.check_output))
    return [paragraph for paragraph in paragraphs if paragraph]


def render_page(title: str, state: ComparisonState) -> str:
    heading = f"# Comparison: {markdown.escape(title)}"
    base = f"Every entry started from {state.base[:10]}."
    return "\n\n".join([heading, base, *render_paragraphs(state)]) + "\n"


def describe_entry(state: ComparisonState, entry: EntryState) -> dict[str, Any]:
    """An entry as JSON. The keys are public."""
    model: str | None = entry.label.partition(":")[2] or None
    if not model and entry.runs:
        model = entry.runs[-1].model
    files = added = removed = None
    if entry.size:
        files, added, removed = entry.size.files, entry.size.added, entry.size.removed
    usage = entry.usage
    return {
        "number": state.entries.index(entry) + 1,
        "label": entry.label,
        "agent": entry.agent,
        "model": model,
        "check": entry.result,
        "weakened_tests": entry.weakened_tests,
        "note": entry.note or None,
        "output": entry.check_output or None,
        "summary": entry.summary or None,
        "files": files,
        "added": added,
        "removed": removed,
        "tokens": usage.tokens,
        "cost_usd": usage.cost_usd,
        "cost_is_estimate": usage.estimated,
        "seconds": entry.seconds,
        "ref": entry.ref or None,
        "picked": entry.label == state.winner,
    }


def _status_line(entry: EntryState) -> str:
    work = f"Its work is on {markdown.inline(entry.ref)}." if entry.ref else "It left no work."
    parts = [f"**{markdown.escape(entry.label)}**:", entry.note, work]
    return " ".join(part for part in parts if part)
