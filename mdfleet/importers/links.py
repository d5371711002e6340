"""Turning a source's parents and dependencies into an order in which it is safe to run."""

from __future__ import annotations

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.importers.items import ImportedItem, ImportSource, Remark
from mdfleet.model import graph, values

_PARTS_FIRST = "Its parts are tasks of their own, done before it starts. Check the whole, and do only what is left."


def settle(source: ImportSource) -> None:
    """Afterwards each key is unique, each link leads to an item, and `needs` is all that must come first."""
    items = _by_key(source)
    for item in items.values():
        _check(source, item, items)
    for key in graph.cycles({key: [item.parent] for key, item in items.items() if item.parent}):
        source.remark(items[key].where, "it is its own ancestor, so it has no parent here")
        items[key].parent = ""
    unfinished = {key: item for key, item in items.items() if not item.done}
    above = {key: _ancestors(item, unfinished) for key, item in unfinished.items()}
    parents = {item.parent for item in items.values()}
    for key, item in unfinished.items():
        if item.held:
            continue
        if held := next((ancestor for ancestor in above[key] if ancestor.held), None):
            item.held = f"is part of “{words.one_line(held.title, 80)}”, which does not start by itself"
        elif item.group and key not in parents:
            item.held = "is an epic with no children"
    for key in source.incomplete & unfinished.keys():  # only now, since its other children may go ahead
        items[key].held = items[key].held or "has a child that could not be read"
    for key, item in unfinished.items():
        for ancestor in above[key]:
            if ancestor.key in item.needs:
                item.needs.remove(ancestor.key)
                source.remark(item.where, "it depends on its own parent, which here runs after its children instead")
            item.not_before = max(item.not_before, ancestor.not_before, key=_due)
    # What holds up a parent holds up its children, unless that would close a circle.
    inherited = {key: [n for up in above[key] for n in up.needs if n in unfinished] for key in unfinished}
    for item in items.values():
        if item.parent in unfinished:
            unfinished[item.parent].needs.append(item.key)
    circular = graph.cycles({key: item.needs + inherited[key] for key, item in unfinished.items()})
    for key, item in unfinished.items():
        item.needs = list(dict.fromkeys(item.needs + ([] if key in circular else inherited[key])))
        if key in parents:
            item.text.insert(0, _PARTS_FIRST)
    for key in graph.cycles({key: item.needs for key, item in unfinished.items()}):
        source.remark(items[key].where, "it is in a dependency cycle; take a task out of depends_on")
        items[key].held = items[key].held or "is in a dependency cycle"


def _by_key(source: ImportSource) -> dict[str, ImportedItem]:
    items: dict[str, ImportedItem] = {}
    for item in source.items:
        if (first := items.setdefault(item.key, item)) is not item:
            source.errors.append(Remark(item.where, f"{item.key} is also at {first.where}. Give it an id of its own."))
            first.held = first.held or f"is also at {item.where}, which may be the newer"
    source.items = list(items.values())
    return items


def _check(source: ImportSource, item: ImportedItem, items: dict[str, ImportedItem]) -> None:
    """What cannot be carried over must not let a task start early."""
    if missing := words.listing(need for need in item.needs if need not in items):
        source.remark(item.where, f"it depends on {missing}, which is not among the items")
        item.held = item.held or f"depends on {missing}, which was not imported"
    item.needs = [need for need in dict.fromkeys(item.needs) if need in items]
    if item.parent and item.parent not in items:
        source.remark(item.where, f"its parent {item.parent} is not among the items")
        item.held = item.held or f"is part of {item.parent}, which was not imported"
        item.parent = ""
    try:
        _due(item.not_before)
    except BadInput as error:
        source.remark(item.where, f"its date {error}")
        item.held = item.held or f"is deferred until “{item.not_before}”"
        item.not_before = ""


def _ancestors(item: ImportedItem, items: dict[str, ImportedItem]) -> list[ImportedItem]:
    found: dict[str, ImportedItem] = {}
    while item.parent in items and item.parent not in found:
        item = found[item.parent] = items[item.parent]
    return list(found.values())


def _due(typed: str) -> float:
    return values.moment(typed, written=86400) if typed else 0.0
