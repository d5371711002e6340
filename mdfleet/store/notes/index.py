"""`notes/index.md` and the pages behind it, brought up to date within each audit commit.

They are made from what git is about to commit, so no commit holds a dead link. A topic has a page while it holds a
link, and that page is itself a link in the topics above it.
"""

from __future__ import annotations

import contextlib
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.git.command import Git
from mdfleet.model.task import Task
from mdfleet.store.audit import messages
from mdfleet.store.board import Board
from mdfleet.store.notes import artifacts, pages, replies
from mdfleet.store.notes.catalogue import Catalogue, NoteLink
from mdfleet.store.notes.pages import FRONT, PageSection
from mdfleet.system import files

_LOOSE = "notes"  # what is in no task's folder
_TOP = {
    "lanes": ("Lanes", "each lane's memory and tasks"),
    "labels": ("Labels", "tasks by label"),
    "parents": ("Parents", "tasks that were split into others"),
    "tasks": ("All tasks", "every task that left notes, with a topic or without"),
    _LOOSE: ("Other notes", "files that belong to no task"),
}
_FEW = 20  # owners whose files are asked for by name


@contextlib.contextmanager
def opened(board: Board, git: Git, head: str) -> Iterator[NotesIndex]:
    """Commit within this, then `seal`. If that is cut short, the next commit finds pages changed, and rebuilds."""
    path = board.layout.make(board.layout.cache) / "index.sqlite"
    try:
        with contextlib.closing(Catalogue(path)) as catalogue:
            yield NotesIndex(board, git, catalogue, head)
    except sqlite3.Error as error:
        files.remove(path)
        raise MdfleetError(f"the index of the notes could not be written: {error}", "It will be rebuilt.") from None


class NotesIndex:
    def __init__(self, board: Board, git: Git, catalogue: Catalogue, head: str) -> None:
        self._board, self._git, self._catalogue, self._head = board, git, catalogue, head
        self._changed: defaultdict[str, set[bytes]] = defaultdict(set)  # keys, by topic
        self._tasks: dict[str, Task] = {}

    def update(self, staged: Collection[str]) -> list[str]:
        """Take in the paths that differ from the last commit. Returns the pages that were written or deleted."""
        afresh = self._catalogue.head != self._head or any(map(artifacts.is_page, staged))
        if afresh:
            self._catalogue.clear()
            listed = self._git.fields("ls-files", "-z", "--", "notes", "done")
            owners = _owners(filter(artifacts.is_artifact, listed))
        else:  # a task that has left nothing to read is in no page
            owners = _owners(filter(artifacts.is_artifact, staged)) | set(
                filter(self._catalogue.links, _owners(staged))
            )
            listed = self._tracked(owners)
        held: dict[str | None, list[str]] = defaultdict(list)
        for path in listed if owners else ():
            held[_owner(path)].append(path)
        for owner in owners:
            self._note(self._catalogue.replace(f"files of {owner}", self._to_files(owner, held[owner])))

        due = owners | self._changed.keys()
        while due:
            topic = due.pop()
            due |= self._note(self._catalogue.replace(topic, self._to_topic(topic)))
        texts = dict.fromkeys(filter(artifacts.is_page, listed))  # listed only if afresh
        for topic in owners | self._changed.keys():
            if topic in self._changed or self._catalogue.links(topic):
                texts |= pages.render(self._catalogue, topic, self._title(topic), self._changed[topic])
        return [path for path, text in texts.items() if self._write(path, text)]

    def seal(self, head: str) -> None:
        self._catalogue.seal(head)

    def _tracked(self, owners: Collection[str]) -> list[str]:
        """The files that git has of these owners, and maybe others, but none of the index's own pages."""
        ids = [owner.removeprefix("task:") for owner in owners if owner != _LOOSE]
        places = {path for task in ids for path in (f"notes/{task}", f"done/{task}.md")}
        wanted = [*(f":(literal){path}" for path in places), *[":(glob)notes/*"] * (_LOOSE in owners)]
        if len(owners) <= _FEW:
            found = self._git.fields("ls-files", "-z", "--", *wanted) if wanted else []
        else:  # git would try each name on each file
            tops = {path: "/".join(path.split("/", 2)[:2]) for path in self._git.fields("ls-files", "-z")}
            found = [path for path, top in tops.items() if top in places or (top == path and path.startswith("notes/"))]
        return [path for path in found if not artifacts.is_page(path)]

    def _note(self, changed: Collection[NoteLink]) -> set[str]:
        for link in changed:
            self._changed[link.topic].add(link.key)
        return {link.topic for link in changed}

    def _to_files(self, owner: str, paths: Collection[str]) -> Iterator[NoteLink]:
        root, task_id = self._board.layout.root, owner.removeprefix("task:")
        for path in paths:
            if path == f"done/{task_id}.md" and any(map(artifacts.is_artifact, paths)):
                yield pages.link(owner, PageSection.NOTES, path, path, "The task, with its evidence")
            elif not artifacts.is_artifact(path) or (root / path).is_symlink():
                continue
            elif lane := artifacts.lane_of(path):
                yield pages.link(
                    _lane(lane), PageSection.NOTES, f"lane-{lane}.md", path, _latest_fact(self._board, lane)
                )
            else:
                name = path.split("/", 1 if owner == _LOOSE else 2)[-1]
                section = (
                    PageSection.MEMBERS if "/" in name else PageSection.REPLIES if replies.is_reply(name) else None
                )
                yield pages.link(owner, section or PageSection.NOTES, name, path, artifacts.gist(root / path))

    def _to_topic(self, topic: str) -> list[NoteLink]:
        """The links to a topic's page, in the topics above it."""
        kind, _, name = topic.partition(":")
        page = pages.path_of(topic)
        if topic == FRONT or not self._catalogue.links(topic):
            return []
        if topic in _TOP:
            return [pages.link(FRONT, PageSection.TOPICS, _TOP[topic][0], page, _TOP[topic][1])]
        if kind == "task":
            task = self._task(name)
            parts = [
                task.title if task.title != name else "",
                artifacts.first_line(self._board.record(name).work.summary),
            ]
            gist = " — ".join(words.one_line(part, artifacts.GIST) for part in parts if part)
            return [pages.link(above, PageSection.TASKS, name, page, gist) for above in self._topics_of(task)]
        wider = name.rpartition("/")[0] if kind == "label" else ""
        return [pages.link(f"label:{wider}" if wider else f"{kind}s", PageSection.TOPICS, name, page)]

    def _topics_of(self, task: Task) -> Iterator[str]:
        yield "tasks"
        if task.lane:
            yield _lane(task.lane)
        for label in task.labels:
            if levels := [level.strip() for level in words.one_line(label).split("/") if level.strip()]:
                yield f"label:{'/'.join(levels)}"
        if task.parent and task.parent != task.id:
            yield f"task:{words.one_line(task.parent)}"
        elif self._catalogue.links(f"task:{task.id}", PageSection.TASKS.value):
            yield "parents"

    def _task(self, task_id: str) -> Task:
        if task_id not in self._tasks:
            task_file = self._board.get(task_id)
            readable = task_file and not task_file.error and task_file.task
            self._tasks[task_id] = readable or replies.last_known(self._board.layout, task_id)
        return self._tasks[task_id]

    def _title(self, topic: str) -> str:
        kind, _, name = topic.partition(":")
        if kind == "task":
            return ": ".join(dict.fromkeys([name, self._task(name).title]))
        return "Notes" if topic == FRONT else _TOP[topic][0] if topic in _TOP else f"{kind.title()} {name}"

    def _write(self, path: str, text: str | None) -> bool:
        file = self._board.layout.root / path
        old = files.read_text(file)
        foreign = bool(old) and not old.startswith(pages.NOTICE)  # a person's own file
        if file.is_dir() or text == old or (foreign and text is None):
            return False
        if foreign:
            files.rename(file, self._board.layout.notes / f"{file.stem}-{files.digest(old.encode())[:8]}.md")
        if text is None:
            file.unlink(missing_ok=True)
        else:
            self._board.layout.make(file.parent)
            files.atomic_write(file, text, durable=False)
        return True


def _owners(paths: Iterable[str]) -> set[str]:
    return set(filter(None, map(_owner, paths)))


def _owner(path: str) -> str | None:
    """The topic that a change to this file bears on."""
    if task := messages.task_of(path) or artifacts.task_of(path):
        return f"task:{task}"
    return _LOOSE if path.count("/") == 1 and artifacts.is_artifact(path) else None


def _lane(name: str) -> str:
    return f"lane:{words.one_line(name).lower()}"


def _latest_fact(board: Board, lane: str) -> str:
    facts = artifacts.read(board.layout.lane_memory(lane), 2**20).strip().rpartition("\n")[2]
    return f"The lane's memory. Latest: {artifacts.first_line(facts)}"
