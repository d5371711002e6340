"""The order that a checklist gives its items by phases, step numbers and `[P]` marks, as spec-kit and Kiro write it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, takewhile

from mdfleet.importers.items import ImportedItem

_PHASE_WORD = "(?:phase|stage|step|milestone|sprint|wave)"
# A heading such as `Phase 2`, `Stage B`, `Step IV`, `Final phase` or `2. Setup`.
_PHASE = re.compile(rf"\W*(?:{_PHASE_WORD} +(?:\d|[a-z]\b|[ivx]+\b)|final +{_PHASE_WORD}\b|\d+[.)] )", re.I)
_NAMED_NUMBER = rf"(?:T-?|(?i:{_PHASE_WORD}|task) +)(\d{{1,9}})[a-z]?\b"  # T001, Step 3, Phase 2
_BARE_NUMBER = r"(\d{1,9})(?:[.)]|(?:\.\d+)+\.?)[*\s]"  # 1. or 2.1
_STEP_NUMBER = re.compile(rf"\W*(?:{_NAMED_NUMBER}|{_BARE_NUMBER})")
_STEP_ID = re.compile(r"\bT-?\d+[a-z]?\b")
_DEPENDS_ON = re.compile(r"\b(?:depends on|after|requires|blocked by):?((?:[\s,&]+(?:and +)?T-?\d+[a-z]?\b)+)", re.I)
# Kiro puts a star straight after the box. In "Make it optional: allow null", the word is part of the work.
_OPTIONAL = re.compile(r"^\* |(?<!\w)[(\[]optional\b|(?<![a-z] )\boptional\W*:|^\W*optional\W*$", re.I)
_INLINE_CODE = re.compile(r"`[^`]*`")
_OPTIONAL_HEADING = re.compile(r"(?:^|: )\W*optional\b", re.I)


@dataclass(frozen=True)
class Step:
    """An item, and where it stands in its checklist."""

    item: ImportedItem
    headings: tuple[str, ...]
    list_number: str  # The `3` of `3. [ ] Do this`, or nothing.

    @property
    def number(self) -> int | None:
        """The first part of the step's number: 2 for `T002`, `2.`, `2.1` and `Step 2`."""
        match = _STEP_NUMBER.match(self.item.title)
        digits = (match[1] or match[2]) if match else self.list_number
        return int(digits) if digits else None

    @property
    def phase(self) -> tuple[str, ...]:
        return tuple(filter(is_phase, self.headings))

    @property
    def plan(self) -> tuple[str, ...]:
        """The headings above the phase. One file may hold several plans, which do not wait for each other."""
        return tuple(takewhile(lambda heading: not is_phase(heading), self.headings))

    @property
    def is_awaited(self) -> bool:
        return not self.item.done and not self.item.optional


def is_phase(heading: str) -> bool:
    return bool(_PHASE.match(heading))


def is_optional(title: str, headings: Iterable[str]) -> bool:
    if _OPTIONAL.search(_INLINE_CODE.sub("code", title)):
        return True
    return any(_OPTIONAL.search(heading) or _OPTIONAL_HEADING.search(heading) for heading in headings)


def add_dependencies(steps: list[Step]) -> None:
    by_parent = defaultdict(list)
    for step in steps:
        by_parent[step.item.parent].append(step)
    for siblings in by_parent.values():
        for _, phase in groupby(siblings, key=lambda step: step.phase):
            _order_numbered_steps(phase)
    _order_phases(step for step in by_parent[""] if step.phase)
    _add_named_dependencies(steps)


def _order_numbered_steps(siblings: Iterable[Step]) -> None:
    """Each numbered step waits for the one before. Neighbours that are marked `[P]` count as one step."""
    earlier: list[str] = []
    current: list[str] = []
    last: Step | None = None
    for step in siblings:
        if step.number is None:
            continue
        if last and _starts_a_new_list(last, step):
            earlier, current = [], []
        elif last and current and not _run_together(last, step):
            earlier, current = current, []
        step.item.depends_on += earlier
        if step.is_awaited:
            current.append(step.item.key)
        last = step


def _starts_a_new_list(last: Step, step: Step) -> bool:
    return step.headings != last.headings and (step.number or 0) <= min(last.number or 0, 1)


def _run_together(last: Step, step: Step) -> bool:
    return step.headings == last.headings and "[P]" in last.item.title and "[P]" in step.item.title


def _order_phases(steps: Iterable[Step]) -> None:
    """The first steps of each phase wait for the last steps of the phase before."""
    for _, plan in groupby(steps, key=lambda step: step.plan):
        last_steps: list[str] = []
        for _, group in groupby(plan, key=lambda step: step.phase):
            phase = list(group)
            followed = {key for step in phase if step.is_awaited for key in step.item.depends_on}
            for step in phase:
                if not step.item.depends_on:
                    step.item.depends_on += last_steps
            ends = [step.item.key for step in phase if step.is_awaited and step.item.key not in followed]
            last_steps = ends or last_steps


def _add_named_dependencies(steps: list[Step]) -> None:
    """Follow words such as `(depends on T012, T013)`."""
    keys: dict[str, str] = {}  # Only earlier steps are in it. To wait for a later one would make a cycle.
    for step in steps:
        named = _STEP_ID.findall(" ".join(_DEPENDS_ON.findall(step.item.title)))
        step.item.depends_on += [keys[step_id] for step_id in named if step_id in keys]
        own_id = _STEP_ID.match(step.item.title.lstrip("*[` "))
        if own_id:
            keys[own_id[0]] = step.item.key
