"""The list of tasks in `tasks.md` or `verification.md`: read as agents and people write it, and checked whole."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import frontmatter, globs, graph, syntax, task
from mdfleet.model.values import Raw
from mdfleet.workflows.spec.outline import Flawed, Outline, Part

_ID = r"[^\W_][\w.-]{0,39}?"
_TITLE = re.compile(rf"(task\s+)?[`\[]?({_ID})[`\]]?(?:\s*:|\.\s|\s+[-–—]\s|$)\s*(.*)", re.I)
_KEY = re.compile(r" ?(?:[-*+] +)?(\*\*|__|`|)([A-Za-z][\w -]{0,30}?)(?:\1:|:\1)(.*)")


@dataclass(frozen=True)
class Planned:
    id: str
    title: str
    text: str
    depends_on: tuple[str, ...] = ()
    lane: str | None = None
    paths: tuple[str, ...] = ()
    check: str | None = None
    requirements: tuple[str, ...] = ()
    design: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bounds:
    """What a list is checked against."""

    most: int
    sections: Collection[str]
    lanes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # what each owns
    within: Sequence[str] = ()  # the spec's own paths, if it has any
    protected: Sequence[str] = ()
    earlier: Collection[str] = ()  # the ids in earlier lists


def _unticked(raw: Raw) -> Raw:
    return Raw(raw.first.replace("`", '"'), [line.replace("`", '"') for line in raw.rest])


def _ids(raw: Raw) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item.lower().removeprefix("task ") for item in _unticked(raw).items()))


def _sections(raw: Raw) -> tuple[str, ...]:
    return tuple(name.upper().replace("-", "") for item in _unticked(raw).items() for name in item.split())


def _lane(raw: Raw) -> str | None:
    return _unticked(raw).word() if _unticked(raw).items() else None


def _check(raw: Raw) -> str | None:
    if not raw.first.startswith("`"):
        return None if raw.first.lower() in ("none", "n/a", "-") else raw.command()
    if span := re.fullmatch(r"(`+)((?:(?!\1).)+)\1\.?", raw.first):
        return span[2].strip()
    raise BadInput("it is more than a command", "Write one command, and nothing else on its line.")


_SCHEMA = frontmatter.Schema(
    readers={
        "depends_on": _ids,
        "lane": _lane,
        "paths": lambda raw: task.read_globs(_unticked(raw)),
        "check": _check,
        "requirements": _sections,
        "design": _sections,
    },
    aliases={**task.SCHEMA.aliases, "after": "depends_on", "files": "paths", "requirement": "requirements"},
)


def read(text: str, bounds: Bounds) -> list[Planned]:
    """The tasks, of which there may be none. Raises Flawed unless every one of them can be filed."""
    outline = Outline(text)
    heads = [part for part in outline.parts if _is_task(outline, part)]
    problems: list[str] = []
    tasks = []
    for part, following in zip(heads, [*(head.start for head in heads[1:]), len(outline.lines)], strict=False):
        named = _TITLE.fullmatch(part.title)
        if named is None:
            problems.append(f"Line {part.start + 1}: this task has no id. Head it like `## Task api: Its title`.")
            continue
        name = named[2].lower()
        raws, body, slips = _split(outline, range(part.start + 1, min(part.end, following)))
        keys: dict[str, Any] = {}
        for key, raw in raws.items():
            try:
                keys |= {} if raw.empty else {key: _SCHEMA.readers[key](raw)}
            except BadInput as error:
                slips.append(f"{key}: {error}")
        tasks.append(planned := Planned(name, named[3] or name, body, **keys))
        # A key that could not be read would be reported a second time, as missing.
        problems += [f"Task {name}: {problem}" for problem in slips or _flaws(planned, bounds)]
    if problems := [*problems, *_graph_flaws(tasks, bounds)]:
        raise Flawed(problems)
    return tasks


def _is_task(outline: Outline, part: Part) -> bool:
    """A heading that says so, or one with a task's keys right under it."""
    named = _TITLE.fullmatch(part.title)
    if named and named[1] and named[3]:
        return True
    first = next(filter(None, outline.prose[part.start + 1 : part.end]), "")
    key = _KEY.fullmatch(first)
    return bool(key and _SCHEMA.name(key[2]) in _SCHEMA.readers and not re.match(r"\[?R-?\d", part.title))


def _split(outline: Outline, lines: range) -> tuple[dict[str, Raw], str, list[str]]:
    """A task's keys, its text, and what is amiss with the keys' names. They stand together, before or after text."""
    raws: dict[str, Raw] = {}
    body, slips = [], []
    last: Raw | None = None
    over = False
    for index in lines:
        line = outline.prose[index]
        key = None if over else _KEY.fullmatch(line or "")
        name = key and _SCHEMA.name(key[2])
        if key and name and name in _SCHEMA.readers:
            slips += [f"{name} is given twice. Keep one."] if name in raws else []
            raws[name] = last = Raw(key[3].strip(), [])
        elif last and line and not key and syntax.BULLET.match(line.lstrip()) and (line[0] == " " or not last.first):
            last.rest.append(line)
        else:
            if key and (meant := _SCHEMA.near(key[2])):
                slips.append(f"unknown key {key[2]}. Did you mean {meant}?")
            last, over = None, over or bool(raws and not key and outline.lines[index].strip())
            body.append(outline.lines[index])
    return raws, "\n".join(body).strip(), slips


def _flaws(planned: Planned, bounds: Bounds) -> Iterator[str]:
    if not planned.text:
        yield "it has no text. Say what to do, under its keys."
    if not planned.check:
        yield "it has no check. Add `- check: COMMAND`, which passes once the task is done."
    if not planned.lane and not planned.paths:
        yield "it owns nothing. Add `- paths: GLOB, GLOB` or `- lane: NAME`."
    if not planned.requirements:
        yield "it serves no requirement. Add `- requirements: R1, R2`."
    for name in (*planned.requirements, *planned.design):
        if name not in bounds.sections:
            yield f"there is no section {name}. There are: {words.listing(bounds.sections, 30)}."
    lane = next((owns for name, owns in bounds.lanes.items() if name.lower() == (planned.lane or "").lower()), None)
    if planned.lane and lane is None:
        yield f"unknown lane {planned.lane}. {words.suggest(planned.lane, bounds.lanes) or 'Use `paths` instead.'}"
    for pattern in planned.paths:
        if globs.matches(bounds.protected, pattern):
            yield f"{pattern} is protected, and no agent may change it. Leave it out."
    for pattern in (*planned.paths, *(lane or ())):
        if bounds.within and pattern not in bounds.within and not globs.matches(bounds.within, pattern):
            yield f"{pattern} is outside the spec's paths. Stay within {words.listing(bounds.within, 30)}."


def _graph_flaws(tasks: Sequence[Planned], bounds: Bounds) -> Iterator[str]:
    if len(tasks) > bounds.most:
        yield f"There are {len(tasks)} tasks, and the most is {bounds.most}. Merge some."
        return
    needs = {planned.id: planned.depends_on for planned in tasks}
    for name, count in Counter(planned.id for planned in tasks).items():
        if count > 1:
            yield f"{count} tasks have the id {name}. Give each its own."
    for planned in tasks:
        for need in planned.depends_on:
            if need not in needs and need not in bounds.earlier:
                yield f"Task {planned.id}: it depends on {need}, which is not in the list. {words.suggest(need, needs)}"
    for way in {frozenset(way): way for way in reversed(graph.cycles(needs).values())}.values():
        yield f"A dependency cycle: {' → '.join(way)}. Take one of them out of depends_on."
