"""Read a beads export, which has one JSON object on each line. The tool `fleet` keeps its queue in this format too."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.importers.source_files import read_bytes
from mdfleet.importers.statuses import DONE_WORDS, OPEN_WORDS, normalise
from mdfleet.model import document
from mdfleet.model.document import Document

_JsonObject = dict[str, Any]

_SECTIONS = {"design": "Design", "acceptance_criteria": "Acceptance criteria", "notes": "Notes"}
_DETAILS = ("assignee", "owner", "due_at", "estimated_minutes", "external_ref", "spec_id", "metadata")
_TYPES_THAT_ARE_NOT_WORK = ("gate", "message", "event", "agent", "role", "rig", "convoy", "decision")
_BLOCKING_FLAGS = ("is_template", "pinned", "ephemeral")
# A damaged line may still name its parent, in an id such as lem-a1b.2 or in a link.
_PARENT = re.compile(r'"id": *"([^"]+)\.\d+"|"depends_on_id": *"([^"]+)", *"type": *"parent-child"')
_FORMAT_FIX = "Each line must be one JSON object, as `bd export` writes it."


def read(path: Path) -> ImportSource:
    source = ImportSource("beads", path)
    with source.recording_errors(path.name):
        data = read_bytes(path)
        if b"\0" in data[:4]:  # A redirection in PowerShell writes UTF-16.
            data = Document.decode(data).raw.encode(errors="replace")
        if not data.strip():
            return source
        try:
            value = _parse_json(data)
        except BadInput:
            _read_lines(source, data)
        else:
            _read_single_value(source, value)
    return source


def _read_single_value(source: ImportSource, value: object) -> None:
    """Read a file that is one JSON value: a single issue, or the array that `bd list --json` prints."""
    name = source.path.name
    if isinstance(value, list):
        issues = {f"{name}, entry {number}": issue for number, issue in enumerate(value, 1)}
    else:
        issues = {f"{name}:1": value}
    for where, issue in issues.items():
        with source.recording_errors(where):
            _read_issue(source, where, issue)


def _read_lines(source: ImportSource, data: bytes) -> None:
    # Each line is decoded separately, so that damage to one line does not affect how the others are read.
    for number, line in enumerate(re.split(rb"\r*\n|\r", data), 1):
        if not line.strip(b" \t\x1a"):
            continue
        where = f"{source.path.name}:{number}"
        with source.recording_errors(where):
            try:
                _read_issue(source, where, _parse_json(line))
            except BadInput:
                for from_id, from_link in _PARENT.findall(line.decode(errors="replace")):
                    source.incomplete_parents.add(from_id or from_link)
                raise


def _parse_json(data: bytes) -> object:
    text = Document.decode(data).raw.strip().strip("\ufeff\x1a")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise BadInput(f"not JSON ({error.msg})", _FORMAT_FIX) from None
    except (ValueError, RecursionError):
        raise BadInput("not JSON (too large or deep)", _FORMAT_FIX) from None


def _read_issue(source: ImportSource, where: str, issue: object) -> None:
    if not isinstance(issue, dict):
        raise BadInput("not a JSON object", _FORMAT_FIX)
    status = _line(issue, "status") or "open"
    kind = normalise(_line(issue, "_type")) or "issue"
    if kind != "issue":
        source.add_remark(where, f"left out: a {kind}, which is no issue")
        return
    if normalise(status) == "tombstone":
        source.add_remark(where, "left out: a deleted issue")
        return

    item = _new_item(issue, where)
    _add_text(item, issue)
    item.labels = [_line({"labels": label}, "labels") for label in _list(issue, "labels")]
    details = {name: str(issue[name]) for name in _DETAILS if issue.get(name) not in (None, "", "{}", {})}
    details |= _add_links(item, issue)
    if details:
        source.add_remark(where, f"kept only as text: {', '.join(details)}")
    _set_state(item, status, issue)
    item.add_details({"type": _line(issue, "issue_type"), "status": status} | details)
    source.set_priority(item, _line(issue, "priority"))
    source.items.append(item)


def _new_item(issue: _JsonObject, where: str) -> ImportedItem:
    key = _line(issue, "id")
    title = _line(issue, "title")
    created = _line(issue, "created_at")
    if not key:
        raise BadInput("the issue has no id", "Give it one.")
    if not title:
        raise BadInput("the issue has no title", "Give it one.")
    return ImportedItem(key, title, where, identity=(key, _normalise_time(created)), identity_is_global=bool(created))


def _add_text(item: ImportedItem, issue: _JsonObject) -> None:
    item.add_text(_text(issue, "description"))
    for name, heading in _SECTIONS.items():
        item.add_section(heading, _text(issue, name))
    comments = []
    for comment in _list(issue, "comments"):
        if not isinstance(comment, dict):
            comment = {"text": comment}
        author = _line(comment, "author") or "Someone"
        comments.append(f"{author}: {_text(comment, 'text')}")
    item.add_section("Comments", "\n\n".join(comments))
    item.add_section("Closed", _text(issue, "close_reason"))


def _add_links(item: ImportedItem, issue: _JsonObject) -> dict[str, str]:
    """Add the links that decide when the item may start. Return the targets of the other links, by type."""
    others = defaultdict(list)
    for link in _list(issue, "dependencies"):
        if not isinstance(link, dict):
            link = {"depends_on_id": link}
        target = _line(link, "depends_on_id") or _line(link, "id")
        link_type = _line(link, "type") or _line(link, "dependency_type") or "blocks"
        if not target:
            raise BadInput("a dependency has no depends_on_id", "Give it one, or take it out.")

        kind = normalise(link_type)
        if kind in ("blocks", "waitsfor"):
            item.depends_on.append(target)
        elif kind == "parentchild" and item.parent in ("", target):
            item.parent = target
        else:
            others[link_type].append(target)
        if kind == "conditionalblocks":
            item.block_reason = f"is to run only if {target} fails"
    return {link_type: ", ".join(targets) for link_type, targets in others.items()}


def _set_state(item: ImportedItem, status: str, issue: _JsonObject) -> None:
    state = normalise(status)
    issue_type = normalise(_line(issue, "issue_type"))
    item.done = state in DONE_WORDS
    item.is_epic = issue_type in ("epic", "molecule")
    item.not_before = _line(issue, "defer_until")

    flags = [flag for flag in _BLOCKING_FLAGS if issue.get(flag)]
    if state not in OPEN_WORDS and state != "hooked":
        item.block_reason = f"has the status “{status}”"
    elif issue_type in _TYPES_THAT_ARE_NOT_WORK:
        item.block_reason = f"has the type “{issue_type}”, which is no work for an agent"
    elif flags:
        item.block_reason = f"is marked {flags[0]}"

    notes = _text(issue, "notes").strip()
    if state == "blocked" and notes.upper().startswith("QUESTION:"):
        item.question = notes.partition(":")[2].strip()


def _normalise_time(text: str) -> str:
    """Two exports may write the same moment in different zones, or with different precision."""
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        return moment.astimezone(UTC).isoformat(timespec="seconds")
    except (ValueError, OverflowError):
        return text


def _text(data: _JsonObject, name: str) -> str:
    """A field as text. A list of strings counts as lines."""
    value = data.get(name)
    if value is None:
        return ""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if isinstance(value, dict | list):
        raise BadInput(f"{name} is not text", "Write it as a string.")
    return str(value)


def _line(data: _JsonObject, name: str) -> str:
    """A field as one short line."""
    return words.one_line(document.visible_text(_text(data, name)), 500)


def _list(data: _JsonObject, name: str) -> list[Any]:
    """A field as a list. A single value counts as a list of one."""
    value = data.get(name)
    if not value:
        return []
    if isinstance(value, list):
        return value
    return [value]
