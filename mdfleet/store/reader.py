"""Reading the queue's folders. It takes no lock, writes nothing, and parses a file again only if it has changed."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.errors import BadInput
from mdfleet.model import names, record_format
from mdfleet.model.document import Document
from mdfleet.model.record import Record
from mdfleet.model.states import State
from mdfleet.store.done_folder import DoneFolder
from mdfleet.store.spelling import Spellings
from mdfleet.store.task_file import NO_RECORD, READ_LIMIT, Stub, TaskFile, load_task_file
from mdfleet.system import files

_UNFINISHED = (State.DOING, State.BLOCKED, State.TODO)
_SCAN_ATTEMPTS = 3

# A record that was written within the last clock tick is read again every time, and seldom differs.
_parse_record = lru_cache(maxsize=64)(record_format.loads)


@dataclass
class Scan:
    """The unfinished tasks, and the names of the finished ones."""

    task_files: dict[str, TaskFile] = field(default_factory=dict)  # by id
    duplicates: list[TaskFile] = field(default_factory=list)  # second files with the id of a task
    done: Mapping[str, str] = field(default_factory=dict)  # file names by id
    non_tasks: dict[str, str] = field(default_factory=dict)  # by path, why a file or folder is not a task
    unread: dict[str, Stub] = field(default_factory=dict)  # by id, the tasks that are left out of `task_files`
    reader: Reader | None = None

    @cached_property
    def ignored(self) -> dict[str, str]:
        """The `non_tasks` that are not attachments either. Finding them means reading every task's links."""
        if self.reader and self.non_tasks:
            return self.reader.without_attachments(self.non_tasks)
        return self.non_tasks

    def unfinished_ids(self) -> set[str]:
        return {*self.task_files, *self.unread}


class Reader:
    """Reads tasks and records, and remembers each one for as long as its file keeps the same signature.

    An id matches only in its own case, even where the file system ignores case.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.has_scanned = False
        self.spellings = Spellings(layout.root)
        self._files: dict[tuple[State, str], TaskFile] = {}
        self._records: dict[str, tuple[files.Signature, Record]] = {}

    # Single tasks.

    def get(self, task_id: str) -> TaskFile | None:
        return next(self._copies(task_id), None)

    def is_missing(self, task_id: str) -> bool:
        """Whether the task was cancelled or never filed. A finished task is not missing even if its file is gone."""
        return self.get(task_id) is None and self.record(task_id).state is not State.DONE

    def copies(self, task_id: str) -> list[TaskFile]:
        """Every file with this id. The task's own file comes first."""
        return list(self._copies(task_id))

    def _copies(self, task_id: str) -> Iterator[TaskFile]:
        record = self.record(task_id)
        spellings = names.spellings(task_id)
        for state in sorted((State.DONE, *_UNFINISHED), key=lambda state: state is not record.state):
            for name in spellings:
                task_file = self.read(state, name)
                if task_file:
                    yield replace(task_file, record=record)
                    break

    def record(self, task_id: str) -> Record:
        path = f"{self.layout.notes}/{task_id}/record.json"
        signature = files.signature(path)
        if signature is None:
            return NO_RECORD
        cached_signature, record = self._records.get(task_id, (None, NO_RECORD))
        if cached_signature == signature:
            return record
        if self.spellings.lookalike(self.layout.notes, task_id):
            return NO_RECORD
        reliable = files.is_reliable(signature)
        record = _parse_record(files.read_text(path))
        if reliable:
            self._records[task_id] = signature, record
        return record

    def read(self, state: State, name: str) -> TaskFile | None:
        """One file, without its record. None if it is missing, or is not a plain file."""
        if not self.may_be_task(state, name):
            return None
        try:
            status = os.stat(f"{self.layout.folders[state]}/{name}")
            signature = files.signature_of(status)
            cached = self._files.get((state, name))
            if cached and cached.signature == signature and not cached.writing:
                return cached
            if not stat.S_ISREG(status.st_mode) or self.spellings.lookalike(self.layout.folders[state], name):
                return None
            task_file = load_task_file(state, self.layout.folders[state] / name, signature)
        except OSError:
            return None
        self._files[state, name] = task_file
        return task_file

    def lookalike(self, task_id: str) -> str | None:
        """The id of another task whose notes or file the file system would take for this task's.

        The first of them to have a record keeps its name, and so has no lookalike.
        """
        if not self.spellings.ignores_case or self.record(task_id) is not NO_RECORD:
            return None
        with_notes = self.spellings.lookalike(self.layout.notes, task_id)
        if with_notes:
            return with_notes
        for folder in self.layout.folders.values():
            other = names.task_id(self.spellings.lookalike(folder, f"{task_id}.md") or "")
            if other and other != task_id:  # Otherwise only the `.md` is in another case.
                return other
        return None

    def may_be_task(self, state: State, name: str) -> bool:
        """False for a README, unless an earlier mdfleet ran it as a task and put it in this folder."""
        return not names.is_readme(name) or self.record(name[:-3]).state is state

    def preload(self, task_files: Iterable[TaskFile]) -> None:
        """Remember these files as if they had just been read."""
        for task_file in task_files:
            self._files[task_file.state, task_file.path.name] = task_file

    # All unfinished tasks.

    def scan(self, stubs: Mapping[str, Stub] | None = None) -> Scan:
        """Read every unfinished task, except those in `todo/` that have `stubs`."""
        self.has_scanned = True
        for _ in range(_SCAN_ATTEMPTS):
            scan, places = self._list_folders(stubs or {})
            complete = self._read_into(scan, places)
            self._evict_departed(scan)
            if complete:
                break
        return scan

    def read_stubbed(self, scan: Scan, task_ids: Iterable[str]) -> None:
        """Read these tasks into `scan`, if it has left them unread."""
        places = []
        for task_id in task_ids:
            if scan.unread.pop(task_id, None):
                places.append((State.TODO, f"{task_id}.md"))
        self._read_into(scan, places)

    def _list_folders(self, stubs: Mapping[str, Stub]) -> tuple[Scan, list[tuple[State, str]]]:
        """A scan that has read nothing yet, and the folder and name of each file that it must read."""
        # The folders are listed in the order in which tasks mostly move, so that a moving file is seldom missed.
        listed = {state: files.list_folder(self.layout.folders[state]) for state in State if state in _UNFINISHED}
        scan = Scan(reader=self)
        unstubbed = []
        for name in listed[State.TODO]:
            task_id = name[:-3]
            if task_id in stubs and name.endswith(".md"):
                scan.unread[task_id] = stubs[task_id]
            else:
                unstubbed.append(name)
        listed[State.TODO] = unstubbed

        places = []
        for state in _UNFINISHED:
            places += [(state, name) for name in sorted(listed[state])]
        scan.done = DoneFolder(self.layout.folders[State.DONE], len(places), self)
        return scan, places

    def _read_into(self, scan: Scan, places: Iterable[tuple[State, str]]) -> bool:
        """Returns False if a task's file has moved away since its folder was listed."""
        complete = True
        copies: dict[str, list[TaskFile]] = {}
        for state, name in places:
            task_id = names.task_id(name)
            task_file = self.read(state, name) if task_id else None
            if task_file:
                copies.setdefault(task_file.id, []).append(task_file)
                continue
            if not self.may_be_task(state, name):
                continue
            why = _why_not_a_task(self.layout.folders[state] / name)
            if why:
                scan.non_tasks[f"{state}/{name}"] = why
            elif task_id:
                complete = False
        for task_id, found in copies.items():
            self._add_copies(scan, task_id, found)
        return complete

    def _add_copies(self, scan: Scan, task_id: str, copies: list[TaskFile]) -> None:
        """Decide which of the files with one id is the task. The others are duplicates."""
        if scan.unread.pop(task_id, None):
            stubbed = self.read(State.TODO, f"{task_id}.md")
            if stubbed:
                copies.append(stubbed)
        record = self.record(task_id)
        if record is not NO_RECORD:
            copies = [replace(copy, record=record) for copy in copies]
            copies.sort(key=lambda copy: copy.state is not record.state)
        if copies[0].state is record.state or task_id not in scan.done:
            scan.task_files[task_id] = copies.pop(0)
        scan.duplicates += copies

    def _evict_departed(self, scan: Scan) -> None:
        """Keep a long-running process from remembering every task that it has ever seen."""
        limit = 2 * (len(scan.task_files) + len(scan.unread)) + 100
        if len(self._files) > limit or len(self._records) > limit:
            unfinished = scan.unfinished_ids()
            remembered = self._files.copy()  # other threads may be adding to it
            self._files = {place: found for place, found in remembered.items() if found.id in unfinished}
            self._records = {}

    # Links. `model.links` is imported late, since most commands do not need it.

    def without_attachments(self, non_tasks: Mapping[str, str]) -> dict[str, str]:
        """Leave out each file that an unfinished task links to, and each folder that holds such a file."""
        from mdfleet.model import links

        linked: set[str] = set()
        for state in _UNFINISHED:
            for name in files.list_folder(self.layout.folders[state]):
                if names.task_id(name):
                    linked |= self.linked_names(state, name)
        remaining = {}
        for place, why in non_tasks.items():
            path = self.layout.root / place
            candidates = [path.name]
            if path.is_dir() and os.access(path, os.R_OK):
                candidates += os.listdir(path)
            if names.task_id(path.name) or linked.isdisjoint(map(links.comparable_name, candidates)):
                remaining[place] = why
        return remaining

    def linked_names(self, state: State, name: str) -> set[str]:
        """The comparable names of the files and folders in a task's links."""
        from mdfleet.model import links

        try:
            data, _ = files.read_up_to(self.layout.folders[state] / name, READ_LIMIT)
            if b"]" not in data and b"<" not in data:  # Decoding is slow, and every link has one of these.
                return set()
            return links.names_in(Document.decode(data).text)
        except (OSError, BadInput):
            return set()


def _why_not_a_task(path: Path) -> str | None:
    """What to tell the user about a name that could not be read as a task, if anything."""
    if path.is_dir() and not path.name.startswith("."):
        return "a folder; only the files directly in todo/ run"
    if not names.task_id(path.name):
        return names.why_ignored(path.name)
    if os.path.lexists(path):
        return "not a plain file, or a link that leads nowhere"
    return None
