"""Read a markdown checklist, with or without sections such as Todo and Done."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.importers import plan_order
from mdfleet.importers.items import ImportedItem, ImportSource
from mdfleet.importers.source_files import portable_path, read_text
from mdfleet.importers.statuses import DONE_WORDS, ON_HOLD_STEMS, OPEN_WORDS, normalise
from mdfleet.model import markdown
from mdfleet.model.states import State

_HEADING = re.compile(r" {0,3}(?P<hashes>#{1,6})\s*+(?P<name>.*)")
_UNDERLINE = re.compile(r"(={3,}|-{3,})\s*")
# A label is a short line such as `Done:` or `**Done**`. It acts as a heading below all real ones.
_LABEL = re.compile(r"(?:\*\*)?+(?P<name>[^\s*+\-\d][^:*]{0,30})(?:\*\*:?|:(?:\*\*)?)\s*")
_LABEL_LEVEL = 7
_PHASE_LABEL_LEVEL = 8  # A line such as `**Phase 1: Setup**` orders the items, and leaves their state as it is.
# The title of a spec-kit story may be "Archive old drafts", which says nothing of its state.
_STORY_TITLE = re.compile(r"User Story \d+[^(\[]*")
_BULLET = re.compile(
    r"\s*+(?:[-*+•–]|(?P<number>\d{1,9})[.)])(?:\s++|(?=\[)|$)(?:\[(?P<box>.?)\](?![(\[]))?(?P<text>.*)"
)
_PRIORITY = re.compile(r"[(\[]P([0-4])[)\]]|^P([0-4]):", re.I)
_TAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")

_ON_HOLD_WORD = re.compile(rf"(?:{'|'.join(ON_HOLD_STEMS)})(?:s|e|es|[lr]?ed|ers?|ing|do|fix|d)?")
_ON_HOLD_HEADINGS = {"future", "notnow", "notplanned", "wishlist"}
_OPEN_HEADINGS = OPEN_WORDS | {"todos", "todolist", "tasks", "next", "now", "backlog", "notdone", "pending"}
_DONE_FIRST_WORDS = {"done", "completed", "finished", "shipped"}
_OPEN_BOXES = ("", "/")
_TICKED_BOXES = ("x", "X", "✓", "✔")


class _Heading(NamedTuple):
    level: int
    name: str
    state: State | None  # This is None if the heading names a topic and not a state.


class _IndentedItem(NamedTuple):
    indent: int
    item: ImportedItem


def read(path: Path) -> ImportSource:
    source = ImportSource("checklist", path)
    with source.recording_errors(path.name):
        _ChecklistParser(source).parse(read_text(path))
    _set_identities(source)
    return source


def _set_identities(source: ImportSource) -> None:
    """Items have no ids, so an item is known by its file, its title, and how many such titles came before it."""
    path = portable_path(source.path)
    seen: Counter[str] = Counter()
    # Finished items are counted first, so that a chore which is listed again is the new item.
    for item in sorted(source.items, key=lambda item: not item.done):
        title = " ".join(item.title.replace("~~", "").casefold().split())
        item.identity = (path, title, str(seen[title]))
        item.identity_is_global = True
        seen[title] += 1


class _ChecklistParser:
    """Reads lines from top to bottom, and tracks the headings and items that enclose the current line."""

    def __init__(self, source: ImportSource) -> None:
        self._source = source
        self._headings: list[_Heading] = []
        self._enclosing: list[_IndentedItem] = []
        self._steps: list[plan_order.Step] = []

    def parse(self, text: str) -> None:
        # A line inside code counts as blank here, so it can only be added to an item's text.
        visible = [line or "" for line in markdown.outside_code(text).lines]
        next_lines = [*visible[1:], ""]
        for index, original in enumerate(text.split("\n")):
            self._parse_line(index + 1, original, visible[index].expandtabs(4), next_lines[index])
        plan_order.add_dependencies(self._steps)
        path = portable_path(self._source.path)
        for step in self._steps:
            item = step.item
            item.text = [textwrap.dedent("\n".join(item.text))]
            details = {"section": " / ".join(step.headings)}
            if step.phase or step.number is not None:
                details["one step of the plan in"] = path
            item.add_details(details)

    def _parse_line(self, number: int, original: str, line: str, next_line: str) -> None:
        where = f"{self._source.path.name}:{number}"
        indent = len(line) - len(line.lstrip())
        bullet = _BULLET.fullmatch(line)
        is_inside_item = indent > 0 and bool(self._enclosing)
        if not bullet and not is_inside_item:
            heading = _parse_heading(line, next_line)
            if heading:
                self._enter_section(heading)
                return

        if line.strip():
            while self._enclosing and indent <= self._enclosing[-1].indent:
                self._enclosing.pop()
        if bullet and self._is_item(bullet):
            with self._source.recording_errors(where):
                item = _parse_item(str(number), where, bullet, self._deciding_heading())
                self._add_item(item, indent, bullet["number"] or "")
        elif self._enclosing:
            self._enclosing[-1].item.text.append(original)
        elif line.strip() and not _UNDERLINE.fullmatch(line):
            self._source.add_remark(where, "left out: text that belongs to no item")

    def _enter_section(self, heading: _Heading) -> None:
        self._headings = [outer for outer in self._headings if outer.level < heading.level]
        self._headings.append(heading)
        self._enclosing = []

    def _is_item(self, bullet: re.Match[str]) -> bool:
        """A bullet without a box is an item only if it is not nested, and its section names a state."""
        if bullet["box"] is not None:
            return True
        headings = [heading for heading in self._headings if heading.level != _PHASE_LABEL_LEVEL]
        if self._enclosing or not headings:
            return False
        if headings[-1].state:
            return True
        # The file's title does not count here: `# TODO` does not turn the bullets under `## Notes` into items.
        return any(heading.state for heading in headings if heading.level > 1)

    def _deciding_heading(self) -> _Heading | None:
        """The outermost heading that makes the current section done or blocked. So Todo within Someday is blocked."""
        with_state = [heading for heading in self._headings if heading.state]
        # The file's title counts only if no other heading names a state.
        below_title = [heading for heading in with_state if heading.level > 1]
        for heading in below_title or with_state:
            if heading.state is not State.TODO:
                return heading
        return None

    def _add_item(self, item: ImportedItem, indent: int, list_number: str) -> None:
        topics = tuple(heading.name for heading in self._headings if _is_topic(heading))
        self._steps.append(plan_order.Step(item, topics, list_number))
        if plan_order.is_optional(item.title, topics):
            item.block("is optional")
            item.optional = True
        if any(outer.item.optional for outer in self._enclosing):
            item.optional = False  # If the whole is done after all, it waits for its parts.
        if self._enclosing:
            parent = self._enclosing[-1].item
            item.parent = parent.key
            if parent.done and not item.block_reason:
                item.done = True
        self._source.items.append(item)
        self._enclosing.append(_IndentedItem(indent, item))


def _is_topic(heading: _Heading) -> bool:
    """A phase is a topic whatever else its heading says. The file's title and headings such as Done are not."""
    return plan_order.is_phase(heading.name) or (heading.level > 1 and not heading.state)


def _parse_heading(line: str, next_line: str) -> _Heading | None:
    heading = _HEADING.fullmatch(line)
    if heading:
        return _Heading(len(heading["hashes"]), heading["name"], _state_named_by(heading["name"]))
    label = _LABEL.fullmatch(line)
    if label and _state_named_by(label["name"]):
        return _Heading(_LABEL_LEVEL, label["name"], _state_named_by(label["name"]))
    if plan_order.is_phase(line) and (label or line.startswith("**") or line.rstrip().endswith(":")):
        return _Heading(_PHASE_LABEL_LEVEL, line.replace("**", "").strip(": "), None)
    if label:
        return None
    if line.strip() and _UNDERLINE.fullmatch(next_line):
        level = 1 if next_line.startswith("=") else 2
        return _Heading(level, line, _state_named_by(line))
    return None


def _state_named_by(heading: str) -> State | None:
    heading = _STORY_TITLE.sub("story ", heading)
    whole = re.sub(r"\d", "", normalise(heading))
    parts = [normalise(part) for part in re.split(r"[\s/]+", heading)]
    parts = [part for part in parts if part and part != "blocking"]  # What blocks other work is not blocked itself.
    if whole in _ON_HOLD_HEADINGS or any(_ON_HOLD_WORD.fullmatch(part) for part in parts):
        return State.BLOCKED
    if whole in _OPEN_HEADINGS:
        return State.TODO
    # "Done this week" and "Recently shipped" are finished work. "Complete the checkout" and "Closed beta" are topics.
    first_words = parts[:2] if whole.startswith("recently") else parts[:1]
    if whole in DONE_WORDS or _DONE_FIRST_WORDS.intersection(first_words):
        return State.DONE
    return None


def _parse_item(key: str, where: str, bullet: re.Match[str], heading: _Heading | None) -> ImportedItem:
    """`heading` is the heading that makes the item's section done or blocked, if there is one."""
    text = bullet["text"].strip()
    title = " ".join(_PRIORITY.sub("", text).split())
    if not words.one_line(title):
        raise BadInput("the item has no text", "Give it a title, or take it out.")
    item = ImportedItem(key, title, where, labels=_TAG.findall(title))
    if len(title) > 500:  # The task's title will be shortened, so its text keeps the whole line.
        item.text.append(text)
    priority = _PRIORITY.search(text)
    if priority:
        item.priority = int(priority[1] or priority[2])

    box = (bullet["box"] or "").strip()
    item.done = box in _TICKED_BOXES
    if title.startswith("~~"):
        item.block("is struck out")
        item.optional = True
    if box not in _OPEN_BOXES + _TICKED_BOXES:
        item.block(f"is marked [{box}]")
    if heading and heading.state is State.DONE:
        item.done = True
    elif heading:
        item.block(f"is under “{words.one_line(heading.name, 60)}”")
        item.optional = not plan_order.is_phase(heading.name)
    return item
