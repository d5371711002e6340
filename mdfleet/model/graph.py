"""The dependency graph. Nothing here recurses, so a chain may be of any length."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from itertools import chain

Graph = Mapping[str, Sequence[str]]  # each task's dependencies
_SHOWN = 20


def _peel(graph: Graph) -> tuple[dict[str, int], set[str]]:
    """Remove tasks that nothing depends on until none is left: each one's dependents as bits, and what remains."""
    waiting = dict(Counter(chain.from_iterable(graph.values())))
    free = [task for task, needs in graph.items() if needs and task not in waiting]
    above: dict[str, int] = {}
    for bit, task in enumerate(free):
        for need in graph.get(task, ()):
            above[need] = above.get(need, 0) | above.get(task, 0) | 1 << bit
            waiting[need] -= 1
            if not waiting[need]:
                free.append(need)
    return above, {task for task, count in waiting.items() if count}


def dependent_counts(graph: Graph) -> dict[str, int]:
    """How many tasks wait on each one, directly or not."""
    return counts_and_cycles(graph)[0]


def dependents(graph: Graph, task: str) -> list[str]:
    """The tasks that wait on `task`, nearest first."""
    users = _reversed(graph)
    found = [task]
    for current in found:
        found += users.pop(current, [])
    return [name for name in dict.fromkeys(found) if name != task]


def _reversed(graph: Graph) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {}
    for user, needs in graph.items():
        for need in needs:
            users.setdefault(need, []).append(user)
    return users


def cycles(graph: Graph) -> dict[str, list[str]]:
    """For each task on a cycle, the way from it back to itself. The end of a long way is left out, as `…`."""
    return counts_and_cycles(graph)[1]


def counts_and_cycles(graph: Graph) -> tuple[dict[str, int], dict[str, list[str]]]:
    found: dict[str, list[str]] = {}
    above, under = _peel(graph)
    for start in sorted(under and under & _peel(_reversed(graph))[1]):
        if start not in found and (path := _way_back(graph, start)):
            for index, task in enumerate(path):
                way = [path[(index + step) % len(path)] for step in range(min(len(path), _SHOWN))]
                found.setdefault(task, [*way, *(["…"] if len(path) > _SHOWN else []), task])
    return {task: bits.bit_count() for task, bits in above.items()}, found


def _way_back(graph: Graph, start: str) -> list[str]:
    came_from: dict[str, str] = {}
    pending = deque([start])
    while pending and start not in came_from:
        current = pending.popleft()
        for need in graph.get(current, ()):
            if need not in came_from:
                came_from[need] = current
                pending.append(need)
    path = [came_from[start]] if start in came_from else []
    while path and path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]
