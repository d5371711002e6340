"""Finds the entry that a `pick` rule, or the user's answer, stands for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.workflows.comparison.state import EntryState


class Undecided(MdfleetError):
    """A rule or an answer does not single out one entry."""


def _lines_changed(entry: EntryState) -> int | None:
    if entry.size is None:
        return None
    return entry.size.added + entry.size.removed


# Each rule picks the entry with the lowest figure. None means that the figure is unknown.
_RULES: Mapping[str, Callable[[EntryState], float | None]] = {
    "cheapest": lambda entry: entry.usage.cost_usd,
    "fastest": lambda entry: entry.seconds,
    "smallest": _lines_changed,
}


def by_rule(entries: Sequence[EntryState], rule: str, may_change_tests: bool = False) -> EntryState:
    """Pick the best of the entries that changed something and pass. A tie goes to the entry that is listed first."""
    passing = [entry for entry in entries if entry.passes]
    if not passing:
        raise Undecided(f"`{rule}` cannot decide: no entry changed something and passed", "Name an entry.")
    # Skipping a test is cheaper, faster and smaller than doing the work, so every rule would reward it.
    eligible = [entry for entry in passing if may_change_tests or not entry.weakened_tests]
    if not eligible:
        fix = "Name an entry, or add `test_changes: allow` to the task if it is meant to."
        raise Undecided(f"`{rule}` cannot decide: every entry that passes has weakened the tests", fix)

    figure_of = _RULES[rule]
    known = [entry for entry in eligible if figure_of(entry) is not None]
    if not known:
        raise Undecided(f"`{rule}` cannot decide: none of {list_labels(eligible)} has a known cost", "Name an entry.")
    return min(known, key=lambda entry: figure_of(entry) or 0)


def by_answer(entries: Sequence[EntryState], answer: str, may_change_tests: bool = False) -> EntryState:
    """Pick by a label, a step's name, a number, an agent that has only one entry, or a rule, tried in that order."""
    typed = words.one_line(answer).strip("-*`'\".! ").casefold()
    by_label = [entry for entry in entries if entry.label.casefold() == typed]
    by_name = [entry for entry in entries if entry.name.casefold() == typed]
    by_number = [entry for number, entry in enumerate(entries, 1) if str(number) == typed]
    by_agent = [entry for entry in entries if entry.agent.casefold() == typed]

    matches = by_label or by_name or by_number or by_agent
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise Undecided(f"`{typed}` could be {list_labels(matches)}", "Give its whole label, or its number.")
    if typed in _RULES:
        return by_rule(entries, typed, may_change_tests)
    fix = f"Give one of {list_labels(entries)}; or its number; or one of {', '.join(_RULES)}."
    raise Undecided(f"`{words.one_line(answer, 80)}` names no entry", fix)


def list_labels(entries: Sequence[EntryState]) -> str:
    return words.listing((entry.label for entry in entries), 20)
