"""Detect the format of a file or folder, and read it with the matching reader."""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet.errors import BadInput, MdfleetError
from mdfleet.importers import backlog, beads, checklist, json_values, ralph, sddw, task_master
from mdfleet.importers.items import ImportSource, Remark
from mdfleet.importers.source_files import read_bytes, read_text
from mdfleet.system import files

_BEADS_EXPORTS = (".beads/issues.jsonl", ".beads/beads.jsonl", "issues.jsonl", "beads.jsonl")
_CHECKLISTS = ("todo.md", "tasks.md")
_LINE_OF_AN_EXPORT = re.compile(r'^\{ *"', re.MULTILINE)
_BEADS_FIELD = re.compile(r'"(id|_type|issue_type)"\s*:')
# Neither beads nor Task Master marks finished work in this way, so their readers would start it again.
_FOREIGN_DONE_FLAGS = {"passes", "completed", "done"}
_JSON_PLANS = (".taskmaster/tasks/tasks.json", "prd.json", "scripts/ralph/prd.json")
_UNKNOWN_JSON = "this JSON is in no format that mdfleet knows"
_FIX = (
    "Name a beads export, a Backlog.md folder, an sddw feature, Task Master's tasks.json, ralph's prd.json, "
    "a markdown checklist, or a project that has one."
)


def read(path: Path) -> list[ImportSource]:
    """Read every source at `path`. A project's root may hold several."""
    if not path.exists():
        raise MdfleetError(f"there is no {path}", _FIX)
    try:
        if path.is_dir():
            sources = _read_folder(path.resolve())
        else:
            sources = [_read_file(path.resolve())]
    except BadInput as error:
        raise MdfleetError(f"{path}: {error.cause}", error.fix) from None
    if all(_is_empty(source) for source in sources):
        raise MdfleetError(f"found no tasks in {path}", _FIX)
    return sources


def _is_empty(source: ImportSource) -> bool:
    if source.items or source.errors:
        return False
    # Any markdown file gives remarks when it is read as a checklist, so remarks alone do not make it a checklist.
    return source.format == "checklist" or not source.unmapped


def _read_file(path: Path) -> ImportSource:
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or _looks_like_json(read_text(path)):
        return _read_json(path)
    # The acceptance criteria in a single Backlog.md or sddw task would be mistaken for a checklist.
    for folder in path.parents[:3]:
        if _is_task_file_of(folder, path):
            raise BadInput("this is one file of a larger whole", f"Import its folder: mdfleet import {folder}")
    return checklist.read(path)


def _read_json(path: Path) -> ImportSource:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return _read_json_lines(path)
    try:
        value = json_values.parse(read_bytes(path), "Correct it, and import again.")
    except BadInput:
        if _LINE_OF_AN_EXPORT.search(read_text(path)):
            return _read_json_lines(path)
        raise
    if isinstance(value, dict) and ralph.recognises(value):
        return ralph.read(path, value)
    if _has_foreign_done_flags(value):
        raise BadInput(_UNKNOWN_JSON, _FIX)
    if isinstance(value, dict) and task_master.recognises(value):
        return task_master.read(path, value)
    if beads.recognises(value):
        return beads.read(path)
    raise BadInput(_UNKNOWN_JSON, _FIX)


def _read_json_lines(path: Path) -> ImportSource:
    source = beads.read(path)
    if source.errors and not source.items and not _BEADS_FIELD.search(read_text(path)):
        raise BadInput(_UNKNOWN_JSON, _FIX)
    return source


def _has_foreign_done_flags(value: object) -> bool:
    entries = value.get("tasks") if isinstance(value, dict) else value
    if not isinstance(entries, list):
        return False
    return any(isinstance(entry, dict) and entry.keys() & _FOREIGN_DONE_FLAGS for entry in entries)


def _read_json_among_others(path: Path) -> ImportSource:
    """A file that cannot be read is reported, and does not stop the import of the project's other sources."""
    try:
        return _read_json(path)
    except BadInput as error:
        return ImportSource("unknown", path, errors=[Remark(path.name, str(error))])


def _looks_like_json(text: str) -> bool:
    return text.lstrip().removeprefix("[").lstrip().startswith("{")


def _is_task_file_of(folder: Path, path: Path) -> bool:
    subfolder = path.parent.relative_to(folder).as_posix()
    if subfolder == sddw.TASKS_FOLDER:
        return True
    return subfolder in backlog.FOLDERS and backlog.recognises(folder)


def _read_folder(folder: Path) -> list[ImportSource]:
    if sddw.recognises(folder):
        return [sddw.read(folder)]
    if folder.name in backlog.FOLDERS and backlog.recognises(folder.parent):
        raise BadInput("this is one part of a Backlog.md folder", f"Import it all: mdfleet import {folder.parent}")

    sources = []
    for name in _BEADS_EXPORTS:
        if (folder / name).is_file():
            sources.append(beads.read(folder / name))
            break
    for candidate in (folder, folder / "backlog", folder / ".backlog"):
        if backlog.recognises(candidate):
            sources.append(backlog.read(candidate))
    features = folder if folder.name == ".sddw" else folder / ".sddw"
    for feature in sorted(features.glob("*")):
        if sddw.recognises(feature):
            sources.append(sddw.read(feature))
    for name in _JSON_PLANS:
        if (folder / name).is_file():
            sources.append(_read_json_among_others(folder / name))
    for name in sorted(files.list_folder(folder)):
        if name.lower() in _CHECKLISTS:
            sources.append(checklist.read(folder / name))
    return sources
