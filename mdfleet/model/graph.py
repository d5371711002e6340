"""The dependency graph: dependents and cycles. Nothing here recurses, so a chain may be of any length."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from itertools import chain

Graph = Mapping[str, Sequence[str]]  # each task's dependencies
_MAX_CYCLE_SHOWN = 20


def dependents(graph: Graph, task: str) -> list[str]:
    """Return the tasks that wait on `task`, directly or not, with the nearest first."""
    direct_dependents = _reverse(graph)
    found = [task]
    for current in found:
        found += direct_dependents.pop(current, [])
    return [name for name in dict.fromkeys(found) if name != task]


def dependent_counts(graph: Graph) -> dict[str, int]:
    """Count the tasks that wait on each task, directly or not."""
    counts, _ = _count_in_topological_order(graph)
    return counts


def cycles(graph: Graph) -> dict[str, list[str]]:
    """Map each task on a cycle to the path from it back to itself. The end of a long path is shown as `…`."""
    _, found = counts_and_cycles(graph)
    return found


def counts_and_cycles(graph: Graph) -> tuple[dict[str, int], dict[str, list[str]]]:
    """Return `dependent_counts` and `cycles`, from one walk of the graph."""
    counts, unreached = _count_in_topological_order(graph)
    if not unreached:
        return counts, {}

    # A task on a cycle is unreached from both directions.
    _, unreached_in_reverse = _count_in_topological_order(_reverse(graph))
    found: dict[str, list[str]] = {}
    for start in sorted(unreached & unreached_in_reverse):
        if start in found:
            continue
        cycle = _shortest_cycle(graph, start)
        for index, task in enumerate(cycle):
            found.setdefault(task, _cycle_from(cycle, index))
    return counts, found


def _count_in_topological_order(graph: Graph) -> tuple[dict[str, int], set[str]]:
    """Visit each task after all of its dependents.

    Return the number of dependents of each task, and the tasks that were never reached because of a cycle.
    """
    unvisited_dependents = dict(Counter(chain.from_iterable(graph.values())))
    order = [task for task, dependencies in graph.items() if dependencies and task not in unvisited_dependents]
    # Each task's set of dependents is a bit mask, so that a union of thousands of tasks stays cheap.
    masks: dict[str, int] = {}
    for index, task in enumerate(order):
        task_and_dependents = masks.get(task, 0) | (1 << index)
        for dependency in graph.get(task, ()):
            masks[dependency] = masks.get(dependency, 0) | task_and_dependents
            unvisited_dependents[dependency] -= 1
            if unvisited_dependents[dependency] == 0:
                order.append(dependency)
    counts = {task: mask.bit_count() for task, mask in masks.items()}
    unreached = {task for task, remaining in unvisited_dependents.items() if remaining}
    return counts, unreached


def _reverse(graph: Graph) -> dict[str, list[str]]:
    direct_dependents: dict[str, list[str]] = {}
    for task, dependencies in graph.items():
        for dependency in dependencies:
            direct_dependents.setdefault(dependency, []).append(task)
    return direct_dependents


def _shortest_cycle(graph: Graph, start: str) -> list[str]:
    """Return the tasks on the shortest cycle through `start`, beginning with it. The list is empty if there is none."""
    came_from: dict[str, str] = {}
    pending = deque([start])
    while pending and start not in came_from:
        current = pending.popleft()
        for dependency in graph.get(current, ()):
            if dependency not in came_from:
                came_from[dependency] = current
                pending.append(dependency)
    if start not in came_from:
        return []

    path = [came_from[start]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]


def _cycle_from(cycle: list[str], index: int) -> list[str]:
    length = min(len(cycle), _MAX_CYCLE_SHOWN)
    path = [cycle[(index + step) % len(cycle)] for step in range(length)]
    if length < len(cycle):
        path.append("…")
    return [*path, cycle[index]]
