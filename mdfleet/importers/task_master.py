"""Read Task Master's tasks.json. It holds one list of tasks, or one for each tag."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from mdfleet.importers import json_values
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.importers.json_values import JsonObject, line_field, lines_field, list_field, text_field
from mdfleet.importers.statuses import DONE_WORDS, OPEN_WORDS, normalise

_MAIN_TAG = "master"


def recognises(value: JsonObject) -> bool:
    return bool(_tasks_by_tag(value))


def read(path: Path, value: JsonObject) -> ImportSource:
    source = ImportSource("taskmaster", path)
    tasks_by_tag = _tasks_by_tag(value)
    for tag, tasks in tasks_by_tag.items():
        first_of_tag = len(source.items)
        for number, task in enumerate(tasks, 1):
            where = f"{path.name}, {tag}, task {number}"
            with source.recording_errors(where):
                _read_task(source, where, tag, task)
        # A tag is often a copy of another, made for a branch. Starting both would do the work twice.
        if tag != _MAIN_TAG and len(tasks_by_tag) > 1:
            for item in source.items[first_of_tag:]:
                item.block(f"is in the tag “{tag}”, and not in {_MAIN_TAG}")
    return source


def _tasks_by_tag(value: JsonObject) -> dict[str, list[Any]]:
    tags = {_MAIN_TAG: value} if isinstance(value.get("tasks"), list) else value
    found = {}
    for tag, contents in tags.items():
        tasks = contents.get("tasks") if isinstance(contents, dict) else None
        if isinstance(tasks, list) and any(isinstance(task, dict) and "title" in task for task in tasks):
            found[tag] = tasks
    return found


def _read_task(source: ImportSource, where: str, tag: str, task: JsonObject) -> None:
    number, title = json_values.id_and_title(task, "task")
    parent = _new_item(source, where, f"{tag}/{number}", title, task)
    parent.depends_on = [f"{tag}/{other}" for other in lines_field(task, "dependencies")]
    source.items.append(parent)

    subtasks = list_field(task, "subtasks")
    children = []
    for position, subtask in enumerate(subtasks, 1):
        where_exactly = f"{where}, subtask {position}"
        with source.recording_errors(where_exactly):
            children.append(_read_subtask(source, where_exactly, tag, parent, subtask))
    if len(children) < len(subtasks):
        source.incomplete_parents.add(parent.key)
    source.items += children


def _read_subtask(
    source: ImportSource, where: str, tag: str, parent: ImportedItem, subtask: JsonObject
) -> ImportedItem:
    number, title = json_values.id_and_title(subtask, "subtask")
    item = _new_item(source, where, f"{parent.key}.{number}", title, subtask)
    item.parent = parent.key
    item.done = item.done or parent.done
    for other in lines_field(subtask, "dependencies"):
        is_sibling = "." not in other  # The subtask of another task is written like 3.2.
        item.depends_on.append(f"{parent.key}.{other}" if is_sibling else f"{tag}/{other}")
    return item


def _new_item(source: ImportSource, where: str, key: str, title: str, task: JsonObject) -> ImportedItem:
    item = ImportedItem(key, title, where, identity=(key,))
    item.add_text(text_field(task, "description"))
    item.add_section("Details", text_field(task, "details"))
    item.add_section("Test strategy", text_field(task, "testStrategy"))
    source.set_priority(item, line_field(task, "priority"))

    status = line_field(task, "status") or "pending"
    item.done = normalise(status) in DONE_WORDS
    if normalise(status) not in {"pending", *OPEN_WORDS}:
        item.block(f"has the status “{status}”")
    return item
