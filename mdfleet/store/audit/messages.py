"""The words of an audit commit: the journal's events, and what people must have done around them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from mdfleet import words
from mdfleet.config.layout import SETTINGS
from mdfleet.model import names
from mdfleet.model.events import PERSON, SUPERVISOR, Event
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.store.notes import artifacts

FOLDERS = tuple(f"{state}/" for state in State)

Files = dict[str, str]  # digests by path

# The index rides unmentioned with what changed it. This is for a commit that holds nothing else.
REINDEXED = Event("", Verb.INDEXED, "", "its notes")


def task_of(path: str) -> str | None:
    folder, _, name = path.rpartition("/")
    if f"{folder}/" not in FOLDERS or names.is_readme(name):
        return None
    return names.task_id(name)


def tell(events: list[Event], old: Files, new: Files) -> list[Event]:
    """All that turned the files `old` into `new`, in order. Both hold every path that changed or an event names."""
    known, final = _by_task(old), _by_task(new)
    story: list[Event] = []
    for event in events:
        if task := task_of(event.source):
            if not event.copy:
                story += _leading_up(event, known[task])
            known[task].pop(event.source, None)
        elif event.verb == "cancelled" and not final[event.task]:  # it says itself that the file was deleted
            known[event.task] = {}
        if task_of(event.target):
            known[event.task][event.target] = event.after
        story.append(event)
    for task in dict.fromkeys([*known, *final]):
        story += _by_hand(task, known[task], final[task])

    others = sorted(path for path in {*old, *new} if not task_of(path) and not artifacts.is_page(path))
    if edited := [path for path in others if not path.startswith("notes/") and not _explained(path, events)]:
        story.append(Event("", Verb.EDITED, PERSON, words.one_line(words.listing(edited), 300)))
    if not story:  # agents, mdfleet and people all write to notes/
        tasks = dict.fromkeys(path.split("/")[1] if path.count("/") > 1 else "" for path in others)
        story += [Event(words.one_line(task), Verb.UPDATED, "", "its notes") for task in tasks]
    return story


def message(story: list[Event], trailer: str) -> str:
    by_verb: dict[str, dict[str, None]] = {}
    for event in story:
        by_verb.setdefault(event.verb, {})[event.task or "the queue"] = None
    subject = "; ".join(f"{verb} {words.listing(tasks, 3)}" for verb, tasks in by_verb.items())
    if len(story) == 1 and story[0].why:
        subject += f": {story[0].why}"
    trailers = [f"{trailer}: {task}" for task in dict.fromkeys(event.task for event in story) if task]
    parts = [words.one_line(subject[0].upper() + subject[1:], 100), "\n".join(map(str, story)), "\n".join(trailers)]
    return "\n\n".join(parts).strip() + "\n"


def _by_task(side: Files) -> defaultdict[str, Files]:
    grouped: defaultdict[str, Files] = defaultdict(dict)
    for path, digest in side.items():
        if task := task_of(path):
            grouped[task][path] = digest
    return grouped


def _leading_up(event: Event, known: Files) -> list[Event]:
    """How the file came to be as `event` found it. Its earlier place is taken out of `known`."""
    earlier = event.source if event.source in known else next(iter(known), None)
    before = {earlier: known.pop(earlier)} if earlier else {}
    found = _by_hand(event.task, before, {event.source: event.before})
    return [step for step in found if (step.verb, event.verb) != ("edited", "answered")]  # that edit is the answer


def _by_hand(task: str, before: Files, after: Files) -> Iterator[Event]:
    left = [path for path in before if path not in after]
    for path, digest in after.items():
        source = path if path in before else left.pop() if left else None
        if source is None:
            yield Event(task, Verb.ADDED, PERSON, f"dropped into {_folder(path)}")
        elif source != path:
            yield Event(task, Verb.MOVED, PERSON, "" if before[source] == digest else "and edited", source, path)
        elif before[path] != digest:
            yield Event(task, Verb.EDITED, PERSON, f"in {_folder(path)}")
    for path in left:
        yield Event(task, Verb.DELETED, PERSON, f"from {_folder(path)}")


def _explained(path: str, events: list[Event]) -> bool:
    """Whether a move, or a command such as `init` or `config set`, has said that it changed this file."""
    if any(path in (event.source, event.target, *event.attachments) for event in events):
        return True
    commands = (event.verb for event in events if not event.task and event.by != SUPERVISOR)
    return any(verb != "configured" or path == SETTINGS for verb in commands)


def _folder(path: str) -> str:
    return f"{path.partition('/')[0]}/"
