"""A beads export: one JSON object a line. fleet's queue is one too."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.importers.items import DONE_WORDS, OPEN_WORDS, ImportedItem, ImportSource, gist, read_bytes
from mdfleet.model import values
from mdfleet.model.document import Document

_TEXT = {"description": "", "design": "Design", "acceptance_criteria": "Acceptance criteria", "notes": "Notes"}
_DETAILS = ("assignee", "owner", "due_at", "estimated_minutes", "external_ref", "spec_id", "metadata")
_NOT_WORK = ("gate", "message", "event", "agent", "role", "rig", "convoy", "decision")
# What a damaged line may still tell of its parent: an id like lem-a1b.2, or the link.
_PARENT = re.compile(r'"id": *"([^"]+)\.\d+"|"depends_on_id": *"([^"]+)", *"type": *"parent-child"')
_ONE_A_LINE = "Each line must be one JSON object, as `bd export` writes it."


def read(path: Path) -> ImportSource:
    source = ImportSource("beads", path)
    with source.reading(path.name):
        for where, data in _objects(source):
            with source.reading(where):
                _read_issue(source, where, data)
    return source


def _objects(source: ImportSource) -> Iterator[tuple[str, object]]:
    name, data = source.path.name, read_bytes(source.path)
    if b"\0" in data[:4]:  # UTF-16, from a redirection in PowerShell
        data = Document.decode(data).raw.encode(errors="replace")
    try:
        whole = _load(data) if data.strip() else []  # `bd list --json` prints one array
    except BadInput:
        # Each line is decoded alone, so that damage to one does not decide how the others are read.
        for number, line in enumerate(re.split(rb"\r*\n|\r", data), 1):
            if line.strip(b" \t\x1a"):
                errors = len(source.errors)
                with source.reading(f"{name}:{number}"):
                    yield f"{name}:{number}", _load(line)
                if len(source.errors) > errors:  # here, or in what was made of it
                    found = _PARENT.findall(line.decode(errors="replace"))
                    source.incomplete.update(map("".join, found))
    else:
        entries = whole if isinstance(whole, list) else [whole]
        yield from (
            (f"{name}:1" if entry is whole else f"{name}, entry {number}", entry)
            for number, entry in enumerate(entries, 1)
        )


def _load(data: bytes) -> object:
    text = Document.decode(data).raw.strip().strip("\ufeff\x1a")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"not JSON ({getattr(error, 'msg', 'too large or deep')})", _ONE_A_LINE) from None


def _read_issue(source: ImportSource, where: str, data: object) -> None:
    if not isinstance(data, dict):
        raise BadInput("not a JSON object", _ONE_A_LINE)
    status = _word(data, "status") or "open"
    if (kind := gist(_word(data, "_type")) or "issue") != "issue" or gist(status) == "tombstone":
        source.remark(where, f"left out: {'a deleted issue' if kind == 'issue' else f'a {kind}, which is no issue'}")
        return
    key, title, created = _word(data, "id"), _word(data, "title"), _word(data, "created_at")
    if not key or not title:
        raise BadInput(f"the issue has no {'title' if key else 'id'}", "Give it one.")
    item = ImportedItem(key, title, where, (key, _instant(created)), unique=bool(created))
    for name, heading in _TEXT.items():
        item.add(heading, _text(data, name))
    comments = [entry if isinstance(entry, dict) else {"text": entry} for entry in _list(data, "comments")]
    item.add("Comments", "\n\n".join(f"{_word(c, 'author') or 'Someone'}: {_text(c, 'text')}" for c in comments))
    item.add("Closed", _text(data, "close_reason"))
    item.labels = [_word({"labels": label}, "labels") for label in _list(data, "labels")]
    details = {name: str(data[name]) for name in _DETAILS if data.get(name) not in (None, "", "{}", {})}
    details |= _link(item, data)
    if details:
        source.remark(where, f"kept only as text: {', '.join(details)}")
    _set_state(item, status, data)
    item.add_details({"type": _word(data, "issue_type"), "status": status} | details)
    source.set_priority(item, _word(data, "priority"))
    source.items.append(item)


def _set_state(item: ImportedItem, status: str, data: dict[str, Any]) -> None:
    kind, notes = gist(_word(data, "issue_type")), _text(data, "notes").strip()
    item.done, item.group = gist(status) in DONE_WORDS, kind in ("epic", "molecule")
    item.not_before = _word(data, "defer_until")
    if gist(status) not in (*OPEN_WORDS, "hooked"):
        item.held = f"has the status “{status}”"
    elif kind in _NOT_WORK:
        item.held = f"has the type “{kind}”, which is no work for an agent"
    elif flag := next((name for name in ("is_template", "pinned", "ephemeral") if data.get(name)), None):
        item.held = f"is marked {flag}"
    if gist(status) == "blocked" and notes.upper().startswith("QUESTION:"):
        item.question = notes.partition(":")[2].strip()


def _link(item: ImportedItem, data: dict[str, Any]) -> dict[str, str]:
    """Take the links that decide when it may start, and return the others."""
    others: dict[str, list[str]] = {}
    for link in _list(data, "dependencies"):
        link = link if isinstance(link, dict) else {"depends_on_id": link}
        target = _word(link, "depends_on_id") or _word(link, "id")
        kind = _word(link, "type") or _word(link, "dependency_type") or "blocks"
        if not target:
            raise BadInput("a dependency has no depends_on_id", "Give it one, or take it out.")
        if gist(kind) in ("blocks", "waitsfor"):
            item.needs.append(target)
        elif gist(kind) == "parentchild" and item.parent in ("", target):
            item.parent = target
        else:
            others.setdefault(kind, []).append(target)
            if gist(kind) == "conditionalblocks":
                item.held = f"is to run only if {target} fails"
    return {kind: ", ".join(targets) for kind, targets in others.items()}


def _instant(typed: str) -> str:
    """Two exports may write the same moment in different zones, or to different precision."""
    try:
        when = datetime.fromisoformat(typed)
        return when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC).isoformat(timespec="seconds")
    except (ValueError, OverflowError):
        return typed


def _text(data: dict[str, Any], name: str) -> str:
    value = data.get(name)
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if isinstance(value, dict | list):
        raise BadInput(f"{name} is not text", "Write it as a string.")
    return "" if value is None else str(value)


def _word(data: dict[str, Any], name: str) -> str:
    return words.one_line(values.plain(_text(data, name)), 500)


def _list(data: dict[str, Any], name: str) -> list[Any]:
    value = data.get(name)
    return value if isinstance(value, list) else [value] if value else []
