"""Shows a comparison's entries side by side, for the blocked task, `COMPARISON.md` and `mdfleet compare`."""

from __future__ import annotations

from typing import Any

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.usage import Usage
from mdfleet.workflows.comparison.state import ComparisonEntry, ComparisonState, DiffSize

HEADINGS = ("#", "Agent", "Check", "Diff", "Tokens", "Cost", "Time")


def table_rows(state: ComparisonState) -> list[list[str]]:
    """One row for each entry, with a cell for each of the HEADINGS."""
    table = []
    for number, entry in enumerate(state.entries, 1):
        label = entry.label
        if label == state.winner:
            label += " (picked)"
        usage = entry.usage
        tokens = "unknown" if usage.tokens is None else words.short_count(usage.tokens)
        duration = "none" if entry.seconds is None else words.duration(entry.seconds)
        result = entry.result or "not yet"
        table.append([str(number), label, result, _format_size(entry.size), tokens, _format_cost(usage), duration])
    return table


def render_paragraphs(state: ComparisonState) -> list[str]:
    """The table in markdown, followed by each entry's note, summary and check output."""
    paragraphs = [markdown.table(HEADINGS, table_rows(state))]
    for entry in state.entries:
        paragraphs.append(_introduce(entry))
        paragraphs.append(markdown.quote(entry.summary, 1500))
        paragraphs.append(markdown.code(entry.check_output))
    return [paragraph for paragraph in paragraphs if paragraph]


def render_page(title: str, state: ComparisonState) -> str:
    heading = f"# Comparison: {markdown.escape(title)}"
    base = f"Every entry started from {state.base[:10]}."
    return "\n\n".join([heading, base, *render_paragraphs(state)]) + "\n"


def describe_entry(state: ComparisonState, entry: ComparisonEntry) -> dict[str, Any]:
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


def _introduce(entry: ComparisonEntry) -> str:
    parts = [f"**{markdown.escape(entry.label)}**:"]
    if entry.note:
        parts.append(entry.note)
    if entry.ref:
        parts.append(f"Its work is on {markdown.inline(entry.ref)}.")
    else:
        parts.append("It left no work.")
    return " ".join(parts)


def _format_size(size: DiffSize | None) -> str:
    if size is None or not size.files:
        return "none"
    return f"+{size.added} -{size.removed} in {words.plural(size.files, 'file')}"


def _format_cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "unknown"
    if usage.estimated:
        return f"~{words.dollars(usage.cost_usd)}"
    return words.dollars(usage.cost_usd)
