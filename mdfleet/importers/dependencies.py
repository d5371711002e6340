"""Turn a source's parents and dependencies into an order in which its items can safely run.

A parent runs after its children. Whatever cannot be carried over blocks the item, so that no task starts too early.
"""

from __future__ import annotations

from collections.abc import Iterator

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.importers.items import ImportedItem, ImportSource, Remark
from mdfleet.model import graph, times

_ItemsByKey = dict[str, ImportedItem]

_PARENT_INSTRUCTIONS = (
    "Its parts are tasks of their own, done before it starts. Check the whole, and do only what is left."
)


def resolve(source: ImportSource) -> None:
    """Change the items so that keys are unique, links lead to items, and `depends_on` is all that must come first."""
    items = _drop_duplicates(source)
    for item in items.values():
        _drop_missing_links(source, item, items)
        _drop_invalid_date(source, item)
    _break_parent_cycles(source, items)

    unfinished = {key: item for key, item in items.items() if not item.done}
    parent_keys = {item.parent for item in items.values() if not item.optional}
    for item in unfinished.values():
        for ancestor in _ancestors(item, unfinished):
            _inherit(source, item, ancestor)
        if item.is_epic and item.key not in parent_keys:
            item.block("is an epic with no children")
    # These parents are blocked after the loop above, because their readable children may still run.
    for key in source.incomplete_parents & unfinished.keys():
        items[key].block("has a child that could not be read")

    inherited = {key: _dependencies_of_ancestors(item, unfinished) for key, item in unfinished.items()}
    for item in items.values():
        if item.parent in unfinished and not item.optional:
            unfinished[item.parent].depends_on.append(item.key)
    _add_inherited_dependencies(unfinished, inherited)

    for key in parent_keys & unfinished.keys():
        items[key].text.insert(0, _PARENT_INSTRUCTIONS)
    _block_dependency_cycles(source, unfinished)


def _drop_duplicates(source: ImportSource) -> _ItemsByKey:
    items: _ItemsByKey = {}
    for item in source.items:
        first = items.setdefault(item.key, item)
        if first is not item:
            source.errors.append(Remark(item.where, f"{item.key} is also at {first.where}. Give it an id of its own."))
            first.block(f"is also at {item.where}, which may be the newer")
    source.items = list(items.values())
    return items


def _drop_missing_links(source: ImportSource, item: ImportedItem, items: _ItemsByKey) -> None:
    missing = words.listing(key for key in item.depends_on if key not in items)
    if missing:
        source.add_remark(item.where, f"it depends on {missing}, which is not among the items")
        item.block(f"depends on {missing}, which was not imported")
    item.depends_on = [key for key in dict.fromkeys(item.depends_on) if key in items]
    if item.parent and item.parent not in items:
        source.add_remark(item.where, f"its parent {item.parent} is not among the items")
        item.block(f"is part of {item.parent}, which was not imported")
        item.parent = ""


def _drop_invalid_date(source: ImportSource, item: ImportedItem) -> None:
    try:
        _timestamp(item.not_before)
    except BadInput as error:
        source.add_remark(item.where, f"its date {error}")
        item.block(f"is deferred until “{item.not_before}”")
        item.not_before = ""


def _break_parent_cycles(source: ImportSource, items: _ItemsByKey) -> None:
    for key in graph.cycles({key: [item.parent] for key, item in items.items() if item.parent}):
        source.add_remark(items[key].where, "it is its own ancestor, so it has no parent here")
        items[key].parent = ""


def _ancestors(item: ImportedItem, unfinished: _ItemsByKey) -> Iterator[ImportedItem]:
    """The item's parent, that item's parent and so on, up to the first that is finished."""
    while item.parent in unfinished:
        item = unfinished[item.parent]
        yield item


def _inherit(source: ImportSource, item: ImportedItem, ancestor: ImportedItem) -> None:
    """Give an item its ancestor's block and date. The item must not wait for the ancestor, which runs last."""
    if ancestor.block_reason:
        item.block(f"is part of “{words.one_line(ancestor.title, 80)}”, which does not start by itself")
    item.not_before = max(item.not_before, ancestor.not_before, key=_timestamp)
    if ancestor.key in item.depends_on:
        item.depends_on.remove(ancestor.key)
        source.add_remark(item.where, "it depends on its own parent, which here runs after its children instead")


def _dependencies_of_ancestors(item: ImportedItem, unfinished: _ItemsByKey) -> list[str]:
    keys = []
    for ancestor in _ancestors(item, unfinished):
        keys += [key for key in ancestor.depends_on if key in unfinished]
    return keys


def _add_inherited_dependencies(unfinished: _ItemsByKey, inherited: dict[str, list[str]]) -> None:
    """An item waits for whatever its ancestors wait for, unless that would make a cycle."""
    in_cycle = graph.cycles({key: item.depends_on + inherited[key] for key, item in unfinished.items()})
    for key, item in unfinished.items():
        if key not in in_cycle:
            item.depends_on += inherited[key]
        item.depends_on = list(dict.fromkeys(item.depends_on))


def _block_dependency_cycles(source: ImportSource, unfinished: _ItemsByKey) -> None:
    for key in graph.cycles({key: item.depends_on for key, item in unfinished.items()}):
        source.add_remark(unfinished[key].where, "it is in a dependency cycle; take a task out of depends_on")
        unfinished[key].block("is in a dependency cycle")


def _timestamp(date: str) -> float:
    """A number by which dates are compared. A relative date counts from an arbitrary fixed moment."""
    if not date:
        return 0.0
    return times.parse_timestamp(date, written=86400)
