"""The tasks in each merge queue, in their order, and which of them are being checked."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import groupby

from mdfleet.model.states import Phase, State
from mdfleet.store.merge_progress import Stage
from mdfleet.store.task_file import TaskFile
from mdfleet.store.view import View


@dataclass(frozen=True)
class MergeQueueInfo:
    """The merge queue of one target. Each list holds ids, and the first in line comes first."""

    repo: str
    target: str
    tasks: list[str]
    checking: list[str]
    suspects: list[str]


def in_order(view: View) -> list[TaskFile]:
    """Return the tasks that are handed in, by target and then by place. Those without a place come last."""

    def position(task_file: TaskFile) -> tuple[tuple[str, str], float, float]:
        place = view.place(task_file)
        number = place.number if place else math.inf
        return _target_of(task_file), number, task_file.record.work.handed_in

    doing = [task_file for task_file in view.unfinished() if task_file.state is State.DOING]
    return sorted((task_file for task_file in doing if task_file.record.phase is Phase.LANDING), key=position)


def describe(view: View) -> list[MergeQueueInfo]:
    queues = []
    for (repo, target), task_files in groupby(in_order(view), _target_of):
        places = {task_file.id: view.place(task_file) for task_file in task_files}
        checking = [task_id for task_id, place in places.items() if place and place.stage is Stage.CHECKING]
        suspects = [task_id for task_id, place in places.items() if place and place.is_suspect]
        queues.append(MergeQueueInfo(repo, target, list(places), checking, suspects))
    return queues


def _target_of(task_file: TaskFile) -> tuple[str, str]:
    return task_file.record.claim.repo, task_file.record.claim.target
