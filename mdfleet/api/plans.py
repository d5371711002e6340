"""The operation that files several tasks at once, which may depend on each other."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mdfleet import words
from mdfleet.api import filing
from mdfleet.api.arguments import require_text
from mdfleet.api.errors import BadInput, MdfleetError
from mdfleet.api.keys import Keys
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, describe_all
from mdfleet.model import graph, names, values
from mdfleet.model.record import Record
from mdfleet.model.states import State
from mdfleet.store import drafting
from mdfleet.store.run_folder import AgentRequest, RunFolder

_EXAMPLE = '[{"name": "table", "title": "Add a table"}, {"title": "Fill it", "depends_on": ["table"]}]'


@dataclass
class _Entry:
    """One task of a plan. Its `name` is known only within the plan, and may be empty."""

    number: int
    name: str
    id: str
    new: filing.NewTask
    text: str = ""


def add_many(session: Session, given: Sequence[Mapping[str, object]]) -> list[TaskInfo]:
    """File all the tasks, or none if any of them is wrong."""
    if not isinstance(given, list | tuple) or not given:
        raise BadInput("`tasks` must be a list of one or more tasks", f"For example: {_EXAMPLE}")
    entries = []
    for number, fields in enumerate(given, start=1):
        with _naming_task(number):
            entries.append(_read_entry(session, number, fields))
    _make_ids_unique(entries)
    ids = _ids_by_name(entries)
    _require_no_cycle(entries)

    if session.run:
        _add_from_run(session, session.run, entries, ids)
    else:
        _add_from_user(session, entries, ids)
    task_files = [session.board.get(entry.id) or filing.pending(session, entry.id, entry.text) for entry in entries]
    return describe_all(session.view(), task_files)


@contextlib.contextmanager
def _naming_task(number: int) -> Iterator[None]:
    try:
        yield
    except MdfleetError as error:
        error.cause = f"nothing was filed, because of task {number}: {error.cause}"
        raise


def _read_entry(session: Session, number: int, fields: object) -> _Entry:
    if not isinstance(fields, Mapping):
        raise BadInput("it is not an object with a `title`", f"For example: {_EXAMPLE}")
    keys = {key: value for key, value in fields.items() if value is not None}
    if "every" in keys:
        raise BadInput("a task that is filed runs only once", "For `every`, write a file in the queue's recurring/.")
    if "id" in keys:
        raise BadInput("its `id` cannot be chosen", "Give it a `name`, by which the plan's other tasks refer to it.")
    name = require_text("name", keys.pop("name", ""))
    title = keys.pop("title", "")
    description = keys.pop("description", "")
    if keys.get("attach") and session.is_sandboxed:  # The files would be read from outside the sandbox.
        raise MdfleetError("files cannot be attached in this way from a sandbox", "Use `mdfleet add --attach`.")
    new = filing.read_new_task(session, title, description, keys)
    return _Entry(number, name, names.new_id(new.title), new)


def _make_ids_unique(entries: Sequence[_Entry]) -> None:
    """Among many titles that begin alike, two random suffixes may well be equal."""
    taken = set()
    for entry in entries:
        while entry.id in taken:
            entry.id = names.new_id(entry.new.title)
        taken.add(entry.id)


def _ids_by_name(entries: Sequence[_Entry]) -> dict[str, str]:
    ids: dict[str, str] = {}
    for entry in entries:
        if entry.name in ids:
            raise BadInput(f"nothing was filed, because two tasks are named {entry.name}", "Rename one of them.")
        if entry.name:
            ids[entry.name] = entry.id
    return ids


def _require_no_cycle(entries: Sequence[_Entry]) -> None:
    """No task in the queue can name the new ids yet, so any cycle lies within the plan."""
    for key in ("depends_on", "parent"):
        links = {entry.name: _named_by(entry.new.keys, key) for entry in entries if entry.name}
        for cycle in graph.cycles(links).values():
            cause = f"nothing was filed, because `{key}` goes in a cycle: {' → '.join(cycle)}"
            raise BadInput(cause, "Take one of those links out.")


def _named_by(keys: Keys, key: str) -> list[str]:
    value = keys.get(key, [])
    if isinstance(value, str):
        return [value]
    return value


def _with_ids(session: Session, keys: Keys, ids: Mapping[str, str]) -> Keys:
    keys = dict(keys)
    if "depends_on" in keys:
        keys["depends_on"] = [_id_of(session, typed, ids) for typed in keys["depends_on"]]
    parent = keys.get("parent")
    if isinstance(parent, str):
        keys["parent"] = _id_of(session, parent, ids)
    return keys


def _id_of(session: Session, typed: str, ids: Mapping[str, str]) -> str:
    """A name in the plan comes first. No prefix of an id counts, or a mistaken name could match an unrelated task."""
    if typed in ids:
        return ids[typed]
    if session.run and typed in filing.requested_ids(session.run):
        return typed
    with contextlib.suppress(BadInput):
        task_id = values.parse_task_id(typed)
        if not session.board.is_missing(task_id):
            return task_id
    cause = f"{typed} is neither the `name` of one of these tasks nor the whole id of a task in the queue"
    raise BadInput(cause, words.suggest(typed, ids) or "Give the task that you mean a `name`.")


def _draft(session: Session, entry: _Entry, keys: Keys) -> None:
    _, entry.text = drafting.draft(session.layout, entry.new.title, entry.new.description, keys, entry.id)


def _add_from_user(session: Session, entries: Sequence[_Entry], ids: Mapping[str, str]) -> None:
    with session.changing("add") as board:
        for entry in entries:
            with _naming_task(entry.number):
                keys = _with_ids(session, entry.new.keys, ids)
                _draft(session, entry, keys | filing.location(session, keys))
        for entry in entries:
            entry.text += filing.save_attachments(session, entry.id, entry.new.attachments)

        now = time.time()
        # Under the lock no task can start, so those that were filed before a failure can still be taken back.
        with board.locked(), contextlib.ExitStack() as undoing:
            for entry in entries:
                # The scheduler starts the oldest of equal tasks first, so increasing times keep the plan's order.
                record = Record(filed=now + entry.number / 1e6)
                board.file(entry.id, entry.text.encode(), session.by, entry.new.title, record)
                undoing.callback((board.layout.folders[State.TODO] / f"{entry.id}.md").unlink, missing_ok=True)
            undoing.pop_all()


def _add_from_run(session: Session, run: RunFolder, entries: Sequence[_Entry], ids: Mapping[str, str]) -> None:
    """Leave the tasks in the run's outbox, for the supervisor to file."""
    for earlier, entry in enumerate(entries):
        with _naming_task(entry.number):
            keys = _with_ids(session, entry.new.keys, ids)
            _draft(session, entry, filing.keys_from_run(session, run, keys, earlier))
    for entry in entries:
        entry.text += filing.save_attachments(session, entry.id, entry.new.attachments)
    for entry in entries:
        run.post(AgentRequest("add", entry.text, entry.id))
