"""The entries side by side, for the blocked file, the notes and `mdfleet compare`."""

from __future__ import annotations

from typing import Any

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.workflows.comparison.state import ComparisonState, Rival

HEADINGS = ("#", "Agent", "Check", "Diff", "Tokens", "Cost", "Time")


def rows(state: ComparisonState) -> list[list[str]]:
    return [[str(number), *_cells(rival, state)] for number, rival in enumerate(state.rivals, 1)]


def _cells(rival: Rival, state: ComparisonState) -> list[str]:
    size, usage = rival.size, rival.usage
    return [
        rival.label + (" (picked)" if rival.label == state.winner else ""),
        rival.result or "not yet",
        f"+{size.added} -{size.removed} in {words.plural(size.files, 'file')}" if size and size.files else "none",
        "unknown" if usage.tokens is None else words.amount(usage.tokens),
        "unknown" if usage.cost_usd is None else "~" * usage.estimated + words.dollars(usage.cost_usd),
        "none" if rival.seconds is None else words.duration(rival.seconds),
    ]


def side_by_side(state: ComparisonState) -> list[str]:
    """Markdown paragraphs: the table, then what there is to say of each entry."""
    paragraphs = [markdown.table(HEADINGS, rows(state))]
    for rival in state.rivals:
        kept = f"Its work is on {markdown.inline(rival.ref)}." if rival.ref else "It left no work."
        paragraphs.append(" ".join(filter(None, [f"**{markdown.escape(rival.label)}**:", rival.note, kept])))
        paragraphs += [markdown.quote(rival.summary, 1500), markdown.code(rival.output)]
    return list(filter(None, paragraphs))


def page(title: str, state: ComparisonState) -> str:
    opening = [f"# Comparison: {markdown.escape(title)}", f"Every entry started from {state.base[:10]}."]
    return "\n\n".join([*opening, *side_by_side(state)]) + "\n"


def describe(state: ComparisonState, rival: Rival) -> dict[str, Any]:
    """The keys are public."""
    size, usage = rival.size, rival.usage
    agent, _, model = rival.label.partition(":")
    return {
        "number": state.rivals.index(rival) + 1,
        "label": rival.label,
        "agent": agent,
        "model": model or (rival.runs[-1].model if rival.runs else None),
        "check": rival.result,
        "note": rival.note or None,
        "output": rival.output or None,
        "summary": rival.summary or None,
        "files": size and size.files,
        "added": size and size.added,
        "removed": size and size.removed,
        "tokens": usage.tokens,
        "cost_usd": usage.cost_usd,
        "cost_is_estimate": usage.estimated,
        "seconds": rival.seconds,
        "ref": rival.ref or None,
        "picked": rival.label == state.winner,
    }
