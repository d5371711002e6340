"""Parse the JSON of other tools, and read its fields whatever type they were given."""

from __future__ import annotations

import json
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import document
from mdfleet.model.document import Document

JsonObject = dict[str, Any]


def parse(data: bytes, fix: str) -> object:
    text = Document.decode(data).raw.strip().strip("\ufeff\x1a")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        where = f", in line {error.lineno}" if "\n" in text else ""
        raise BadInput(f"not JSON ({error.msg}{where})", fix) from None
    except (ValueError, RecursionError):
        raise BadInput("not JSON (too large or deep)", fix) from None


def text_field(data: JsonObject, name: str) -> str:
    """A field as text. A list of strings counts as lines."""
    value = data.get(name)
    if value is None:
        return ""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if isinstance(value, dict | list):
        raise BadInput(f"{name} is not text", "Write it as a string.")
    return str(value)


def line_field(data: JsonObject, name: str) -> str:
    """A field as one short line."""
    return words.one_line(document.visible_text(text_field(data, name)), 500)


def list_field(data: JsonObject, name: str) -> list[Any]:
    """A field as a list. A single value counts as a list of one."""
    value = data.get(name)
    if not value:
        return []
    if isinstance(value, list):
        return value
    return [value]


def lines_field(data: JsonObject, name: str) -> list[str]:
    """A field as a list of short lines."""
    return [line_field({name: value}, name) for value in list_field(data, name)]


def id_and_title(entry: object, noun: str) -> tuple[str, str]:
    """The two fields that every entry needs. `noun` is the tool's word for an entry."""
    if not isinstance(entry, dict):
        raise BadInput(f"the {noun} is not a JSON object", "Write it as one, or take it out.")
    for name in ("id", "title"):
        if not line_field(entry, name):
            raise BadInput(f"the {noun} has no {name}", "Give it one.")
    return line_field(entry, "id"), line_field(entry, "title")
