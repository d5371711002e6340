"""What is known of a cluster at one moment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mdfleet import words
from mdfleet.model import needs
from mdfleet.model.needs import Needs


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    has: Needs
    trouble: str = ""  # why it is given no jobs for now

    def holds(self, wanted: Needs) -> int:
        """How many such jobs it could run at once."""
        return min(int(self.has.get(name, 0) / amount + 1e-6) for name, amount in wanted.items())

    def __str__(self) -> str:
        return f"{self.name} ({self.id[:6]})"

    @property
    def offer(self) -> str:
        return needs.shown(dict(sorted(self.has.items()))) if "cpu" in self.has else "takes no jobs"


@dataclass(frozen=True)
class ClusterStatus:
    address: str
    nodes: tuple[Node, ...] = ()
    trouble: str = ""  # why it cannot be reached
    running: int = 0  # of this queue's jobs
    waiting: int = 0

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> ClusterStatus:
        return cls(**{**data, "nodes": tuple(Node(**node) for node in data["nodes"])})

    def capacity(self, wanted: Needs) -> int:
        return sum(node.holds(wanted) for node in self.nodes if not node.trouble)

    def lack(self, wanted: Needs) -> str:
        """Why no node can run such a job; empty if one can."""
        if self.capacity(wanted):
            return ""
        if troubled := next((node for node in self.nodes if node.holds(wanted)), None):
            return f"no node that has {needs.shown(wanted)} works; on {troubled}, {troubled.trouble}"
        return f"no node of the cluster has {needs.shown(wanted)}"

    def __str__(self) -> str:
        if self.trouble:
            return f"Ray at {self.address} cannot be reached: {self.trouble}"
        if not self.nodes:
            return f"connecting to Ray at {self.address}"
        return f"Ray at {self.address}, {words.plural(len(self.nodes), 'node')}"
