"""The link to a cluster: a driver process that is restarted whenever it fails. No caller ever blocks on Ray."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import logging
import queue
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mdfleet.cluster.driver_process import DriverProcess, probe_port
from mdfleet.cluster.relay import JobEvent
from mdfleet.cluster.status import ClusterStatus, Node

RAY_NOT_INSTALLED = "Ray is not installed; pip install 'mdfleet[ray]'"
_QUARANTINE_SECONDS = 60.0
_FIRST_RETRY_SECONDS = 1.0
_MAX_RETRY_SECONDS = 20.0
_DISCONNECTED: JobEvent = {"event": "disconnected"}

logger = logging.getLogger(__name__)


@dataclass
class Ticket:
    """One request to the driver, and the events that answer it. The last event may be `lost` or `disconnected`."""

    id: int
    events: queue.SimpleQueue[JobEvent] = field(default_factory=queue.SimpleQueue)
    node: Node | None = None  # This is set once the job runs.


class _Quarantine(NamedTuple):
    until: float
    reason: str


class ClusterLink:
    """Keeps a driver connected from a background thread, and routes the driver's events to their tickets."""

    def __init__(self, address: str, log: Path) -> None:
        """Whatever Ray prints goes to the file `log`."""
        self.address = address
        self.down_since: float | None = time.monotonic()  # This is None while the link is up.
        self._log = log
        self._status = ClusterStatus(address)
        self._quarantines: dict[str, _Quarantine] = {}
        self._tickets: dict[int, Ticket] = {}
        self._ticket_ids = itertools.count(1)
        self._driver: DriverProcess | None = None  # This is set only while the driver is connected.
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="cluster", daemon=True)
        self._thread.start()

    @property
    def status(self) -> ClusterStatus:
        with self._lock:
            nodes = tuple(replace(node, trouble=self._quarantine_reason(node)) for node in self._status.nodes)
            running = len([ticket for ticket in self._tickets.values() if ticket.node])
            return replace(self._status, nodes=nodes, running=running, waiting=len(self._tickets) - running)

    def wait_for_status(self, seconds: float) -> ClusterStatus:
        """Wait up to `seconds` for the first attempt to connect, and return the resulting status."""
        deadline = time.monotonic() + seconds
        while True:
            status = self.status
            if status.nodes or status.trouble:
                return status
            if time.monotonic() > deadline:
                return replace(status, trouble=f"it did not answer within {seconds:.0f} s")
            time.sleep(0.02)

    def quarantine(self, node: Node, reason: str) -> None:
        """Give a node no jobs for a while."""
        logger.debug("quarantining node %s: %s", node, reason)
        with self._lock:
            self._quarantines[node.id] = _Quarantine(time.monotonic() + _QUARANTINE_SECONDS, reason)

    @contextlib.contextmanager
    def request(self, action: str, **details: object) -> Iterator[Ticket]:
        """Send the driver a new request. Leaving the block cancels the request, if it is still running."""
        with self._lock:
            ticket = Ticket(next(self._ticket_ids))
            self._tickets[ticket.id] = ticket
            if self._driver:
                self.send(ticket, action, **details)
            else:
                ticket.events.put(_DISCONNECTED)
        logger.debug("request %d: %s", ticket.id, action)
        try:
            yield ticket
        finally:
            with self._lock:
                del self._tickets[ticket.id]
            self.send(ticket, "cancel")

    def send(self, ticket: Ticket, action: str, **details: object) -> None:
        """Send the driver a message about a ticket. The message is dropped if the link is down."""
        driver = self._driver
        if driver:
            driver.send({"action": action, "job": ticket.id, **details})

    def close(self, wait: bool = True) -> None:
        logger.debug("closing the link to %s", self.address)
        self._closed.set()
        if wait:
            self._thread.join(timeout=1)  # The thread may be stuck in a DNS lookup.

    def _quarantine_reason(self, node: Node) -> str:
        quarantine = self._quarantines.get(node.id)
        if quarantine and time.monotonic() < quarantine.until:
            return quarantine.reason
        return ""

    def _stay_connected(self) -> None:
        delay = _FIRST_RETRY_SECONDS
        while not self._closed.is_set():
            try:
                reason = self._check_reachable() or self._run_driver()
            except OSError as error:
                reason = str(error)
            except Exception as error:  # If this thread died, every job would wait for ever.
                logger.exception("the link to %s failed", self.address)
                reason = repr(error)
            if self.down_since is None:
                delay = _FIRST_RETRY_SECONDS
            self._mark_down(reason)
            self._closed.wait(delay)
            delay = min(2 * delay, _MAX_RETRY_SECONDS)

    def _check_reachable(self) -> str:
        """Return a reason why connecting is sure to fail, if there is one. Ray itself would try for minutes."""
        if not importlib.util.find_spec("ray"):
            return RAY_NOT_INSTALLED
        if self.address == "auto":
            return ""
        error = probe_port(self.address, timeout=5)
        if error:
            return str(error.strerror or error).lower()
        return ""

    def _run_driver(self) -> str:
        """Start a driver and handle its events until it fails. Return why it failed."""
        with contextlib.closing(DriverProcess(self.address, self._log)) as driver:
            for event in driver.events(self._closed):
                if event["event"] == "connection_error":
                    return str(event["why"])
                if event["event"] == "nodes":
                    self._mark_up(driver, tuple(Node(**node) for node in event["nodes"]))
                else:
                    self._route(event)
        return "its head does not answer"

    def _route(self, event: JobEvent) -> None:
        if event["event"] != "output":
            logger.debug("request %d: %s %s", event["job"], event["event"], event.get("why", ""))
        with self._lock:
            ticket = self._tickets.get(event["job"])
        if ticket:
            ticket.events.put(event)

    def _mark_up(self, driver: DriverProcess, nodes: tuple[Node, ...]) -> None:
        if nodes != self._status.nodes:
            logger.debug("connected to %s, with nodes %s", self.address, ", ".join(map(str, nodes)))
        with self._lock:
            self._status = ClusterStatus(self.address, nodes)
            self._driver = driver
            self.down_since = None

    def _mark_down(self, reason: str) -> None:
        if not self._closed.is_set():
            logger.debug("not connected to %s: %s", self.address, reason)
        with self._lock:
            self._status = ClusterStatus(self.address, trouble=reason)
            self._driver = None
            if self.down_since is None:
                self.down_since = time.monotonic()
            for ticket in self._tickets.values():
                ticket.events.put(_DISCONNECTED)
