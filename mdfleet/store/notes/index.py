"""Brings `notes/index.md` and the pages behind it up to date, as part of each audit commit.

The pages list the files that git is about to commit, so no commit contains a dead link. An update stores the links to
the changed files in the catalogue, then the links to the topics that those changed, and then rewrites their pages.
"""

from __future__ import annotations

import contextlib
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.store.audit.repository import queue_git
from mdfleet.store.board import Board
from mdfleet.store.notes import artifacts, pages
from mdfleet.store.notes.catalogue import Catalogue, NoteLink
from mdfleet.store.notes.topics import OTHER_NOTES, Topics, owner_of
from mdfleet.system import files

_MAX_TOPICS_BY_NAME = 20


@contextlib.contextmanager
def open_index(board: Board, head: str) -> Iterator[NotesIndex]:
    """Call `update`, make the commit, and call `save`. If that is interrupted, the next update rebuilds the index."""
    path = board.layout.make(board.layout.cache) / "index.sqlite"
    try:
        with contextlib.closing(Catalogue(path)) as catalogue:
            yield NotesIndex(board, catalogue, head)
    except sqlite3.Error as error:
        files.remove(path)
        raise MdfleetError(f"the index of the notes could not be written: {error}", "It will be rebuilt.") from None


class NotesIndex:
    """One update of the index, from the queue at commit `head` to what is staged."""

    def __init__(self, board: Board, catalogue: Catalogue, head: str) -> None:
        self._layout = board.layout
        self._catalogue = catalogue
        self._head = head
        self._topics = Topics(board, catalogue)
        self._changed_keys: defaultdict[str, set[bytes]] = defaultdict(set)  # by topic

    def update(self, changed: Collection[str]) -> list[str]:
        """Index the paths that differ from the last commit. Returns the pages that were written or deleted."""
        texts: dict[str, str | None] = {}
        if self._catalogue.head != self._head or any(artifacts.is_page(path) for path in changed):
            self._catalogue.clear()
            tracked = queue_git(self._layout).fields("ls-files", "-z", "--", "notes", "done")
            owners = _owners_of(path for path in tracked if artifacts.is_artifact(path))
            texts = {path: None for path in tracked if artifacts.is_page(path)}  # deleted, unless rendered again
        else:
            owners = _owners_of(path for path in changed if artifacts.is_artifact(path))
            # A change to a task's file or record matters only if the task has a page.
            owners |= {owner for owner in _owners_of(changed) if self._catalogue.has_links(owner)}
            tracked = _tracked_files(self._layout, owners)

        self._link_files(owners, tracked)
        self._link_topics(owners)
        for topic in owners | self._changed_keys.keys():
            if topic in self._changed_keys or self._catalogue.has_links(topic):
                texts |= pages.render(self._catalogue, topic, self._topics.title(topic), self._changed_keys[topic])
        return [path for path, text in texts.items() if _write_page(self._layout, path, text)]

    def save(self, head: str) -> None:
        self._catalogue.save(head)

    def _link_files(self, owners: set[str], tracked: Iterable[str]) -> None:
        if not owners:
            return
        paths_by_owner = defaultdict(list)
        for path in tracked:
            paths_by_owner[owner_of(path)].append(path)
        for owner in owners:
            self._replace_links(f"files of {owner}", self._topics.links_to_files(owner, paths_by_owner[owner]))

    def _link_topics(self, owners: set[str]) -> None:
        """Update the links to each changed topic, and so on upwards until no link changes."""
        pending = owners | self._changed_keys.keys()
        while pending:
            topic = pending.pop()
            pending |= self._replace_links(topic, self._topics.links_to_topic(topic))

    def _replace_links(self, source: str, links: Iterable[NoteLink]) -> set[str]:
        """Returns the topics that gained or lost a link."""
        changed_links = self._catalogue.replace_links(source, links)
        for link in changed_links:
            self._changed_keys[link.topic].add(link.key)
        return {link.topic for link in changed_links}


def _owners_of(paths: Iterable[str]) -> set[str]:
    owners = {owner_of(path) for path in paths}
    return {owner for owner in owners if owner}


def _tracked_files(layout: Layout, owners: Collection[str]) -> list[str]:
    """The files in git's index that belong to these topics, and perhaps some that do not."""
    if not owners:
        return []
    git = queue_git(layout)
    wanted = set()
    for owner in owners:
        if owner != OTHER_NOTES:
            task_id = owner.removeprefix("task:")
            wanted.update([f"notes/{task_id}", f"done/{task_id}.md"])

    if len(owners) <= _MAX_TOPICS_BY_NAME:
        pathspecs = [f":(literal){path}" for path in wanted]
        if OTHER_NOTES in owners:
            pathspecs.append(":(glob)notes/*")
        return git.fields("ls-files", "-z", "--", *pathspecs)

    # Git tries each pathspec on each file, so with many of them it is quicker to filter the whole list here.
    found = []
    for path in git.fields("ls-files", "-z"):
        parts = path.split("/", 2)
        if "/".join(parts[:2]) in wanted or (parts[0] == "notes" and len(parts) == 2):
            found.append(path)
    return found


def _write_page(layout: Layout, path: str, text: str | None) -> bool:
    """Write the page, or delete it if `text` is None. Returns whether anything changed."""
    file = layout.root / path
    old_text = files.read_text(file)
    if file.is_dir() or text == old_text:
        return False

    is_users_file = bool(old_text) and not old_text.startswith(pages.NOTICE)
    if text is None:
        if is_users_file:
            return False
        file.unlink(missing_ok=True)
        return True

    if is_users_file:
        files.rename(file, layout.notes / f"{file.stem}-{files.digest(old_text.encode())[:8]}.md")
    layout.make(file.parent)
    files.atomic_write(file, text, durable=False)
    return True
