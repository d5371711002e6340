"""The part of the status that describes the Ray cluster."""

from __future__ import annotations

from contextlib import closing
from dataclasses import asdict, dataclass

from mdfleet.api.convert import to_result
from mdfleet.store.view import View

_CONNECT_TIMEOUT = 15.0


@dataclass(frozen=True)
class NodeInfo:
    """`has` holds the node's resources, and `trouble` says why it gets no jobs for now."""

    id: str
    name: str
    has: dict[str, int | float]
    trouble: str


@dataclass(frozen=True)
class ClusterInfo:
    """`trouble` says why the cluster cannot be reached. `running` and `waiting` count this queue's jobs."""

    address: str
    nodes: list[NodeInfo]
    trouble: str
    running: int
    waiting: int


def describe_cluster(view: View, ask_cluster: bool) -> ClusterInfo | None:
    """Return the cluster as the supervisor last saw it. With no supervisor, connect to it if `ask_cluster`."""
    settings = view.snapshot.config.settings
    if not settings.uses_ray:
        return None
    address = settings.ray.address
    if view.supervisor and view.supervisor.cluster:
        return to_result(view.supervisor.cluster, ClusterInfo)
    if view.supervisor:
        return ClusterInfo(address, nodes=[], trouble="", running=0, waiting=0)
    if not ask_cluster:
        return None

    from mdfleet.cluster.link import ClusterLink

    with closing(ClusterLink(address, view.board.layout.state_dir / "ray.log")) as link:
        return to_result(asdict(link.wait_for_status(_CONNECT_TIMEOUT)), ClusterInfo)
