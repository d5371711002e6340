"""The message of an audit commit. It has each event twice: as a line for people, and as a trailer for programs.

Started fix-login: run 1

fix-login: started by ada (todo → doing): run 1

Mdfleet-Task: fix-login
Mdfleet-Event: {"task":"fix-login","verb":"started","by":"ada","from":"todo","to":"doing","why":"run 1"}
"""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Sequence

from mdfleet import words
from mdfleet.model.events import Event
from mdfleet.model.states import Block
from mdfleet.model.verbs import Verb

logger = logging.getLogger(__name__)

TASK_TRAILER = "Mdfleet-Task"
EVENT_TRAILER = "Mdfleet-Event"


def compose(events: Sequence[Event]) -> str:
    lines = [str(event) for event in events]
    task_ids = dict.fromkeys(event.task for event in events if event.task)
    trailers = [f"{TASK_TRAILER}: {task_id}" for task_id in task_ids]
    trailers += [f"{EVENT_TRAILER}: {_encode(event)}" for event in events]
    return "\n\n".join([_subject(events), "\n".join(lines), "\n".join(trailers)]) + "\n"


def parse(message: str) -> list[Event]:
    """The events in a message's trailers. Their `source` and `target` name only a folder, and they have no digests."""
    events = []
    last_paragraph = message.rpartition("\n\n")[2]
    for line in last_paragraph.split("\n"):
        key, _, value = line.partition(": ")
        if key != EVENT_TRAILER:
            continue
        try:
            events.append(_decode(value))
        except (ValueError, KeyError, TypeError):
            # A user has edited the message, or a later version of mdfleet wrote it.
            logger.debug("Skipping an audit trailer that cannot be read: %r", line)
    return events


def _subject(events: Sequence[Event]) -> str:
    tasks_by_verb: defaultdict[Verb, list[str]] = defaultdict(list)
    for event in events:
        tasks_by_verb[event.verb].append(event.task or "the queue")
    subject = "; ".join(f"{verb} {words.listing(dict.fromkeys(tasks), 3)}" for verb, tasks in tasks_by_verb.items())
    if len(events) == 1 and events[0].why:
        subject += f": {events[0].why}"
    return words.one_line(subject[0].upper() + subject[1:], 100)


def _encode(event: Event) -> str:
    """One line of JSON, without the fields that are empty."""
    old_folder, new_folder = event.folder_change or ("", "")
    fields = {
        "task": event.task,
        "verb": event.verb,
        "by": event.by,
        "from": old_folder,
        "to": new_folder,
        "block": event.block,
        "attempt": event.attempt,
        "commit": event.commit,
        "branch": event.branch,
        "undone_by": event.undone_by,
        "why": event.why,
    }
    filled = {key: value for key, value in fields.items() if value}
    return json.dumps(filled, ensure_ascii=False, separators=(",", ":"))


def _decode(text: str) -> Event:
    fields = json.loads(text)
    return Event(
        verb=Verb(fields["verb"]),
        task=fields.get("task", ""),
        by=fields.get("by", ""),
        why=fields.get("why", ""),
        source=fields.get("from", ""),
        target=fields.get("to", ""),
        block=Block(fields["block"]) if "block" in fields else None,
        attempt=fields.get("attempt", 0),
        commit=fields.get("commit"),
        branch=fields.get("branch"),
        undone_by=fields.get("undone_by"),
    )
