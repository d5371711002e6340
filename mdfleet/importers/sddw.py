"""Read an sddw feature: a folder with requirements, a design and numbered tasks."""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet.errors import BadInput
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.importers.source_files import list_markdown, read_text
from mdfleet.importers.statuses import normalise
from mdfleet.model import document, globs, markdown
from mdfleet.system import files

TASKS_FOLDER = "design/tasks"
_REPORTS_FOLDER = "implement/tasks"
_DOCUMENT_HEADINGS = {"requirements.md": "The feature's requirements", "design/design.md": "The feature's design"}
_MAX_QUOTED = 200_000
_NO_NUMBER = -1

_HEADING = re.compile(r"#{1,2}\s(.*)")
_DEPENDS_ON = re.compile(r"[\s*_+-]*+depends[ -]on[*_ ]*+:(.*)", re.I)
_TASK_REFERENCE = re.compile(r"(?:\btask[- ]?|(?:^|,|\band\b)[\s*#]*+)0*([0-9]{1,9})\b", re.I)
# This matches a list item or table row with a path, either in backticks or bare.
_FILE_ENTRY = re.compile(r"\s*+(?:[-*+|]|\d+\.)\s(?:[^`]*+`(?P<quoted>[^`]+)`|\s*+(?P<bare>[^\s|]*[./][^\s|]*\w))")


def recognises(folder: Path) -> bool:
    return (folder / TASKS_FOLDER).is_dir() or (folder.parent.name == ".sddw" and folder.is_dir())


def read(folder: Path) -> ImportSource:
    source = ImportSource("sddw", folder)
    documents = _read_documents(source)
    reports = {
        _task_number(name): name for name in files.list_folder(folder / _REPORTS_FOLDER) if name.endswith(".done.md")
    }

    for name in sorted(list_markdown(folder / TASKS_FOLDER), key=lambda name: (_task_number(name), name)):
        where = f"{TASKS_FOLDER}/{name}"
        number = _task_number(name)
        with source.recording_errors(where):
            item = _read_task(source, where, number)
            source.items.append(item)
            # Each task carries the documents, because a worktree has the feature's folder only if it is committed.
            for heading, text in documents.items():
                item.add_section(heading, text)
            if number in reports:
                item.done = True
                report = f"{_REPORTS_FOLDER}/{reports[number]}"
                with source.recording_errors(report):
                    item.add_section("Completion report", markdown.quote(read_text(folder / report), _MAX_QUOTED))

    if not source.items and not source.errors:
        source.add_remark(TASKS_FOLDER, "left out: the feature has no tasks yet")
    return source


def _read_documents(source: ImportSource) -> dict[str, str]:
    """The feature's requirements and design as quotations, by heading."""
    documents = {}
    for name, heading in _DOCUMENT_HEADINGS.items():
        if (source.path / name).exists():
            with source.recording_errors(name):
                documents[heading] = markdown.quote(read_text(source.path / name), _MAX_QUOTED)
    return documents


def _task_number(file_name: str) -> int:
    match = re.match(r"task-([0-9]+)", file_name, re.I)
    if match is None:
        return _NO_NUMBER
    return int(match[1])


def _read_task(source: ImportSource, where: str, number: int) -> ImportedItem:
    if number == _NO_NUMBER:
        raise BadInput("its name has no task number", "Name it like task-1-slug.md.")
    text = read_text(source.path / where)
    feature = source.path.name
    item = ImportedItem(f"task-{number}", _read_title(text, number), where, (feature, str(number)), labels=[feature])
    item.add_text(re.sub(r"\A\s*# .*", "", text))

    section = ""
    for line in filter(None, markdown.outside_code(text).lines):
        heading = _HEADING.match(line)
        depends_on = _DEPENDS_ON.match(line)
        if heading:
            section = normalise(heading[1])
        elif depends_on:
            _add_dependencies(item, depends_on[1])
        elif section.startswith("files"):
            _add_path(source, item, line)
    return item


def _read_title(text: str, number: int) -> str:
    heading = markdown.first_heading(text)
    if not re.match(r"task\s*\d", heading, re.I) and not text.lstrip().startswith("# "):
        raise BadInput("it has no title", f"Start it with `# Task {number}: title`.")
    return re.sub(r"^task\s*\d+\s*[:.–—-]\s*", "", heading, flags=re.I)


def _add_dependencies(item: ImportedItem, text: str) -> None:
    text = re.sub(r"\([^()]*\)", "", text)  # A number in parentheses is part of a comment.
    item.depends_on += [f"task-{number}" for number in _TASK_REFERENCE.findall(text)]
    if not item.depends_on and normalise(text) not in ("", "none", "na", "nothing"):
        item.block_reason = f"depends on “{text.strip('* ')}”, which names no task"


def _add_path(source: ImportSource, item: ImportedItem, line: str) -> None:
    entry = _FILE_ENTRY.match(line)
    if entry is None:
        return
    path = entry["quoted"] or entry["bare"]
    try:
        item.paths.append(globs.clean(document.visible_text(path)))
    except BadInput:
        source.add_remark(item.where, f"{path} is no path in the repository, so it is not owned")
