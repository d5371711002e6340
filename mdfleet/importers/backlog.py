"""Read a Backlog.md folder, which has a markdown file for each task, with the status in its frontmatter."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.importers.source_files import list_markdown, read_text
from mdfleet.importers.statuses import DONE_WORDS, ON_HOLD_STEMS, OPEN_WORDS, normalise
from mdfleet.model import document, frontmatter
from mdfleet.model.raw_value import RawValue
from mdfleet.system import files

FOLDERS = ("tasks", "completed", "drafts", "archive/tasks", "archive/drafts")
_CONFIG = "config.yml"
_MAPPED_KEYS = ("id", "title", "status", "priority", "labels", "dependencies", "parenttaskid", "parent")
_IGNORED_KEYS = ("createddate", "updateddate", "ordinal", "subtasks")
_CONFIG_KEYS = ("projectname", "statuses", "defaultstatus")
_SCHEMA = frontmatter.Schema(dict.fromkeys([*_MAPPED_KEYS, *_CONFIG_KEYS], RawValue.text))
_SECTION_MARKER = re.compile(r"^[ \t]*<!-- [A-Z_:]+:(?:BEGIN|END) -->[ \t]*$\n?", re.M)
_TASK_FILE_NAME = re.compile(r"[^\W\d][\w-]*-\d[\d.]*(?: - .*)?\.md", re.I)
_EMPTY = RawValue("", [])
_STANDARD_STATUSES = dict.fromkeys(OPEN_WORDS, False) | dict.fromkeys(DONE_WORDS, True)


class _BacklogConfig(NamedTuple):
    project: str
    statuses: dict[str, bool]  # Whether each status means done or open. A task with any other status is blocked.


def recognises(folder: Path) -> bool:
    if (folder / _CONFIG).is_file() and any((folder / name).is_dir() for name in FOLDERS):
        return True
    return any(_has_task_files(folder / name) for name in FOLDERS)


def read(folder: Path) -> ImportSource:
    source = ImportSource("backlog", folder)
    config = _BacklogConfig("", _STANDARD_STATUSES)
    if (folder / _CONFIG).exists():
        with source.recording_errors(_CONFIG):
            config = _parse_config(read_text(folder / _CONFIG))

    archived: Counter[tuple[str, ...]] = Counter()
    for where in _task_files(folder):
        item = None
        with source.recording_errors(where):
            item = _read_task(source, where, config)
        if item is None:
            _mark_parent_incomplete(source, where)
        elif where.startswith("archive/"):
            archived[item.identity] += 1
        else:
            source.items.append(item)
    # Backlog.md reuses an archived task's id, perhaps on the same day. The count tells the new task from the old.
    for item in source.items:
        item.identity += (str(archived[item.identity]),)
    return source


def _has_task_files(folder: Path) -> bool:
    return any(_TASK_FILE_NAME.fullmatch(name) for name in files.list_folder(folder))


def _task_files(folder: Path) -> Iterator[str]:
    for subfolder in FOLDERS:
        for name in sorted(list_markdown(folder / subfolder), key=_numeric_order):
            yield f"{subfolder}/{name}"


def _numeric_order(file_name: str) -> tuple[list[int], str]:
    task_id = file_name.partition(" - ")[0]
    return [int(number) for number in re.findall(r"[0-9]+", task_id)], file_name


def _mark_parent_incomplete(source: ImportSource, unreadable_file: str) -> None:
    """A file's name shows its parent: TASK-2.1 is a child of TASK-2."""
    if unreadable_file.startswith("tasks/"):
        key = _canonical_id(Path(unreadable_file).stem.partition(" - ")[0])
        source.incomplete_parents.add(key.rpartition(".")[0])


def _parse_config(text: str) -> _BacklogConfig:
    keys, _ = _parse_frontmatter(f"---\n{text.strip().removeprefix('---')}\n---\n")
    # The statuses are the columns of a board, so work starts in the first and ends in the last.
    columns = [normalise(status) for status in keys.get("statuses", _EMPTY).items()]
    default = normalise(keys.get("defaultstatus", _EMPTY).word())
    if columns and not default:
        default = columns[0]
    statuses = {default: False}
    if len(columns) > 1 and DONE_WORDS.isdisjoint(columns):
        statuses[columns[-1]] = True
    custom = {status: is_done for status, is_done in statuses.items() if status and not _is_on_hold(status)}
    return _BacklogConfig(keys.get("projectname", _EMPTY).text(), custom | _STANDARD_STATUSES)


def _is_on_hold(status: str) -> bool:
    return any(stem in status for stem in ON_HOLD_STEMS)


def _read_task(source: ImportSource, where: str, config: _BacklogConfig) -> ImportedItem:
    keys, body = _parse_frontmatter(read_text(source.path / where))

    def word(name: str) -> str:
        return words.one_line(keys.get(name, _EMPTY).word(), 200)

    id_in_name, _, slug = Path(where).stem.partition(" - ")
    key = _canonical_id(word("id") or id_in_name)
    if not key:
        raise BadInput("it has no id", "Give it one, such as `id: TASK-1`.")
    title = keys.get("title", _EMPTY).text() or slug.replace("-", " ") or key
    created = re.sub(r"\D", "", word("createddate"))
    item = ImportedItem(key, title, where, identity=(config.project, key, created))
    if where.startswith("archive/"):
        source.add_remark(where, "left out: it is archived")
        return item

    prefix = key.rpartition("-")[0]
    item.depends_on = [_canonical_id(name, prefix) for name in keys.get("dependencies", _EMPTY).items()]
    item.parent = _canonical_id(word("parenttaskid") or word("parent"), prefix)
    item.labels = keys.get("labels", _EMPTY).tags()

    status = word("status")
    means_done = config.statuses.get(normalise(status or "todo"))
    item.done = where.startswith("completed/") or bool(means_done)
    if where.startswith("drafts/"):
        item.block("is a draft")
    elif means_done is None:
        item.block(f"has the status “{status}”")

    item.add_text(_SECTION_MARKER.sub("", body))
    details = {name: _as_text(value) for name, value in keys.items() if name not in _MAPPED_KEYS + _IGNORED_KEYS}
    if details:
        source.add_remark(where, f"kept only as text: {', '.join(details)}")
    item.add_details({"status": status} | details)
    source.set_priority(item, word("priority"))
    return item


def _parse_frontmatter(text: str) -> tuple[dict[str, RawValue], str]:
    """Return the values that are not empty, by normalised key, and the text after the frontmatter."""
    entries, body = frontmatter.split_entries(text, _SCHEMA)
    if not entries:
        raise BadInput("it has no frontmatter", "Give it `id`, `title` and `status` between two --- lines.")
    keys: dict[str, RawValue] = {}
    for entry in entries:
        name = normalise(entry.key)
        if name in keys:
            raise BadInput(f"{entry.key} is given twice", "Keep one of them.").at(entry.start + 1)
        if not entry.value.empty:
            keys[name] = entry.value
    return keys, body


def _as_text(value: RawValue) -> str:
    try:
        return ", ".join(value.items())
    except BadInput:
        return value.text()


def _canonical_id(text: str, prefix: str = "TASK") -> str:
    """`task-007`, `TASK-7` and `7` all become `TASK-7`."""
    key = re.sub(r"(?<!\d)0+(?=\d)", "", document.visible_text(text).upper())
    if re.fullmatch(r"[\d.]+", key):
        return f"{prefix}-{key}"
    return key
