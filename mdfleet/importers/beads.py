"""Read a beads export, which has one JSON object on each line. The tool `fleet` keeps its queue in this format too."""

from __future__ import annotations

import re
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from mdfleet.errors import BadInput
from mdfleet.importers import json_values
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.importers.json_values import JsonObject, line_field, lines_field, list_field, text_field
from mdfleet.importers.source_files import read_bytes
from mdfleet.importers.statuses import DONE_WORDS, OPEN_WORDS, normalise
from mdfleet.model.document import Document

_SECTIONS = {"design": "Design", "acceptance_criteria": "Acceptance criteria", "notes": "Notes"}
_DETAILS = ("assignee", "owner", "due_at", "estimated_minutes", "external_ref", "spec_id", "metadata")
_TYPES_THAT_ARE_NOT_WORK = ("gate", "message", "event", "agent", "role", "rig", "convoy", "decision")
_BLOCKING_FLAGS = ("is_template", "pinned", "ephemeral")
# A damaged line may still name its parent, in an id such as lem-a1b.2 or in a link.
_PARENT = re.compile(r'"id": *"([^"]+)\.\d+"|"depends_on_id": *"([^"]+)", *"type": *"parent-child"')
_FORMAT_FIX = "Each line must be one JSON object, as `bd export` writes it."


def recognises(value: object) -> bool:
    """Whether a file that is one JSON value holds issues: a single one, or an array."""
    entries = value if isinstance(value, list) else [value]
    return not entries or any(isinstance(entry, dict) and entry.keys() & {"id", "_type"} for entry in entries)


def read(path: Path) -> ImportSource:
    source = ImportSource("beads", path)
    with source.recording_errors(path.name):
        data = read_bytes(path)
        if b"\0" in data[:4]:  # A redirection in PowerShell writes UTF-16.
            data = Document.decode(data).raw.encode(errors="replace")
        if not data.strip():
            return source
        try:
            value = json_values.parse(data, _FORMAT_FIX)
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
                _read_issue(source, where, json_values.parse(line, _FORMAT_FIX))
            except BadInput:
                for from_id, from_link in _PARENT.findall(line.decode(errors="replace")):
                    source.incomplete_parents.add(from_id or from_link)
                raise


def _read_issue(source: ImportSource, where: str, issue: object) -> None:
    if not isinstance(issue, dict):
        raise BadInput("not a JSON object", _FORMAT_FIX)
    status = line_field(issue, "status") or "open"
    kind = normalise(line_field(issue, "_type")) or "issue"
    if kind != "issue":
        source.add_remark(where, f"left out: a {kind}, which is no issue")
        return
    if normalise(status) == "tombstone":
        source.add_remark(where, "left out: a deleted issue")
        return

    item = _new_item(issue, where)
    _add_text(item, issue)
    item.labels = lines_field(issue, "labels")
    details = {name: str(issue[name]) for name in _DETAILS if issue.get(name) not in (None, "", "{}", {})}
    details |= _add_links(item, issue)
    if details:
        source.add_remark(where, f"kept only as text: {', '.join(details)}")
    _set_state(item, status, issue)
    item.add_details({"type": line_field(issue, "issue_type"), "status": status} | details)
    source.set_priority(item, line_field(issue, "priority"))
    source.items.append(item)


def _new_item(issue: JsonObject, where: str) -> ImportedItem:
    key, title = json_values.id_and_title(issue, "issue")
    created = line_field(issue, "created_at")
    return ImportedItem(key, title, where, identity=(key, _normalise_time(created)), identity_is_global=bool(created))


def _add_text(item: ImportedItem, issue: JsonObject) -> None:
    item.add_text(text_field(issue, "description"))
    for name, heading in _SECTIONS.items():
        item.add_section(heading, text_field(issue, name))
    comments = []
    for comment in list_field(issue, "comments"):
        if not isinstance(comment, dict):
            comment = {"text": comment}
        author = line_field(comment, "author") or "Someone"
        comments.append(f"{author}: {text_field(comment, 'text')}")
    item.add_section("Comments", "\n\n".join(comments))
    item.add_section("Closed", text_field(issue, "close_reason"))


def _add_links(item: ImportedItem, issue: JsonObject) -> dict[str, str]:
    """Add the links that decide when the item may start. Return the targets of the other links, by type."""
    others = defaultdict(list)
    for link in list_field(issue, "dependencies"):
        if not isinstance(link, dict):
            link = {"depends_on_id": link}
        target = line_field(link, "depends_on_id") or line_field(link, "id")
        link_type = line_field(link, "type") or line_field(link, "dependency_type") or "blocks"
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


def _set_state(item: ImportedItem, status: str, issue: JsonObject) -> None:
    state = normalise(status)
    issue_type = normalise(line_field(issue, "issue_type"))
    item.done = state in DONE_WORDS
    item.is_epic = issue_type in ("epic", "molecule")
    item.not_before = line_field(issue, "defer_until")

    flags = [flag for flag in _BLOCKING_FLAGS if issue.get(flag)]
    if state not in OPEN_WORDS and state != "hooked":
        item.block_reason = f"has the status “{status}”"
    elif issue_type in _TYPES_THAT_ARE_NOT_WORK:
        item.block_reason = f"has the type “{issue_type}”, which is no work for an agent"
    elif flags:
        item.block_reason = f"is marked {flags[0]}"

    notes = text_field(issue, "notes").strip()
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
