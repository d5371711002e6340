"""Finds a commit for each changed file that is not a task's own: notes, attachments, lanes and settings.

A file goes with the event that explains it. Without one, it gets a commit of its own.
"""

from __future__ import annotations

import time
from collections import defaultdict

from mdfleet import words
from mdfleet.config.layout import SETTINGS
from mdfleet.model.events import PERSON, SUPERVISOR, Event
from mdfleet.model.states import State
from mdfleet.model.verbs import Verb
from mdfleet.store.audit.commit import Blob, Commit
from mdfleet.store.audit.repository import task_at
from mdfleet.store.audit.staging import Staged
from mdfleet.store.board import Board
from mdfleet.store.notes import artifacts, replies

_NEW_QUEUE = (Verb.CREATED, Verb.ADOPTED, Verb.RESTORED)
_SAME_MOMENT = 1.0  # A note that changed this many seconds before an event was written for that event.


def add_to(commits: list[Commit], board: Board, staged: Staged) -> list[Commit]:
    """Complete the commits of the events, so that the last one holds all that is staged."""
    placer = _Placer(commits, board, staged)
    for path, blob in _left_over(commits, staged).items():
        changed_at = staged.times.get(path) or time.time()
        placer.commit_for(path, changed_at).files[path] = blob
    return sorted([*commits, *placer.new_commits.values()], key=lambda commit: commit.time)


def _left_over(commits: list[Commit], staged: Staged) -> dict[str, Blob | None]:
    written: dict[str, Blob | None] = dict(staged.old)
    for commit in commits:
        written |= commit.files
    paths = sorted({*written, *staged.new})
    return {path: staged.new.get(path) for path in paths if written.get(path) != staged.new.get(path)}


class _Placer:
    def __init__(self, commits: list[Commit], board: Board, staged: Staged) -> None:
        self.new_commits: dict[str, Commit] = {}  # by the file or folder that each is about
        self._board = board
        self._staged = staged
        self._reply_times = {
            artifacts.task_of(path): saved_at
            for path, saved_at in staged.times.items()
            if replies.is_reply(path.rpartition("/")[2])
        }
        self._by_task: defaultdict[str, list[Commit]] = defaultdict(list)
        self._by_path: dict[str, Commit] = {}  # the last commit whose event touched the path
        self._last_by_verb: dict[Verb, Commit] = {}  # of those about the queue or its memory
        for commit in commits:
            (event,) = commit.events
            self._by_task[commit.task].append(commit)
            self._by_path |= dict.fromkeys([*commit.files, *event.attachments], commit)
            if event.verb == Verb.REMEMBERED or not (event.task or event.by == SUPERVISOR):
                self._last_by_verb[event.verb] = commit

    def commit_for(self, path: str, changed_at: float) -> Commit:
        if path in self._by_path:
            return self._by_path[path]
        if artifacts.is_page(path):
            return self._own("index", Commit("", SUPERVISOR, time.time(), summary="updated the index of the notes"))
        task_id = task_at(path) or artifacts.task_of(path)
        if task_id:
            return self._commit_for_note(task_id, path, changed_at)
        for verb in (*_verbs_that_change(path), *_NEW_QUEUE):
            if verb in self._last_by_verb:
                return self._last_by_verb[verb]
        place = "/".join(path.split("/")[:2])
        verb = Verb.EDITED
        if place == path and path not in self._staged.old:
            verb = Verb.ADDED
        elif place == path and path not in self._staged.new:
            verb = Verb.DELETED
        return self._own(place, Commit.of(Event("", verb, PERSON, words.one_line(place)), changed_at, {}))

    def _commit_for_note(self, task_id: str, path: str, changed_at: float) -> Commit:
        """While a task is in `doing/`, its notes are taken to be written by its agent or its workflow."""
        commits = self._by_task[task_id]
        is_bookkeeping = path.endswith(".json")
        for commit in commits:
            if commit.time < changed_at:
                continue
            was_at_work = commit.events[0].source.startswith(State.DOING)
            if was_at_work or is_bookkeeping or commit.time < changed_at + _SAME_MOMENT:
                return commit
            break
        if is_bookkeeping and commits:
            return commits[-1]

        # A run that was paused or cancelled saves its notes, and then its reply, after the task has left doing/.
        came_with_reply = 0 <= self._reply_times.get(task_id, 0) - changed_at < _SAME_MOMENT
        by = PERSON
        if is_bookkeeping or came_with_reply or self._board.record(task_id).state is State.DOING:
            by = SUPERVISOR
        return self._own(f"notes/{task_id} by {by}", Commit(task_id, by, changed_at, summary="updated its notes"))

    def _own(self, key: str, commit: Commit) -> Commit:
        """The commit for all the files that share `key`, dated by the last of them."""
        shared = self.new_commits.setdefault(key, commit)
        shared.time = max(shared.time, commit.time)
        return shared


def _verbs_that_change(path: str) -> tuple[Verb, ...]:
    if path == SETTINGS:
        return (Verb.CONFIGURED,)
    if path.startswith("lanes/"):
        return (Verb.GIVEN_LANES, Verb.EDITED)
    if artifacts.lane_of(path):
        return (Verb.REMEMBERED,)
    return ()
