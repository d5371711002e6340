"""Parses the list of tasks in `tasks.md` or `verification.md`, in the loose markdown that agents and users write."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from mdfleet.errors import BadInput
from mdfleet.model import frontmatter, syntax, task
from mdfleet.model.raw_value import RawValue
from mdfleet.workflows.spec.outline import Heading, InvalidDocument, Outline
from mdfleet.workflows.spec.planned_task import PlannedTask, TaskListRules, list_problems, task_problems

# A task's heading reads `Task api: Its title`, `T1. Its title` or the like.
_ID = r"[^\W_][\w.-]{0,39}?"
_TITLE = re.compile(rf"(?P<word>task\s+)?[`\[]?(?P<id>{_ID})[`\]]?(?:\s*:|\.\s|\s+[-–—]\s|$)\s*(?P<title>.*)", re.I)
# A key's line reads `- paths: a, b`, `**Paths:** a, b` or the like.
_KEY = re.compile(r" ?(?:[-*+] +)?(\*\*|__|`|)(?P<name>[A-Za-z][\w -]{0,30}?)(?:\1:|:\1)(?P<value>.*)")
_CODE_SPAN = re.compile(r"(`+)(?P<code>(?:(?!\1).)+)\1\.?")
_REQUIREMENT_TITLE = re.compile(r"\[?R-?\d")


def _backticks_as_quotes(raw: RawValue) -> RawValue:
    return RawValue(raw.first.replace("`", '"'), [line.replace("`", '"') for line in raw.rest])


def _read_ids(raw: RawValue) -> tuple[str, ...]:
    ids = [item.lower().removeprefix("task ") for item in _backticks_as_quotes(raw).items()]
    return tuple(dict.fromkeys(ids))


def _read_section_names(raw: RawValue) -> tuple[str, ...]:
    names = " ".join(_backticks_as_quotes(raw).items()).split()
    return tuple(name.upper().replace("-", "") for name in names)


def _read_lane(raw: RawValue) -> str | None:
    raw = _backticks_as_quotes(raw)
    if not raw.items():
        return None
    return raw.word()


def _read_paths(raw: RawValue) -> tuple[str, ...]:
    return task.read_globs(_backticks_as_quotes(raw))


def _read_check(raw: RawValue) -> str | None:
    if raw.first.lower() in ("none", "n/a", "-"):
        return None
    if not raw.first.startswith("`"):
        return raw.command()
    span = _CODE_SPAN.fullmatch(raw.first)
    if not span:
        raise BadInput("it is more than a command", "Write one command, and nothing else on its line.")
    return span["code"].strip()


_SCHEMA = frontmatter.Schema(
    readers={
        "depends_on": _read_ids,
        "lane": _read_lane,
        "paths": _read_paths,
        "check": _read_check,
        "requirements": _read_section_names,
        "design": _read_section_names,
    },
    aliases={**task.SCHEMA.aliases, "after": "depends_on", "files": "paths", "requirement": "requirements"},
)


@dataclass
class _TaskBody:
    """The lines under a task's heading, sorted into keys and text, and the problems found with the keys."""

    raw_keys: dict[str, RawValue] = field(default_factory=dict)
    text_lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.text_lines).strip()


def parse(text: str, rules: TaskListRules) -> list[PlannedTask]:
    """Return the tasks, of which there may be none. Raise InvalidDocument unless every one of them can be filed."""
    outline = Outline(text)
    tasks = []
    problems = []
    for heading, indexes in outline.bodies(task_headings(outline)):
        title = _TITLE.fullmatch(heading.title)
        if title is None:
            problems.append(f"Line {heading.start + 1}: this task has no id. Head it like `## Task api: Its title`.")
            continue
        task_id = title["id"].lower()
        body = _split_body(outline, indexes)
        keys = _read_keys(body)
        planned = PlannedTask(task_id, title["title"] or task_id, body.text, **keys)
        tasks.append(planned)
        # A task with a key that cannot be read is checked no further, or that key would also be reported as missing.
        for problem in body.problems or task_problems(planned, rules):
            problems.append(f"Task {task_id}: {problem}")

    problems += list_problems(tasks, rules)
    if problems:
        raise InvalidDocument(problems)
    return tasks


def task_headings(outline: Outline) -> list[Heading]:
    return [heading for heading in outline.headings if _heads_a_task(outline, heading)]


def text_without_keys(outline: Outline, indexes: range) -> str:
    return _split_body(outline, indexes).text


def _heads_a_task(outline: Outline, heading: Heading) -> bool:
    """A task's heading either begins with the word `Task`, or has one of a task's keys right under it."""
    title = _TITLE.fullmatch(heading.title)
    if title and title["word"] and title["title"]:
        return True
    if _REQUIREMENT_TITLE.match(heading.title):
        return False
    for line in outline.prose[heading.start + 1 : heading.end]:
        if line:
            key = _KEY.fullmatch(line)
            return key is not None and _SCHEMA.name(key["name"]) in _SCHEMA.readers
    return False


def _split_body(outline: Outline, indexes: range) -> _TaskBody:
    """A task's keys stand together, before or after its text. Once text has followed the keys, the rest is text."""
    body = _TaskBody()
    current_value: RawValue | None = None
    past_keys = False
    for index in indexes:
        line = outline.prose[index] or ""
        key = None if past_keys else _KEY.fullmatch(line)
        name = _SCHEMA.name(key["name"]) if key else None

        if key and name and name in _SCHEMA.readers:
            if name in body.raw_keys:
                body.problems.append(f"{name} is given twice. Keep one.")
            current_value = RawValue(key["value"].strip(), [])
            body.raw_keys[name] = current_value
        elif not key and current_value and _is_item_of(current_value, line):
            current_value.rest.append(line)
        else:
            current_value = None
            body.text_lines.append(outline.lines[index])
            if key:
                meant = _SCHEMA.suggest_name(key["name"])
                if meant:
                    body.problems.append(f"unknown key {key['name']}. Did you mean {meant}?")
            elif body.raw_keys and outline.lines[index].strip():
                past_keys = True
    return body


def _is_item_of(value: RawValue, line: str) -> bool:
    """A bullet belongs to the key above it if it is indented, or if the key's own line has no value."""
    return bool(syntax.BULLET.match(line.lstrip())) and (line.startswith(" ") or not value.first)


def _read_keys(body: _TaskBody) -> dict[str, Any]:
    """Read the keys' values. Each key that cannot be read adds to the body's problems."""
    keys = {}
    for name, raw in body.raw_keys.items():
        try:
            if not raw.empty:
                keys[name] = _SCHEMA.readers[name](raw)
        except BadInput as error:
            body.problems.append(f"{name}: {error}")
    return keys
