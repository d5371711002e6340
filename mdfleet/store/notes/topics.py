"""The structure of the notes' index: which topic links to which files, and to which other topics.

A topic is a page of the index, with its subpages. Its name is one of `_TOP_TOPICS`, or else `task:ID`, `lane:NAME` or
`label:NAME`. A topic has a page only while it has a link, and the topics above it then link to that page.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from mdfleet import words
from mdfleet.model.task import Task
from mdfleet.store.audit.repository import task_at
from mdfleet.store.board import Board
from mdfleet.store.notes import artifacts, replies
from mdfleet.store.notes.catalogue import Catalogue, NoteLink
from mdfleet.store.notes.pages import FRONT_TOPIC, PageSection, make_link, page_path

OTHER_NOTES = "notes"  # the topic of the files that are in no task's folder
_TOP_TOPICS = {  # the title and summary of each
    "lanes": ("Lanes", "each lane's memory and tasks"),
    "labels": ("Labels", "tasks by label"),
    "parents": ("Parents", "tasks that were split into others"),
    "tasks": ("All tasks", "every task that left notes, with a topic or without"),
    OTHER_NOTES: ("Other notes", "files that belong to no task"),
}
_MAX_MEMORY_BYTES = 2**20


def owner_of(path: str) -> str | None:
    """The topic that a file belongs to: its task's, or OTHER_NOTES."""
    task_id = task_at(path) or artifacts.task_of(path)
    if task_id:
        return f"task:{task_id}"
    if path.count("/") == 1 and artifacts.is_artifact(path):
        return OTHER_NOTES
    return None


class Topics:
    """Works out topics' titles and links. It reads each task once, so use a new instance for each update."""

    def __init__(self, board: Board, catalogue: Catalogue) -> None:
        self._board = board
        self._catalogue = catalogue
        self._tasks: dict[str, Task] = {}

    def title(self, topic: str) -> str:
        if topic == FRONT_TOPIC:
            return "Notes"
        if topic in _TOP_TOPICS:
            title, _ = _TOP_TOPICS[topic]
            return title
        kind, _, name = topic.partition(":")
        if kind != "task":
            return f"{kind.title()} {name}"
        task_title = self._task(name).title
        return name if task_title == name else f"{name}: {task_title}"

    def links_to_files(self, owner: str, paths: Collection[str]) -> Iterator[NoteLink]:
        """The links to the files that belong to the topic `owner`."""
        notes = [path for path in paths if artifacts.is_artifact(path)]
        done_file = f"done/{owner.removeprefix('task:')}.md"
        if notes and done_file in paths:
            yield make_link(owner, PageSection.NOTES, done_file, done_file, "The task, with its evidence")
        for path in notes:
            if not (self._board.layout.root / path).is_symlink():
                yield self._link_to_note(owner, path)

    def links_to_topic(self, topic: str) -> list[NoteLink]:
        """The links to a topic's page, which the topics above it hold."""
        if topic == FRONT_TOPIC or not self._catalogue.has_links(topic):
            return []
        page = page_path(topic)
        if topic in _TOP_TOPICS:
            title, summary = _TOP_TOPICS[topic]
            return [make_link(FRONT_TOPIC, PageSection.TOPICS, title, page, summary)]

        kind, _, name = topic.partition(":")
        if kind == "task":
            summary = self._task_summary(name)
            return [make_link(above, PageSection.TASKS, name, page, summary) for above in self._topics_above(name)]
        if kind == "label" and "/" in name:
            above = f"label:{name.rpartition('/')[0]}"
        else:
            above = f"{kind}s"
        return [make_link(above, PageSection.TOPICS, name, page)]

    def _link_to_note(self, owner: str, path: str) -> NoteLink:
        lane = artifacts.lane_of(path)
        if lane:
            return make_link(_lane_topic(lane), PageSection.NOTES, f"lane-{lane}.md", path, self._lane_summary(lane))

        name = path.split("/", 2)[-1]  # without notes/ and the task's folder
        if "/" in name:
            section = PageSection.MEMBERS
        elif replies.is_reply(name):
            section = PageSection.REPLIES
        else:
            section = PageSection.NOTES
        return make_link(owner, section, name, path, artifacts.summarise_file(self._board.layout.root / path))

    def _lane_summary(self, lane: str) -> str:
        memory = artifacts.read(self._board.layout.lane_memory(lane), _MAX_MEMORY_BYTES)
        last_line = memory.strip().rpartition("\n")[2]
        return f"The lane's memory. Latest: {artifacts.summarise_text(last_line)}"

    def _task_summary(self, task_id: str) -> str:
        parts = []
        title = self._task(task_id).title
        if title != task_id:
            parts.append(title)
        parts.append(artifacts.summarise_text(self._board.record(task_id).work.summary))
        return " — ".join(words.one_line(part, artifacts.SUMMARY_LENGTH) for part in parts if part)

    def _topics_above(self, task_id: str) -> Iterator[str]:
        task = self._task(task_id)
        yield "tasks"
        if task.lane:
            yield _lane_topic(task.lane)
        for label in task.labels:
            levels = [level.strip() for level in words.one_line(label).split("/") if level.strip()]
            if levels:
                yield f"label:{'/'.join(levels)}"
        if task.parent and task.parent != task.id:
            yield f"task:{words.one_line(task.parent)}"
        elif self._catalogue.has_links(f"task:{task.id}", PageSection.TASKS.value):
            yield "parents"

    def _task(self, task_id: str) -> Task:
        if task_id not in self._tasks:
            task_file = self._board.get(task_id)
            if task_file and not task_file.error:
                self._tasks[task_id] = task_file.task
            else:
                self._tasks[task_id] = replies.task_from_replies(self._board.layout, task_id)
        return self._tasks[task_id]


def _lane_topic(lane: str) -> str:
    return f"lane:{words.one_line(lane).lower()}"
