"""Draws tasks as a tree and as a Mermaid flowchart. Nothing here recurses, so a chain may be of any length."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mdfleet import words

TaskJson = Mapping[str, Any]
StateOf = Callable[[str], str]  # gives the state of any id, even of a task that is not listed

_MAX_INDENTED_DEPTH = 12
_MERMAID_STYLES = {
    "todo": "fill:#f3f4f6,stroke:#6b7280",
    "doing": "fill:#cffafe,stroke:#0e7490",
    "blocked": "fill:#fef3c7,stroke:#b45309",
    "done": "fill:#dcfce7,stroke:#15803d",
    "missing": "fill:#fee2e2,stroke:#b91c1c",
}


class _TreeNode(NamedTuple):
    task: TaskJson
    depth: int = 0
    prefix: str = ""  # of the task's own line
    child_indent: str = ""  # of the lines below it


def tree(tasks: Sequence[TaskJson], state_of: StateOf) -> Iterator[str]:
    """A line for each task, under its parent."""
    by_id = {task["id"]: task for task in tasks}
    children = defaultdict(list)
    for task in tasks:
        children[task["parent"]].append(task)

    shown: set[str] = set()
    for task in tasks:
        if task["id"] in shown:
            continue
        stack = [_TreeNode(_root_of(task, by_id))]
        while stack:
            node = stack.pop()
            shown.add(node.task["id"])
            yield _tree_line(node, state_of)
            unshown = [child for child in children[node.task["id"]] if child["id"] not in shown]
            stack += [_child_node(node, child, is_last=child is unshown[-1]) for child in reversed(unshown)]


def _root_of(task: TaskJson, by_id: Mapping[str, TaskJson]) -> TaskJson:
    """The task's furthest listed ancestor. If the parents form a cycle, this is a task in the cycle."""
    visited = set()
    while task["parent"] in by_id and task["id"] not in visited:
        visited.add(task["id"])
        task = by_id[task["parent"]]
    return task


def _child_node(parent: _TreeNode, child: TaskJson, is_last: bool) -> _TreeNode:
    depth = parent.depth + 1
    indent = parent.child_indent
    if depth > _MAX_INDENTED_DEPTH:
        return _TreeNode(child, depth, indent + "… ", indent)
    if is_last:
        return _TreeNode(child, depth, indent + "└─ ", indent + "   ")
    return _TreeNode(child, depth, indent + "├─ ", indent + "│  ")


def _tree_line(node: _TreeNode, state_of: StateOf) -> str:
    def with_state(task_id: str) -> str:
        return f"{words.one_line(task_id)} [{state_of(task_id)}]"

    task = node.task
    line = f"{node.prefix}{task['id']} [{task['state']}]"
    if task["title"] != task["id"]:
        line += f" {words.one_line(task['title'], 70)}"
    indent_shows_parent = 0 < node.depth <= _MAX_INDENTED_DEPTH
    if task["parent"] and not indent_shows_parent:
        line += f" · part of {with_state(task['parent'])}"
    if task["depends_on"]:
        line += " · after " + ", ".join(with_state(dependency) for dependency in task["depends_on"])
    return line


def mermaid(tasks: Sequence[TaskJson], state_of: StateOf) -> Iterator[str]:
    """A solid arrow leads from a dependency to the task that waits for it, and a dotted one from parent to child."""
    by_id = {task["id"]: task for task in tasks}
    edges = []
    for task in tasks:
        edges += [(dependency, "-->", task["id"]) for dependency in task["depends_on"]]
    edges += [(task["parent"], "-.->", task["id"]) for task in tasks if task["parent"]]

    # Nodes are numbered, because an id may contain any character, or be a keyword such as `end`.
    task_ids = dict.fromkeys([*by_id, *(source for source, _, _ in edges)])
    nodes = {task_id: f"t{number}" for number, task_id in enumerate(task_ids)}

    yield "flowchart TD"
    for task_id, node in nodes.items():
        yield f"    {node}{_shape(task_id, by_id.get(task_id), state_of(task_id))}"
    for source, arrow, target in edges:
        yield f"    {nodes[source]} {arrow} {nodes[target]}"
    for state, style in _MERMAID_STYLES.items():
        yield f"    classDef {state} {style},color:#111827"


def _shape(task_id: str, task: TaskJson | None, state: str) -> str:
    label = _escape(f"{task_id} · {state}")
    if task is None:  # A parent or dependency that is filtered out or missing gets a rounded node.
        return f'(["{label}"]):::{state}'
    if task["title"] != task_id:
        label = f"{_escape(task['title'])}<br>{label}"
    return f'["{label}"]:::{state}'


def _escape(text: str) -> str:
    """Replace every character that Mermaid or HTML might read as syntax with its entity code."""
    return re.sub(r"[^\w ,.·…-]|_", lambda match: f"#{ord(match[0])};", words.one_line(text, 100))
