"""The message of an audit commit. After the subject it has its event twice: as a line for people,
and as a trailer for programs.

fix-login: started run 1

fix-login: started by ada (todo → doing): run 1

Mdfleet-Task: fix-login
Mdfleet-Event: {"task":"fix-login","verb":"started","by":"ada","from":"todo","to":"doing","why":"run 1"}
"""

from __future__ import annotations

import json
import logging

from mdfleet import words
from mdfleet.model.events import PERSON, Event
from mdfleet.model.states import Block
from mdfleet.model.verbs import Verb
from mdfleet.store.audit.commit import Commit

logger = logging.getLogger(__name__)

TASK_TRAILER = "Mdfleet-Task"
EVENT_TRAILER = "Mdfleet-Event"

_LONGEST_REASON = 90  # in a subject
_QUESTIONS = (Block.QUESTION, Block.DECISION)
# The reasons of these events are somebody's own words.
_QUOTING = (
    *(Verb.ADDED, Verb.ANSWERED, Verb.SENT_NOTE, Verb.STEERED, Verb.GIVEN_FOLLOW_UP),
    *(Verb.HANDED_IN, Verb.SUBMITTED, Verb.KEPT_ON_HOLD),
)
# The reasons of these go on from the verb, as in "deleted from todo/".
_CONTINUED = (
    *(Verb.EDITED, Verb.DELETED, Verb.IMPORTED, Verb.MERGED, Verb.TAKEN_UP, Verb.UNDONE, Verb.REMEMBERED),
    *(Verb.STARTED, Verb.CONFIGURED, Verb.GIVEN_LANES, Verb.TOLD_TO_DROP, Verb.ADDED),
)


def compose(commit: Commit) -> str:
    task_ids = dict.fromkeys([commit.task, *(event.task for event in commit.events)])
    trailers = [f"{TASK_TRAILER}: {task_id}" for task_id in task_ids if task_id]
    trailers += [f"{EVENT_TRAILER}: {_encode(event)}" for event in commit.events]
    summary = commit.summary or _summarise(commit.events[0])
    paragraphs = [
        f"{commit.task or 'queue'}: {summary}",
        "\n".join(words.printable(str(event)) for event in commit.events),
        "\n".join(trailers),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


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


def _summarise(event: Event) -> str:
    """The event in a few words, for a subject. Who acted is left to the commit's author."""
    why = words.one_line(event.why, _LONGEST_REASON)
    if event.verb == Verb.MOVED and event.folder_change:
        return f"moved to {event.folder_change[1]}/ {why}".strip()
    if not why or (event.task and event.verb == Verb.PAUSED):
        return event.verb
    if event.block in _QUESTIONS and event.verb == Verb.BLOCKED:
        return f'asked "{why}"'
    if _reason_says_it_all(event):
        return why
    if event.verb in _QUOTING and event.task:
        return f'{event.verb} "{why}"'
    if event.verb in _CONTINUED:
        return f"{event.verb} {why}"
    if why[0].isupper():  # The reason is a sentence of its own.
        return f"{event.verb}. {why}"
    return f"{event.verb}, {why}"


def _reason_says_it_all(event: Event) -> bool:
    """Examples are "dropped into todo/", "removed lane api", "landed as 3f2a on main" and a trial's "kept, 0.988"."""
    if event.verb in (Verb.AFTER_LAND_PASSED, Verb.AFTER_LAND_FAILED):
        return True  # Their verbs are a stored format, and would read as if they were about a follow-up.
    if event.verb == Verb.ADDED:
        return event.by == PERSON and bool(event.task)
    if event.verb == Verb.EDITED:
        return event.by != PERSON and not event.task
    if event.verb == Verb.DISMISSED:
        return event.by == "the experiment"
    return bool(event.commit)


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
