"""An sddw feature: requirements, a design, and numbered tasks."""

from __future__ import annotations

import re
from pathlib import Path

from mdfleet.errors import BadInput
from mdfleet.importers.items import ImportedItem, ImportSource, gist, pages, read_text
from mdfleet.model import globs, markdown, values
from mdfleet.system import files

_PAPERS = {"requirements.md": "The feature's requirements", "design/design.md": "The feature's design"}
_DEPENDS = re.compile(r"[\s*_+-]*+depends[ -]on[*_ ]*+:(.*)", re.I)
_NUMBER = re.compile(r"(?:\btask[- ]?|(?:^|,|\band\b)[\s*#]*+)0*([0-9]{1,9})\b", re.I)
_FILE = re.compile(r"\s*+(?:[-*+|]|\d+\.)\s(?:[^`]*+`([^`]+)`|\s*+([^\s|]*[./][^\s|]*\w))")


def recognises(folder: Path) -> bool:
    return (folder / "design/tasks").is_dir() or (folder.parent.name == ".sddw" and folder.is_dir())


def read(folder: Path) -> ImportSource:
    source = ImportSource("sddw", folder)
    papers = {}
    for name, heading in _PAPERS.items():
        if (folder / name).exists():
            with source.reading(name):
                papers[heading] = markdown.quote(read_text(folder / name), 200_000)
    reports = {_number(name): name for name in files.names_in(folder / "implement/tasks") if name.endswith(".done.md")}
    for name in sorted(pages(folder / "design/tasks"), key=lambda n: (_number(n), n)):
        with source.reading(where := f"design/tasks/{name}"):
            if (number := _number(name)) < 0:
                raise BadInput("its name has no task number", "Name it like task-1-slug.md.")
            item = _read_task(source, where, number)
            source.items.append(item)
            # An agent's worktree lacks the feature's folder unless that is committed.
            for heading, text in papers.items():
                item.add(heading, text)
            if number in reports:
                item.done = True
                with source.reading(report := f"implement/tasks/{reports[number]}"):
                    item.add("Completion report", markdown.quote(read_text(folder / report), 200_000))
    if not source.items and not source.errors:
        source.remark("design/tasks", "left out: the feature has no tasks yet")
    return source


def _number(name: str) -> int:
    found = re.match(r"task-([0-9]+)", name, re.I)
    return int(found[1]) if found else -1


def _read_task(source: ImportSource, where: str, number: int) -> ImportedItem:
    text, feature = read_text(source.path / where), source.path.name
    heading = markdown.first_heading(text)
    if not re.match(r"task\s*\d", heading, re.I) and not text.lstrip().startswith("# "):
        raise BadInput("it has no title", f"Start it with `# Task {number}: title`.")
    title = re.sub(r"^task\s*\d+\s*[:.–—-]\s*", "", heading, flags=re.I)
    item = ImportedItem(f"task-{number}", title, where, (feature, str(number)), labels=[feature])
    item.add("", re.sub(r"\A\s*# .*", "", text))
    section = ""
    for line in filter(None, markdown.outside_code(text)[0]):
        if found := re.match(r"#{1,2}\s(.*)", line):
            section = gist(found[1])
        elif found := _DEPENDS.match(line):
            typed = re.sub(r"\([^()]*\)", "", found[1])
            item.needs += [f"task-{need}" for need in _NUMBER.findall(typed)]
            if not item.needs and gist(typed) not in ("", "none", "na", "nothing"):
                item.held = f"depends on “{typed.strip('* ')}”, which names no task"
        elif section.startswith("files") and (found := _FILE.match(line)):
            try:
                item.paths.append(globs.clean(values.plain(found[1] or found[2])))
            except BadInput:
                source.remark(where, f"{found[1] or found[2]} is no path in the repository, so it is not owned")
    return item
