"""Tracks which nodes a job may still be sent to, over all its attempts."""

from __future__ import annotations

import time

from mdfleet.cluster.status import ClusterStatus
from mdfleet.errors import NeedsUnmet
from mdfleet.model.needs import Needs

# For each job that no node can run at the moment, the reason. The supervisor shows these to the user.
_wait_reasons: dict[Placement, str] = {}


def wait_reasons() -> list[str]:
    return list(_wait_reasons.values())


class Placement:
    """Where one job may run.

    A job that no node can run stays in Ray's queue for `max_wait` seconds, so that an autoscaler can see it.
    """

    def __init__(self, needs: Needs, max_wait: float) -> None:
        self._needs = needs
        self._max_wait = max_wait
        self._waiting_since: float | None = None
        # Nodes that could not start the job are tried again after their quarantine, but do not restart the wait.
        self.failed_on: set[str] = set()
        # Nodes that lost the job, or seem to lack its tools, are tried again only if there is no other node.
        self.lost_on: set[str] = set()

    def has_untried_node(self, status: ClusterStatus) -> bool:
        return bool(self._usable_nodes(status) - self.lost_on)

    def nodes_to_avoid(self, status: ClusterStatus) -> set[str]:
        quarantined = {node.id for node in status.nodes if node.trouble}
        if self.has_untried_node(status):
            return quarantined | self.lost_on
        return quarantined

    def check_needs(self, status: ClusterStatus) -> None:
        """Update the job's wait reason. Raise if no node has been able to run the job for `max_wait` seconds."""
        reason = status.explain_unmet(self._needs)
        if not reason:
            self.clear_wait_reason()
            if self._usable_nodes(status) - self.failed_on:
                self.restart_wait()
            return
        if self._waiting_since is None:
            self._waiting_since = time.monotonic()
        if time.monotonic() - self._waiting_since >= self._max_wait:
            raise NeedsUnmet(reason, "Add such a node, or change `needs`.")
        _wait_reasons[self] = reason

    def restart_wait(self) -> None:
        self._waiting_since = None

    def clear_wait_reason(self) -> None:
        _wait_reasons.pop(self, None)

    def _usable_nodes(self, status: ClusterStatus) -> set[str]:
        return {node.id for node in status.nodes if node.capacity(self._needs) and not node.trouble}
