"""A markdown checklist, with or without todo and done sections."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.importers.items import DONE_WORDS, HELD_WORDS, OPEN_WORDS, ImportedItem, ImportSource, gist, read_text
from mdfleet.model import markdown

_HEADING = re.compile(r" {0,3}(#{1,6})\s*+(.*)|(?:\*\*)?+([^\s*+\-\d][^:*]{0,30})(?:\*\*:?|:(?:\*\*)?)\s*")
_BULLET = re.compile(r"(\s*+)(?:[-*+•–]|\d{1,9}[.)])(?:\s++|(?=\[)|$)(?:\[(.?)\](?![(\[]))?(.*)")
_UNDERLINE = re.compile(r"(={3,}|-{3,})\s*")
_PRIORITY = re.compile(r"[(\[]P([0-4])[)\]]|^P([0-4]):", re.I)
_TAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")
_HELD = re.compile(rf"(?:{'|'.join(HELD_WORDS)})(?:s|e|es|[lr]?ed|ers?|ing|do|fix|d)?")
_OPEN, _DONE = "open", "done"  # any other meaning of a section is why its items are held


class _Section(NamedTuple):
    level: int
    name: str
    meaning: str


def read(path: Path, place: str) -> ImportSource:
    """`place` tells this list from others, since its items have no ids and two lists may share a title."""
    source = ImportSource("checklist", path)
    with source.reading(path.name):
        _read_lines(source, read_text(path))
    seen: Counter[str] = Counter()
    # Finished ones first: a chore that is listed again is the new one.
    for item in sorted(source.items, key=lambda item: not item.done):
        name = " ".join(item.title.replace("~~", "").casefold().split())
        item.identity, item.unique = (place, name, str(seen[name])), True
        seen[name] += 1
    return source


def _read_lines(source: ImportSource, text: str) -> None:
    lines, visible = text.split("\n"), markdown.outside_code(text)[0]
    sections: list[_Section] = []  # those that this line is in
    topic: dict[str, str] = {}
    above: list[tuple[int, ImportedItem]] = []  # the indent of each item that this line may belong to
    for number, (line, seen, following) in enumerate(zip(lines, visible, [*visible[1:], None], strict=True), 1):
        where, shown = f"{source.path.name}:{number}", (seen or "").expandtabs(4)
        indent = len(shown) - len(shown.lstrip())
        bullet = _BULLET.fullmatch(shown)
        if not bullet and not (above and indent) and (heading := _heading(shown, following or "")):
            sections = [*(section for section in sections if section.level < heading.level), heading]
            above = []
            continue
        while above and shown.strip() and indent <= above[-1][0]:
            above.pop()
        # Without a box, a bullet is an item only directly under a heading that says what state it is in.
        if bullet and (bullet[2] is not None or (not above and sections and _lists_work(sections))):
            with source.reading(where):
                item = _item(str(number), where, bullet, _state(sections))
                if topics := [section.name for section in sections if section.level > 1 and not section.meaning]:
                    topic[item.key] = " / ".join(topics)
                if above:
                    item.parent, item.done = above[-1][1].key, item.done or (above[-1][1].done and not item.held)
                source.items.append(item)
                above.append((indent, item))
        elif above:
            above[-1][1].text.append(line)
        elif shown.strip() and not _UNDERLINE.fullmatch(shown):
            source.remark(where, "left out: text that belongs to no item")
    for item in source.items:
        item.text = [textwrap.dedent("\n".join(item.text))]
        item.add_details({"section": topic.get(item.key, "")})


def _state(sections: list[_Section]) -> str:
    """A Todo within Someday is still for some day. The file's title counts only where no section says more."""
    meanings = [section.meaning for section in sections if section.meaning and section.level > 1]
    meanings = meanings or [section.meaning for section in sections if section.meaning]
    return next((meaning for meaning in meanings if meaning != _OPEN), _OPEN)


def _lists_work(sections: list[_Section]) -> bool:
    """`# TODO` as the file's title does not make work of the bullets under `## Notes`."""
    return bool(sections[-1].meaning) or any(section.meaning for section in sections if section.level > 1)


def _heading(line: str, following: str) -> _Section | None:
    if found := _HEADING.fullmatch(line):
        if found[1]:
            return _Section(len(found[1]), found[2], _meaning(found[2]))
        return _Section(7, found[3], meaning) if (meaning := _meaning(found[3])) else None
    if line.strip() and _UNDERLINE.fullmatch(following):
        return _Section(1 if following.startswith("=") else 2, line, _meaning(line))
    return None


def _meaning(heading: str) -> str:
    parts = [gist(part) for part in re.split(r"[\s/]+", heading)]
    whole, parts = re.sub(r"\d", "", gist(heading)), list(filter(None, parts))
    if any(map(_HELD.fullmatch, parts)) or whole in ("future", "notnow", "notplanned", "wishlist"):
        return f"is under “{words.one_line(heading, 60)}”"
    if whole in (*OPEN_WORDS, "todos", "todolist", "tasks", "next", "now", "backlog", "notdone", "pending"):
        return _OPEN
    # "Done this week" is finished work. "Complete the checkout" and "Closed beta" are topics.
    first = parts[:2] if whole.startswith("recently") else parts[:1]
    return _DONE if whole in DONE_WORDS or {"done", "completed", "finished", "shipped"}.intersection(first) else ""


def _item(key: str, where: str, bullet: re.Match[str], meaning: str) -> ImportedItem:
    box, typed = (bullet[2] or "").strip(), bullet[3].strip()
    priority = _PRIORITY.search(typed)
    title = " ".join(_PRIORITY.sub("", typed).split())
    if not words.one_line(title):
        raise BadInput("the item has no text", "Give it a title, or take it out.")
    item = ImportedItem(key, title, where, labels=_TAG.findall(title), text=[typed] if len(title) > 500 else [])
    item.priority = int(priority[1] or priority[2]) if priority else None
    item.done = meaning == _DONE or box in ("x", "X", "✓", "✔")
    if title.startswith("~~"):
        item.held = "is struck out"
    elif box not in ("", "/", "x", "X", "✓", "✔"):
        item.held = f"is marked [{box}]"
    elif meaning not in (_OPEN, _DONE):
        item.held = meaning
    return item
