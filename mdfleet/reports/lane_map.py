"""Who owns, holds and waits for which paths."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import PurePosixPath
from typing import Any

from mdfleet.model import globs
from mdfleet.model.ownership import PathLock
from mdfleet.store.view import View


def describe(view: View, tracked: Sequence[str]) -> dict[str, Any]:
    config = view.snapshot.config
    holders = [holder for holder in view.holders if holder.patterns or holder.files]
    waits = {task_file.id: wait for task_file in view.unfinished() if (wait := view.wait(task_file)) and wait.for_paths}
    lanes = [
        {
            "name": lane.name,
            "owns": lane.owns,
            "agent": lane.agent,
            "model": lane.model,
            "check": lane.check,
            "holders": [holder.task for holder in holders if holder.clashes(PathLock("", holder.repo, lane.owns))],
            "waiters": [
                task for task in waits if (resolved := view.snapshot.resolved.get(task)) and resolved.lane == lane
            ],
        }
        for lane in config.lanes.values()
    ]
    overlaps = [
        {"lanes": [first.name, second.name], "patterns": pair}
        for first, second in combinations(config.lanes.values(), 2)
        for pair in product(first.owns, second.owns)
        if globs.overlap(*pair)
    ]
    spoken_for = [
        *config.settings.shared,
        *config.settings.protected,
        *(p for lane in config.lanes.values() for p in lane.owns),
    ]
    return {
        "lanes": lanes,
        "holders": [{"id": holder.task, "paths": holder.patterns or sorted(holder.files)} for holder in holders],
        "waiters": [{"id": task, "waiting_for": wait.tasks, "why": wait.why} for task, wait in waits.items()],
        "overlaps": overlaps,
        "unowned": unowned(tracked, spoken_for),
    }


def unowned(tracked: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The files that match no pattern. A folder of several such files, and no others, is named once."""
    free = {path for path in tracked if not globs.matches(patterns, path)}
    mixed = {folder for path in tracked if path not in free for folder in PurePosixPath(path).parents}
    groups: dict[str, list[str]] = {}
    for path in sorted(free):
        folder = next((parent for parent in PurePosixPath(path).parents[-2::-1] if parent not in mixed), None)
        groups.setdefault(f"{folder}/" if folder else path, []).append(path)
    return [name if len(paths) > 1 else paths[0] for name, paths in groups.items()]
