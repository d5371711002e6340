"""Replays the journal on the last commit's task files, to make one commit of each event.

Wherever a task's file is not as the replay left it, a user has changed it by hand, and that is an event too.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from mdfleet.git import trees
from mdfleet.model.events import PERSON, Event
from mdfleet.model.verbs import Verb
from mdfleet.store.audit.commit import Blob, Commit, Tree
from mdfleet.store.audit.repository import task_at
from mdfleet.store.audit.staging import Staged
from mdfleet.store.journal import JournalEntry
from mdfleet.system import files


def commits_of_events(journal: Iterable[JournalEntry], staged: Staged) -> list[Commit]:
    """The commits that turn the old task files into the new ones, oldest first."""
    replay = _Replay(staged)
    for entry in journal:
        replay.add(entry)
    replay.finish()
    return sorted(replay.commits, key=lambda commit: commit.time)


class _Replay:
    def __init__(self, staged: Staged) -> None:
        self.commits: list[Commit] = []
        self._staged = staged
        self._files = _group_by_task(staged.old)  # as the commits so far have left them
        self._final = _group_by_task(staged.new)
        self._last_time: dict[str, float] = {}  # by task
        self._dropped: dict[str, str] = {}  # the tasks that users have added, by the digest of their text

    def add(self, entry: JournalEntry) -> None:
        event = entry.intent.event
        changes: dict[str, Blob | None] = {}
        source_task = task_at(event.source)
        if source_task:
            if not event.copy:
                self._add_changes_before(entry)
            changes[event.source] = None
        elif event.verb == Verb.CANCELLED and not self._final[event.task]:
            changes = dict.fromkeys(self._files[event.task])  # The event already says that the file was deleted.
        if task_at(event.target):
            changes[event.target] = self._version(event.target, event.after)
        if entry.intent.record is not None:
            changes[f"notes/{event.task}/record.json"] = Blob(files.digest(entry.intent.record.encode()))

        commit = Commit.of(event, entry.time, changes)
        commit.author = entry.intent.author
        self._append(commit)

    def finish(self) -> None:
        """Add what users have done since each task's last event."""
        for task_id in dict.fromkeys([*self._final, *self._files]):
            self._add_changes(task_id, dict(self._files[task_id]), self._final[task_id], self._staged.times)

    def _version(self, path: str, digest: str) -> Blob:
        """An earlier version of a task's file, which is taken to have had the mode that the file had last."""
        task_id = task_at(path) or ""
        known = self._final[task_id] or self._files[task_id]
        latest = known.get(path) or next(iter(known.values()), Blob(digest))
        if latest.mode == trees.SYMLINK:
            return latest  # Git records the link, whereas the digest is that of the text behind it.
        return Blob(digest, latest.mode)

    def _add_changes_before(self, entry: JournalEntry) -> None:
        """Add what a user did to bring the file to where the event found it."""
        event = entry.intent.event
        current = self._files[event.task]
        found = {event.source: self._version(event.source, event.before)}
        earlier = {}
        if event.source in current:
            if event.verb == Verb.ANSWERED:
                return  # The edit is the answer itself.
            earlier[event.source] = current[event.source]
        elif current:
            path = next(iter(current))
            earlier[path] = current[path]
        changed_at = min(entry.intent.found_time or entry.time, entry.time)
        self._add_changes(event.task, earlier, found, {event.source: changed_at})

    def _add_changes(self, task_id: str, before: Tree, after: Tree, times: Mapping[str, float]) -> None:
        def add(verb: Verb, why: str, source: str, target: str) -> None:
            changes: dict[str, Blob | None] = {}
            if source:
                changes[source] = None
            if target:
                changes[target] = after[target]
            event = Event(task_id, verb, PERSON, why, source, target)
            self._append(Commit.of(event, times.get(target or source) or time.time(), changes))

        vanished = [path for path in before if path not in after]
        for path, blob in after.items():
            if path in before:
                if before[path].digest != blob.digest:
                    add(Verb.EDITED, f"in {_folder(path)}", path, path)
            elif vanished:
                source = vanished.pop()
                is_edited = before[source].digest != blob.digest
                add(Verb.MOVED, "and edited" if is_edited else "", source, path)
            else:
                add(Verb.ADDED, f"dropped into {_folder(path)}", "", path)
                self._dropped[blob.digest] = task_id
        for path in vanished:
            new_id = self._dropped.get(before[path].digest, task_id)
            if new_id == task_id:
                add(Verb.DELETED, f"from {_folder(path)}", path, "")
            else:
                add(Verb.RENAMED, f"it is now {new_id}", path, "")

    def _append(self, commit: Commit) -> None:
        """A file's times are coarse, and so a commit may be postdated to keep its task's events in order."""
        tasks = {commit.task}
        for path, blob in commit.files.items():
            task_id = task_at(path)
            if not task_id:
                continue
            tasks.add(task_id)
            if blob:
                self._files[task_id][path] = blob
            else:
                self._files[task_id].pop(path, None)
        commit.time = max(commit.time, *(self._last_time.get(task_id, 0) for task_id in tasks))
        self._last_time |= dict.fromkeys(tasks, commit.time)
        self.commits.append(commit)


def _group_by_task(tree: Tree) -> defaultdict[str, Tree]:
    grouped: defaultdict[str, Tree] = defaultdict(dict)
    for path, blob in tree.items():
        task_id = task_at(path)
        if task_id:
            grouped[task_id][path] = blob
    return grouped


def _folder(path: str) -> str:
    return path.partition("/")[0] + "/"
