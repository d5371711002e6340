"""The status of a cluster and its nodes at one moment. The field names are those of `mdfleet status --json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mdfleet import words
from mdfleet.model import needs
from mdfleet.model.needs import Needs

_ROUNDING_MARGIN = 1e-6


@dataclass(frozen=True)
class Node:
    """One machine of the cluster."""

    id: str
    name: str
    has: Needs  # The node's total resources.
    trouble: str = ""  # Why the node is in quarantine, if it is.

    def capacity(self, wanted: Needs) -> int:
        """Return how many jobs with these needs the node could run at once."""
        return min(int(self.has.get(name, 0) / amount + _ROUNDING_MARGIN) for name, amount in wanted.items())

    @property
    def resources_text(self) -> str:
        """The node's resources, as text for the user."""
        if "cpu" not in self.has:
            return "takes no jobs"
        return needs.format_needs(dict(sorted(self.has.items())))

    def __str__(self) -> str:
        return f"{self.name} ({self.id[:6]})"


@dataclass(frozen=True)
class ClusterStatus:
    """The cluster as a link sees it. A status with neither nodes nor trouble means that the link is connecting."""

    address: str
    nodes: tuple[Node, ...] = ()
    trouble: str = ""  # Why the cluster cannot be reached, if it cannot.
    running: int = 0  # This count and the next cover only this queue's jobs.
    waiting: int = 0

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> ClusterStatus:
        """Rebuild a status from its JSON form."""
        nodes = tuple(Node(**node) for node in data["nodes"])
        return cls(**{**data, "nodes": nodes})

    def capacity(self, wanted: Needs) -> int:
        """Return how many jobs with these needs the nodes that are not in quarantine could run at once."""
        return sum(node.capacity(wanted) for node in self.nodes if not node.trouble)

    def explain_unmet(self, wanted: Needs) -> str:
        """Return why no node can run a job with these needs, or an empty string if some node can."""
        if self.capacity(wanted):
            return ""
        for node in self.nodes:
            if node.capacity(wanted):
                return f"no node that has {needs.format_needs(wanted)} works; on {node}, {node.trouble}"
        return f"no node of the cluster has {needs.format_needs(wanted)}"

    def __str__(self) -> str:
        if self.trouble:
            return f"Ray at {self.address} cannot be reached: {self.trouble}"
        if not self.nodes:
            return f"connecting to Ray at {self.address}"
        return f"Ray at {self.address}, {words.plural(len(self.nodes), 'node')}"
