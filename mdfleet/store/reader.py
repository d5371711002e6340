"""Reading the folders. It takes no lock and writes nothing, and parses a file again only when it has changed."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from mdfleet.config.layout import Layout
from mdfleet.errors import BadInput
from mdfleet.model import markdown, names, record_format, task
from mdfleet.model.document import Document
from mdfleet.model.record import Record
from mdfleet.model.states import State
from mdfleet.model.task import Task
from mdfleet.store.done_folder import DoneFolder
from mdfleet.system import files

# Enough to tell that a file is over the limit, even with mdfleet's sections.
READ_LIMIT = 2 * task.MAX_BYTES
_BLANK = Record()
_LIVE = (State.DOING, State.BLOCKED, State.TODO)


class Stub(NamedTuple):
    """What stands for a file in `todo/` that is left unread: a hash of its signature, and its place in line."""

    mark: int
    modified: int
    priority: int
    needs: Sequence[str]


@dataclass(frozen=True)
class TaskFile:
    """A task's file at one moment, with its record. A file that cannot be understood has an `error`."""

    id: str
    state: State
    path: Path
    digest: str
    modified: float
    task: Task
    error: BadInput | None = None
    empty: bool = False
    writing: bool | None = False  # None where the system does not tell
    question: str | None = None
    answer: str = ""
    record: Record = _BLANK
    signature: files.Signature | None = field(default=None, compare=False)  # None while it proves nothing

    @property
    def is_untouched(self) -> bool:
        """Whether it is a sound task, whole and under its usual name, of which mdfleet has no record."""
        sound = not (self.error or self.empty or self.writing)
        return sound and self.state is State.TODO and self.record is _BLANK and self.path.name == f"{self.id}.md"

    @property
    def stub(self) -> Stub | None:
        if not self.signature or not self.is_untouched or self.task.lookalikes:
            return None
        return Stub(hash(self.signature), self.signature[2], self.task.priority, self.task.depends_on)

    @property
    def follows(self) -> tuple[str, ...]:
        """The ids in keys such as `after`. Until it has started, it waits for those of them that are tasks."""
        if self.record.claim.ref or not self.task.lookalikes:
            return ()
        return tuple(task_id for key in self.task.lookalikes for task_id in key.tasks)

    @property
    def needs(self) -> tuple[str, ...]:
        """All the ids that it may have to wait for."""
        return (*self.task.depends_on, *self.record.relations.awaits, *self.follows)

    @property
    def filed(self) -> float:
        return self.record.filed or self.modified

    @property
    def place(self) -> str:
        """Its path within the queue."""
        return f"{self.state}/{self.path.name}"

    @property
    def as_run(self) -> Task:
        """The task; once its workflow is over, as a plain one, with the agent that won if it was a comparison."""
        task = replace(self.task, workflow=None) if self.record.workflow.finished else self.task
        won = self.record.workflow.picked and task.rivals
        return replace(task, agent=self.record.workflow.picked, model=None, rivals=()) if won else task

    @property
    def leads(self) -> bool:
        """Whether its next step is its workflow's rather than an agent's."""
        return self.task.workflow is not None and not self.record.workflow.finished

    def data(self) -> bytes:
        return files.read_whole(self.path, READ_LIMIT)[0]

    def text(self) -> str:
        try:
            return Document.decode(self.data()).text
        except BadInput:
            return self.data().decode(errors="replace")


@dataclass
class Scan:
    """The unfinished tasks, and the names of the finished ones."""

    entries: dict[str, TaskFile] = field(default_factory=dict)
    strays: list[TaskFile] = field(default_factory=list)  # further files with the id of a task
    done: Mapping[str, str] = field(default_factory=dict)  # file names by id
    others: dict[str, str] = field(default_factory=dict)  # by path, why a file or folder is no task
    unread: dict[str, Stub] = field(default_factory=dict)  # by id; these are not among the entries
    reader: Reader | None = None

    @cached_property
    def ignored(self) -> dict[str, str]:
        """Those of the `others` that no task links to either. Only whoever asks pays for reading the tasks' links."""
        return self.reader.unlinked(self.others) if self.reader and self.others else self.others


class Reader:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._files: dict[tuple[State, str], TaskFile] = {}
        self._records: dict[str, tuple[files.Signature, Record]] = {}
        self.has_scanned = False

    def assume(self, entries: Iterable[TaskFile]) -> None:
        """Take these as read, for as long as their files keep their signatures."""
        self._files |= {(task_file.state, task_file.path.name): task_file for task_file in entries}

    def scan(self, stubs: Mapping[str, Stub] | None = None) -> Scan:
        """Read every unfinished task, but for those in `todo/` that have `stubs`."""
        self.has_scanned = True
        for _ in range(2):
            scan, steady = self._scan(stubs or {})
            if steady:
                return scan
        return self._scan(stubs or {})[0]

    def _scan(self, stubs: Mapping[str, Stub]) -> tuple[Scan, bool]:
        listed = {state: files.names_in(self.layout.folders[state]) for state in State if state in _LIVE}
        unread, listed[State.TODO] = _sift(listed[State.TODO], stubs)
        count = sum(map(len, listed.values()))
        scan = Scan(
            done=DoneFolder(self.layout.folders[State.DONE], count, self.may_be_task), unread=unread, reader=self
        )
        steady = self._add(scan, ((state, name) for state in _LIVE for name in sorted(listed[state])))
        if max(len(self._files), len(self._records)) > 2 * (count + len(unread)) + 1000:
            self._files = {key: e for key, e in self._files.copy().items() if e.id in scan.entries or e.id in unread}
            self._records = {}
        return scan, steady

    def read_in(self, scan: Scan, ids: Iterable[str]) -> None:
        """Read those of these tasks that `scan` has left unread."""
        self._add(scan, [(State.TODO, f"{task_id}.md") for task_id in ids if scan.unread.pop(task_id, None)])

    def _add(self, scan: Scan, places: Iterable[tuple[State, str]]) -> bool:
        """Returns False if a file moved while we looked."""
        steady = True
        copies: dict[str, list[TaskFile]] = {}
        for state, name in places:
            if not self.may_be_task(state, name):
                continue
            if names.task_id(name) and (task_file := self.read(state, name)):
                copies.setdefault(task_file.id, []).append(task_file)
            elif (self.layout.folders[state] / name).is_dir() and not name.startswith("."):
                scan.others[f"{state}/{name}"] = "a folder; only the files directly in todo/ run"
            elif names.task_id(name) and os.path.lexists(self.layout.folders[state] / name):
                scan.others[f"{state}/{name}"] = "not a plain file, or a link that leads nowhere"
            elif names.task_id(name):
                steady = False
            elif why := names.why_ignored(name):
                scan.others[f"{state}/{name}"] = why
        for task_id, found in copies.items():
            if scan.unread.pop(task_id, None) and (namesake := self.read(State.TODO, f"{task_id}.md")):
                found.append(namesake)
            if (record := self.record(task_id)) is not _BLANK:
                found = [replace(e, record=record) for e in sorted(found, key=lambda e: e.state is not record.state)]
            if found[0].state is record.state or task_id not in scan.done:
                scan.entries[task_id] = found.pop(0)
            scan.strays += found
        return steady

    def unlinked(self, others: Mapping[str, str]) -> dict[str, str]:
        """Those of these paths that are no attachment of an unfinished task, nor a folder that holds one."""
        from mdfleet.model import links

        linked: set[str] = set()
        for state in _LIVE:
            for name in filter(names.task_id, files.names_in(self.layout.folders[state])):
                linked |= self.linked_names(state, name)
        unlinked = {}
        for path, why in others.items():
            file = self.layout.root / path
            inside = os.listdir(file) if file.is_dir() and os.access(file, os.R_OK) else []
            if names.task_id(file.name) or linked.isdisjoint(map(links.plain_name, [file.name, *inside])):
                unlinked[path] = why
        return unlinked

    def linked_names(self, state: State, name: str) -> set[str]:
        """The plain names of the files and folders in a task's links."""
        from mdfleet.model import links

        try:
            data, _ = files.read_whole(self.layout.folders[state] / name, READ_LIMIT)
            return links.names_in(Document.decode(data).text)
        except (OSError, BadInput):
            return set()

    def copies(self, task_id: str) -> list[TaskFile]:
        """Every file with this id, read afresh; the task itself first."""
        return list(self._copies(task_id))

    def get(self, task_id: str) -> TaskFile | None:
        return next(self._copies(task_id), None)

    def _copies(self, task_id: str) -> Iterator[TaskFile]:
        record, spellings = self.record(task_id), names.spellings(task_id)
        for state in sorted((State.DONE, *_LIVE), key=lambda state: state is not record.state):
            if task_file := next(filter(None, (self.read(state, name) for name in spellings)), None):
                yield replace(task_file, record=record)

    def record(self, task_id: str) -> Record:
        path = f"{self.layout.notes}/{task_id}/record.json"
        signature = files.signature(path)
        if signature is None:
            return _BLANK
        cached = self._records.get(task_id)
        if cached and cached[0] == signature:
            return cached[1]
        reliable = files.is_reliable(signature)
        record = _parse_record(files.read_text(Path(path)))
        if reliable:
            self._records[task_id] = signature, record
        return record

    def may_be_task(self, state: State, name: str) -> bool:
        """False for a README, unless an earlier mdfleet ran it as a task and put it in this folder."""
        return not names.is_readme(name) or self.record(name[:-3]).state is state

    def read(self, state: State, name: str) -> TaskFile | None:
        if not self.may_be_task(state, name):
            return None
        try:
            status = os.stat(f"{self.layout.folders[state]}/{name}")
            signature = files.signature_of(status)
            cached = self._files.get((state, name))
            if cached and cached.signature == signature and not cached.writing:
                return cached
            if not stat.S_ISREG(status.st_mode):
                return None
            task_file = self._files[state, name] = _load(state, self.layout.folders[state] / name, signature)
        except OSError:
            return None
        return task_file


# A file that has only just been written is read at every look, and mostly holds the same.
_parse_record = lru_cache(maxsize=64)(record_format.loads)


def _sift(listed: list[str], stubs: Mapping[str, Stub]) -> tuple[dict[str, Stub], list[str]]:
    """The stubs of the files that are there, and the names of the other files."""
    found, others = {}, []
    for name in listed:
        if name[-3:] == ".md" and (stub := stubs.get(task_id := name[:-3])):
            found[task_id] = stub
        else:
            others.append(name)
    return found, others


def _is_too_long(data: bytes) -> bool:
    """The sections that were appended to a task have as much room again."""
    if not task.MAX_BYTES < len(data) < READ_LIMIT:
        return len(data) >= READ_LIMIT
    return len(markdown.head(Document.decode(data).text).rstrip().encode(errors="replace")) > task.MAX_BYTES


def _load(state: State, path: Path, signature: files.Signature) -> TaskFile:
    task_id = names.task_id(path.name) or path.stem
    found: dict[str, Any] = {"digest": "", "signature": signature if files.is_reliable(signature) else None}
    try:
        data, found["writing"] = files.read_whole(path, READ_LIMIT)
        found["digest"] = files.digest(data)
        if _is_too_long(data):
            raise BadInput("the file is over the limit of 1 MiB", "Put the bulk in the repository and name it here.")
        text = Document.decode(data).text
        found["empty"] = not text.strip()
        if state is State.BLOCKED:
            found["question"], found["answer"] = markdown.exchange(text)
        found["task"] = task.parse(task_id, text)
    except PermissionError:
        found["error"] = BadInput("the file cannot be read", "Give yourself permission to read it.")
    except BadInput as error:
        found["error"] = error.with_traceback(None)
    if "task" not in found:
        found["task"] = Task(task_id, task_id)
    return TaskFile(task_id, state, path, modified=signature[2] / 1e9, **found)
