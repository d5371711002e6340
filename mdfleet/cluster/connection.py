"""This process's one link to a cluster, which all its threads share, and the cluster's notices for the user."""

from __future__ import annotations

import threading
from collections.abc import Iterator

from mdfleet.cluster import job_inputs, placement
from mdfleet.cluster.link import ClusterLink
from mdfleet.cluster.status import ClusterStatus
from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings

_lock = threading.Lock()
_link: ClusterLink | None = None


def get_link(layout: Layout, address: str) -> ClusterLink:
    """Return the shared link. It is opened on first use, and replaced when the address changes."""
    global _link
    with _lock:
        if _link is None or _link.address != address:
            _close_link(wait=False)
            job_inputs.remove_stale_scratch_folders(layout)
            _link = ClusterLink(address, layout.state_dir / "ray.log")
        return _link


def close() -> None:
    with _lock:
        _close_link(wait=True)


def poll_status(layout: Layout, settings: Settings) -> ClusterStatus | None:
    """Keep the link open for as long as the settings or a job need it, and return the status. This never blocks."""
    if settings.uses_ray:
        return get_link(layout, settings.ray.address).status
    with _lock:
        if _link:
            status = _link.status
            if not status.running and not status.waiting:
                _close_link(wait=False)
    return None


def notices(status: ClusterStatus | None) -> Iterator[str]:
    """Yield a sentence for each cluster problem that the user should know about."""
    if status is None:
        return
    if status.trouble:
        yield f"Paused: checks and measurements wait, as {status}."
        return
    for node in status.nodes:
        if node.trouble:
            yield f"Node {node} gets no jobs for now: {node.trouble}."
    for reason in placement.wait_reasons():
        yield f"A check or measurement waits: {reason}."


def _close_link(wait: bool) -> None:
    global _link
    if _link:
        _link.close(wait)
    _link = None
