"""How each recurring task stands: its file, its history, its next turn and what holds that back. Nothing is written."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mdfleet.model import instance_ids, names
from mdfleet.recurring import history, template
from mdfleet.recurring.history import Baseline, History
from mdfleet.recurring.template import Template
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.system import files


@dataclass(frozen=True)
class Recurrence:
    template: Template
    history: History
    due: float | None  # the next turn, which may be overdue; None if the file is invalid or switched off
    held_by: str | None  # the unfinished instance that an overdue turn waits for

    def is_due(self, now: float) -> bool:
        return self.due is not None and self.due <= now and not self.held_by

    @property
    def trouble(self) -> str | None:
        """How `when` failed at the last turn, unless the command has been edited since."""
        skip = self.history.skip
        if skip and skip.is_trouble and skip.command == self.template.when:
            return skip.why
        return None


@dataclass(frozen=True)
class Survey:
    recurrences: list[Recurrence]
    histories: dict[str, History]  # as they are to be stored, including those of files that are gone


def take(board: Board, snapshot: BoardSnapshot) -> Survey:
    templates = template.read_all(board.layout, snapshot.config)
    histories = history.load(board.layout)
    _follow_renames(histories, templates)
    recurrences = []
    for each in templates:
        past = histories.get(each.name, History())
        due = None
        held_by = None
        if each.schedule and not each.error:
            past = _brought_up_to_date(histories.get(each.name) or _rebuild(board, each), each, snapshot.now)
            histories[each.name] = past
            if not each.switched_off_by:
                due = each.schedule.next_turn(past.last_turn, past.since)
        if due is not None and due <= snapshot.now:
            held_by = _unfinished_instance(snapshot, each.name, past)
        recurrences.append(Recurrence(each, past, due, held_by))
    return Survey(recurrences, histories)


def _follow_renames(histories: dict[str, History], templates: list[Template]) -> None:
    """A new file takes over the history of a file that is gone, if it has the same contents, or else the same title."""
    present = {each.name for each in templates}
    for is_same in (_has_same_contents, _has_same_title):
        for each in templates:
            old_names = [name for name, past in histories.items() if name not in present and is_same(each, past)]
            if old_names and each.name not in histories:
                histories[each.name] = histories.pop(old_names[-1])


def _has_same_contents(current: Template, past: History) -> bool:
    return current.digest == past.digest


def _has_same_title(current: Template, past: History) -> bool:
    return current.task is not None and current.task.title == past.title


def _rebuild(board: Board, new: Template) -> History:
    """A queue that was cloned or restored has no history, but its instances' names tell when the last turn was."""
    listed = [name for folder in board.layout.folders.values() for name in files.list_folder(folder)]
    filed = []
    for name in listed:
        task_id = names.task_id(name) or ""
        time = instance_ids.time_of(task_id, new.name)
        if time is not None:
            filed.append((time, task_id))
    if not filed:
        return History()
    filed.sort()
    last_turn, _ = filed[-1]
    latest = tuple(task_id for _, task_id in filed[-history.REMEMBERED_INSTANCES :])
    return History(last_turn=last_turn, instances=latest, baseline=Baseline(last_turn, commit=""))


def _brought_up_to_date(past: History, current: Template, now: float) -> History:
    """Take account of an edit, and of a clock that was set back."""
    assert current.schedule and current.task
    schedule = "" if current.switched_off_by else str(current.schedule)
    if schedule != past.schedule:
        past = replace(past, schedule=schedule, since=current.changed)
    if past.last_turn and past.last_turn > now + current.schedule.longest_setback:
        past = replace(past, last_turn=now)
    return replace(past, digest=current.digest, title=current.task.title, since=min(past.since, now))


def _unfinished_instance(snapshot: BoardSnapshot, name: str, past: History) -> str | None:
    """Any instance counts, since an old one may have been retried or given a follow-up."""
    for task_id in snapshot.scan.unfinished_ids():
        if task_id in past.instances or instance_ids.time_of(task_id, name) is not None:
            return task_id
    return None
