"""Typed events from what the first release of mdfleet wrote, which was English alone.

Its commits have no `Mdfleet-Event` trailers, and its journal entries lack the fields that reports read. The patterns
here match that release's wording, so they must not follow later changes of wording.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from mdfleet.model.events import Event
from mdfleet.model.states import Block
from mdfleet.model.verbs import Verb
from mdfleet.store.audit.messages import TASK_TRAILER

_DESCRIPTION = re.compile(
    rf"(?P<verb>{'|'.join(map(re.escape, Verb))})"
    r"(?: by (?P<by>.+?))?"
    r"(?: \((?P<source>[a-z]+) → (?P<target>[a-z]+)\))?"
    r"(?:: (?P<why>.*))?"
)
_LANDED = re.compile(r"landed as (?P<commit>\w+) on (?P<branch>.+)")
_LAST_ATTEMPT = re.compile(r"That was attempt (?P<attempt>\d+) of \d+\.$")
_QUESTION_ENDINGS = {
    "move this file to todo/. To give up, delete it.": Block.FAILED,
    "to try landing it again. Anything else goes to the agent.": Block.LANDING,
    "or raise `budget` here or in the settings.": Block.BUDGET,
    "the task goes back to todo/ by itself.": Block.BROKEN,
}


def parse(message: str) -> list[Event]:
    """The events in the lines of a commit message."""
    lines = message.split("\n")[1:]
    trailer = f"{TASK_TRAILER}: "
    task_ids = {line.removeprefix(trailer) for line in lines if line.startswith(trailer)}
    events = [_parse_line(line, task_ids) for line in lines]
    return [add_fields(event) for event in events if event]


def add_fields(event: Event) -> Event:
    """Fill in the fields that the event's reason implies. An event that has its fields is returned unchanged."""
    if event.verb == Verb.FINISHED and not event.commit:
        landed = _LANDED.fullmatch(event.why)
        if landed:
            return replace(event, commit=landed["commit"], branch=landed["branch"])
    if event.verb == Verb.BLOCKED and not event.block:
        last_attempt = _LAST_ATTEMPT.search(event.why)
        if last_attempt:
            return replace(event, block=Block.FAILED, attempt=int(last_attempt["attempt"]))
    if event.verb == Verb.UNDONE and not event.undone_by:
        return replace(event, undone_by=event.why.removeprefix("by "))
    return event


def failure_kind(question: str) -> Block | None:
    """The kind of failure that a task's `## Question` section reports, going by the hint at its end."""
    for ending, kind in _QUESTION_ENDINGS.items():
        if question.endswith(ending):
            return kind
    return None


def _parse_line(line: str, task_ids: Collection[str]) -> Event | None:
    # An id may contain a colon, so only the trailers can say which colon ends it.
    for colon in re.finditer(": ", line):
        task_id = line[: colon.start()]
        if task_id in task_ids:
            return _parse_description(task_id, line[colon.end() :])
    if line.startswith("queue: "):
        return _parse_description("", line.removeprefix("queue: "))
    return None


def _parse_description(task_id: str, description: str) -> Event | None:
    match = _DESCRIPTION.fullmatch(description)
    if not match:
        return None
    parts = match.groupdict(default="")
    return Event(task_id, Verb(parts["verb"]), parts["by"], parts["why"], parts["source"], parts["target"])
