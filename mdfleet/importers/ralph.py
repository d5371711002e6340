"""Read ralph's prd.json. Ralph does one user story at a time, lowest priority number first."""

from __future__ import annotations

import math
from pathlib import Path

from mdfleet.importers import json_values
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.importers.json_values import JsonObject, line_field, text_field


def recognises(value: JsonObject) -> bool:
    return isinstance(value.get("userStories"), list)


def read(path: Path, value: JsonObject) -> ImportSource:
    source = ImportSource("ralph", path)
    previous: list[str] = []
    for number, story in sorted(enumerate(value["userStories"], 1), key=lambda entry: _turn(entry[1])):
        where = f"{path.name}, story {number}"
        with source.recording_errors(where):
            item = _new_item(where, story, value)
            if source.errors:
                item.block("comes after a story that could not be read")
            if not item.done:
                item.depends_on = previous
                previous = [item.key]
            source.items.append(item)
    return source


def _turn(story: object) -> float:
    """A story's priority. One without a number goes last."""
    priority = str(story.get("priority")) if isinstance(story, dict) else ""
    return float(priority) if priority.isdecimal() else math.inf


def _new_item(where: str, story: JsonObject, feature: JsonObject) -> ImportedItem:
    key, title = json_values.id_and_title(story, "story")
    # The next feature reuses the file and the ids, and has another branch.
    item = ImportedItem(key, title, where, identity=(line_field(feature, "branchName"), key))
    item.done = line_field(story, "passes").lower() == "true"
    item.add_text(text_field(story, "description"))
    criteria = text_field(story, "acceptanceCriteria").splitlines()
    item.add_section("Acceptance criteria", "\n".join(f"- {line}" for line in criteria))
    item.add_section("Notes", text_field(story, "notes"))
    item.add_section("Part of", text_field(feature, "description"))
    return item
