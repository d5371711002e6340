"""A Backlog.md folder: a markdown file for each task, with its status in the frontmatter."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.importers.items import (
    DONE_WORDS,
    HELD_WORDS,
    OPEN_WORDS,
    ImportedItem,
    ImportSource,
    gist,
    pages,
    read_text,
)
from mdfleet.model import frontmatter, values
from mdfleet.model.values import Raw
from mdfleet.system import files

FOLDERS = ("tasks", "completed", "drafts", "archive/tasks", "archive/drafts")
_MAPPED = ("id", "title", "status", "priority", "labels", "dependencies", "parenttaskid", "parent")
_BOOKKEEPING = ("createddate", "updateddate", "ordinal", "subtasks")
_SCHEMA = frontmatter.Schema(dict.fromkeys([*_MAPPED, "projectname", "statuses", "defaultstatus"], Raw.text))
_MARKER = re.compile(r"^[ \t]*<!-- [A-Z_:]+:(?:BEGIN|END) -->[ \t]*$\n?", re.M)
_FILE_NAME = re.compile(r"[^\W\d][\w-]*-\d[\d.]*(?: - .*)?\.md", re.I)
_NOTHING = Raw("", [])


def recognises(folder: Path) -> bool:
    configured = (folder / "config.yml").is_file() and any((folder / name).is_dir() for name in FOLDERS)
    return configured or any(_FILE_NAME.fullmatch(name) for sub in FOLDERS for name in files.names_in(folder / sub))


def read(folder: Path) -> ImportSource:
    source = ImportSource("backlog", folder)
    project, statuses = "", dict[str, bool]()
    if (folder / "config.yml").exists():
        with source.reading("config.yml"):
            project, statuses = _config(read_text(folder / "config.yml"))
    archived: Counter[tuple[str, ...]] = Counter()
    for sub in FOLDERS:
        for name in sorted(pages(folder / sub), key=_natural):
            item = None
            with source.reading(where := f"{sub}/{name}"):
                item = _read_task(source, where, project, statuses)
            if item and sub.startswith("archive/"):
                archived[item.identity] += 1
            elif item:
                source.items.append(item)
            elif sub == "tasks":  # TASK-2.1 is a child of TASK-2
                source.incomplete.add(_key(Path(name).stem.partition(" - ")[0]).rpartition(".")[0])
    # An archived task's id is used again, perhaps on the same day.
    for item in source.items:
        item.identity += (str(archived[item.identity]),)
    return source


def _config(text: str) -> tuple[str, dict[str, bool]]:
    """The project's name, and whether each of its own statuses means done: its board goes from first to last."""
    keys = _split(f"---\n{text.strip().removeprefix('---')}\n---\n")[0]
    columns = [gist(status) for status in keys.get("statuses", _NOTHING).items()]
    meanings = {gist(keys.get("defaultstatus", _NOTHING).word()) or next(iter(columns), ""): False}
    if len(columns) > 1 and not DONE_WORDS.intersection(columns):
        meanings[columns[-1]] = True
    known = {status: done for status, done in meanings.items() if not any(word in status for word in HELD_WORDS)}
    return keys.get("projectname", _NOTHING).text(), known


def _read_task(source: ImportSource, where: str, project: str, statuses: dict[str, bool]) -> ImportedItem:
    keys, body = _split(read_text(source.path / where))

    def word(name: str) -> str:
        return words.one_line(keys.get(name, _NOTHING).word(), 200)

    stem, _, slug = Path(where).stem.partition(" - ")
    key = _key(word("id") or stem)
    title = keys.get("title", _NOTHING).text() or slug.replace("-", " ") or key
    item = ImportedItem(key, title, where, (project, key, re.sub(r"\D", "", word("createddate"))))
    if where.startswith("archive/"):
        source.remark(where, "left out: it is archived")
        return item
    prefix = key.rpartition("-")[0]
    item.needs = [_key(need, prefix) for need in keys.get("dependencies", _NOTHING).items()]
    item.parent = _key(word("parenttaskid") or word("parent"), prefix)
    item.labels = keys.get("labels", _NOTHING).tags()
    status = word("status")
    meanings = statuses | dict.fromkeys([*OPEN_WORDS, ""], False) | dict.fromkeys(DONE_WORDS, True)
    item.done = where.startswith("completed/") or meanings.get(gist(status), False)
    if where.startswith("drafts/"):
        item.held = "is a draft"
    elif gist(status) not in meanings or (status and not gist(status)):
        item.held = f"has the status “{status}”"
    item.add("", _MARKER.sub("", body))
    details = {name: _shown(raw) for name, raw in keys.items() if name not in (*_MAPPED, *_BOOKKEEPING)}
    if details:
        source.remark(where, f"kept only as text: {', '.join(details)}")
    item.add_details({"status": status} | details)
    source.set_priority(item, word("priority"))
    return item


def _split(text: str) -> tuple[dict[str, Raw], str]:
    lines = text.split("\n")
    found = frontmatter.locate(lines, _SCHEMA)
    if found is None or not found.entries:
        raise BadInput("it has no frontmatter", "Give it `id`, `title` and `status` between two --- lines.")
    keys: dict[str, Raw] = {}
    for entry in found.entries:
        if gist(entry.key) in keys:
            raise BadInput(f"{entry.key} is given twice", "Keep one of them.").at(entry.start + 1)
        if not entry.value.empty:
            keys[gist(entry.key)] = entry.value
    return keys, "\n".join(lines[found.close + 1 :])


def _shown(raw: Raw) -> str:
    try:
        return ", ".join(raw.items())
    except BadInput:
        return raw.text()


def _key(typed: str, prefix: str = "TASK") -> str:
    """`task-007`, `TASK-7` and `7` are one id."""
    key = re.sub(r"(?<!\d)0+(?=\d)", "", values.plain(typed).upper())
    return f"{prefix}-{key}" if re.fullmatch(r"[\d.]+", key) else key


def _natural(name: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"[0-9]+", name.partition(" - ")[0])], name
