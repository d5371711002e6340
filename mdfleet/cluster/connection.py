"""This process's one link to a cluster, which all its threads share, and what people should know of it."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from mdfleet.cluster.link import ClusterLink
from mdfleet.cluster.nodes import ClusterStatus
from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.errors import Unmet
from mdfleet.model.needs import Needs
from mdfleet.system import files

_lock = threading.Lock()
_link: ClusterLink | None = None
_lacking: dict[object, str] = {}  # for each job that no node can run, why


def link(layout: Layout, address: str) -> ClusterLink:
    global _link
    with _lock:
        if _link is None or _link.address != address:
            _let_go()
            _clear_parcels(layout)
            _link = ClusterLink(address, layout.state_dir / "ray.log")
        return _link


def close() -> None:
    with _lock:
        if _link:
            _link.close()
        _let_go()


def follow(layout: Layout, settings: Settings) -> ClusterStatus | None:
    """Keep a link for as long as the settings or a job want one. It returns at once."""
    if settings.uses_ray:
        return link(layout, settings.ray.address).sight
    with _lock:
        if _link and not (_link.sight.running or _link.sight.waiting):
            _let_go()
    return None


def notices(sight: ClusterStatus | None) -> Iterator[str]:
    if sight and sight.trouble:
        yield f"Paused: checks and measurements wait, as {sight}."
    elif sight:
        yield from (f"Node {node} gets no jobs for now: {node.trouble}." for node in sight.nodes if node.trouble)
        yield from (f"A check or measurement waits: {why}." for why in _lacking.copy().values())


class Placement:
    """Where one job may still go. If nowhere, it stays in Ray's queue for `seconds`, where an autoscaler sees it."""

    def __init__(self, needs: Needs, seconds: float) -> None:
        self._needs, self._seconds = needs, seconds
        self._since: float | None = None
        self.failed_on: set[str] = set()  # these are tried again now and then, but give no fresh hope
        self.lost_on: set[str] = set()  # and these only if there is no other

    def untried(self, sight: ClusterStatus) -> set[str]:
        return {node.id for node in sight.nodes if node.holds(self._needs) and not node.trouble} - self.lost_on

    def avoided(self, sight: ClusterStatus) -> set[str]:
        return {node.id for node in sight.nodes if node.trouble} | (self.lost_on if self.untried(sight) else set())

    def review(self, sight: ClusterStatus) -> None:
        if lack := sight.lack(self._needs):
            self._since = self._since or time.monotonic()
            if time.monotonic() - self._since >= self._seconds:
                raise Unmet(lack, "Add such a node, or change `needs`.")
            _lacking[self] = lack
            return
        self.withdraw()
        if any(node.holds(self._needs) and not node.trouble for node in sight.nodes if node.id not in self.failed_on):
            self.renew()

    def renew(self) -> None:
        self._since = None

    def withdraw(self) -> None:
        """Take back the notice."""
        _lacking.pop(self, None)


def parcels(layout: Layout) -> Path:
    """A name for a folder in which to make bundles."""
    return layout.state_dir / "parcels" / f"{os.getpid()}-{os.urandom(4).hex()}"


def _clear_parcels(layout: Layout) -> None:
    """Those of processes that were killed."""
    for folder in parcels(layout).parent.glob("[0-9]*-*"):
        with contextlib.suppress(OSError, ValueError):
            if not psutil.pid_exists(int(folder.name.partition("-")[0])):
                files.remove(folder)


def _let_go() -> None:
    global _link
    if _link:
        _link.close(wait=False)
    _link = None
