"""Infers what users did by hand: every change to the files that the journal's events do not explain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mdfleet import words
from mdfleet.config.layout import SETTINGS
from mdfleet.model.events import PERSON, SUPERVISOR, Event
from mdfleet.model.verbs import Verb
from mdfleet.store.audit.repository import task_at
from mdfleet.store.notes import artifacts

Digests = dict[str, str]  # by path within the queue


def interleave(journal: Sequence[Event], old: Digests, new: Digests) -> list[Event]:
    """The journal's events and the users' own, in the order that turned the files `old` into `new`.

    Both `old` and `new` must cover every path that changed, and every path that an event names.
    """
    events = _task_events(journal, old, new)

    other_paths = sorted(path for path in {*old, *new} if not task_at(path) and not artifacts.is_page(path))
    edited = [path for path in other_paths if not path.startswith("notes/") and not _is_explained(path, journal)]
    if edited:
        events.append(Event("", Verb.EDITED, PERSON, words.one_line(words.listing(edited), 300)))
    return events or _note_events(other_paths)


def _task_events(journal: Sequence[Event], old: Digests, new: Digests) -> list[Event]:
    """Replay the journal on `old`. Wherever a task's file is not as the replay left it, a user has changed it."""
    replayed = _group_by_task(old)
    final = _group_by_task(new)
    events: list[Event] = []
    for event in journal:
        source_task = task_at(event.source)
        if source_task:
            if not event.copy:
                events += _changes_before(event, replayed[source_task])
            replayed[source_task].pop(event.source, None)
        elif event.verb == Verb.CANCELLED and not final[event.task]:
            replayed[event.task] = {}  # The event already says that the file was deleted.
        if task_at(event.target):
            replayed[event.task][event.target] = event.after
        events.append(event)
    for task_id in dict.fromkeys([*replayed, *final]):
        events += _compare(task_id, replayed[task_id], final[task_id])
    return events


def _group_by_task(digests: Digests) -> defaultdict[str, Digests]:
    grouped: defaultdict[str, Digests] = defaultdict(dict)
    for path, digest in digests.items():
        task_id = task_at(path)
        if task_id:
            grouped[task_id][path] = digest
    return grouped


def _changes_before(event: Event, replayed: Digests) -> list[Event]:
    """What a user did to bring the file to where `event` found it. Removes the file's earlier path from `replayed`."""
    before = {}
    if event.source in replayed:
        before[event.source] = replayed.pop(event.source)
    elif replayed:
        earlier_path = next(iter(replayed))
        before[earlier_path] = replayed.pop(earlier_path)

    changes = _compare(event.task, before, {event.source: event.before})
    if event.verb == Verb.ANSWERED:  # The edit is the answer itself.
        return [change for change in changes if change.verb != Verb.EDITED]
    return list(changes)


def _compare(task_id: str, before: Digests, after: Digests) -> Iterator[Event]:
    vanished = [path for path in before if path not in after]
    for path, digest in after.items():
        if path in before:
            if before[path] != digest:
                yield Event(task_id, Verb.EDITED, PERSON, f"in {_folder(path)}")
        elif vanished:
            source = vanished.pop()
            why = "" if before[source] == digest else "and edited"
            yield Event(task_id, Verb.MOVED, PERSON, why, source, path)
        else:
            yield Event(task_id, Verb.ADDED, PERSON, f"dropped into {_folder(path)}")
    for path in vanished:
        yield Event(task_id, Verb.DELETED, PERSON, f"from {_folder(path)}")


def _is_explained(path: str, journal: Sequence[Event]) -> bool:
    """Whether a move, or a command such as `init` or `config set`, accounts for a change to this file."""
    for event in journal:
        if path in (event.source, event.target, *event.attachments):
            return True
        is_queue_command = not event.task and event.by != SUPERVISOR
        if is_queue_command and (event.verb != Verb.CONFIGURED or path == SETTINGS):
            return True
    return False


def _note_events(paths: Sequence[str]) -> list[Event]:
    """One event for each task whose notes changed. It names nobody, since agents, mdfleet and users all write notes."""
    task_ids = []
    for path in paths:
        parts = path.split("/")
        task_ids.append(parts[1] if len(parts) > 2 else "")
    return [Event(words.one_line(task_id), Verb.UPDATED, "", "its notes") for task_id in dict.fromkeys(task_ids)]


def _folder(path: str) -> str:
    return path.partition("/")[0] + "/"
