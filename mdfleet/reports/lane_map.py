"""Which lanes own which paths, and which tasks hold or wait for them. The keys are those of `mdfleet lanes --json`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from pathlib import PurePosixPath

from mdfleet.model import globs
from mdfleet.model.lane import Lane
from mdfleet.model.ownership import PathLock
from mdfleet.store.view import Json, View


def describe(view: View, tracked: Sequence[str]) -> Json:
    """Describe the lanes as they are at present. `tracked` lists the repository's files."""
    config = view.snapshot.config
    lanes = config.lanes.values()
    holders = [holder for holder in view.holders if holder.patterns or holder.files]
    waiters = list(_waiters(view))
    owned_patterns = [*config.settings.shared, *config.settings.protected]
    for lane in lanes:
        owned_patterns += lane.owns
    return {
        "lanes": [_describe_lane(view, lane, holders, waiters) for lane in lanes],
        "holders": [{"id": holder.task, "paths": holder.patterns or sorted(holder.files)} for holder in holders],
        "waiters": waiters,
        "overlaps": list(_overlaps(lanes)),
        "unowned": unowned(tracked, owned_patterns),
    }


def _waiters(view: View) -> Iterator[Json]:
    for task_file in view.unfinished():
        wait = view.wait(task_file)
        if wait and wait.for_paths:
            yield {"id": task_file.id, "waiting_for": wait.tasks, "why": wait.why}


def _describe_lane(view: View, lane: Lane, holders: Sequence[PathLock], waiters: Sequence[Json]) -> Json:
    waiting_in_lane = []
    for waiter in waiters:
        resolved = view.snapshot.resolved.get(waiter["id"])
        if resolved and resolved.lane == lane:
            waiting_in_lane.append(waiter["id"])
    return {
        "name": lane.name,
        "owns": lane.owns,
        "agent": lane.agent,
        "model": lane.model,
        "check": lane.check,
        "holders": [holder.task for holder in holders if holder.clashes(PathLock("", holder.repo, lane.owns))],
        "waiters": waiting_in_lane,
    }


def _overlaps(lanes: Iterable[Lane]) -> Iterator[Json]:
    for first, second in combinations(lanes, 2):
        for patterns in product(first.owns, second.owns):
            if globs.overlap(*patterns):
                yield {"lanes": [first.name, second.name], "patterns": patterns}


def unowned(tracked: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The files that match no pattern. A folder with several such files and no others is listed in their place."""
    unowned_files = []
    folders_with_owned_files: set[PurePosixPath] = set()
    for path in tracked:
        if globs.matches(patterns, path):
            folders_with_owned_files.update(PurePosixPath(path).parents)
        else:
            unowned_files.append(path)

    groups = defaultdict(list)
    for path in sorted(set(unowned_files)):
        groups[_outermost_unowned(path, folders_with_owned_files)].append(path)
    return [name if len(paths) > 1 else paths[0] for name, paths in groups.items()]


def _outermost_unowned(path: str, folders_with_owned_files: set[PurePosixPath]) -> str:
    """The outermost folder around the file that has no owned file, or else the file itself."""
    folders = PurePosixPath(path).parents[:-1]  # The last parent is the repository's root.
    for folder in reversed(folders):
        if folder not in folders_with_owned_files:
            return f"{folder}/"
    return path
