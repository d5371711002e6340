"""The connection to a cluster: a driver process that is started again whenever it fails. Nothing here waits for Ray."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import json
import os
import queue
import selectors
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mdfleet.cluster.nodes import ClusterStatus, Node
from mdfleet.cluster.relay import Event

INSTALL = "Ray is not installed; pip install 'mdfleet[ray]'"
_SILENCE = 30.0  # after which the head counts as gone
_DOUBT = 3.0  # after which it does if its port is closed
_SHUN = 60.0  # for how long a node that could not run a job gets no other
_LONGEST_REST = 20.0
_TICK = 0.2


@dataclass
class Ticket:
    """One order that is answered by events, the last of which may be `lost` or `cut off`."""

    id: int
    events: queue.SimpleQueue[Event] = field(default_factory=queue.SimpleQueue)
    node: Node | None = None  # once it runs


class ClusterLink:
    def __init__(self, address: str, log: Path) -> None:
        """What Ray prints goes to `log`."""
        self.address, self._log = address, log
        self.down_since: float | None = time.monotonic()
        self._sight = ClusterStatus(address)
        self._shunned: dict[str, tuple[float, str]] = {}
        self._tickets: dict[int, Ticket] = {}
        self._numbers = itertools.count(1)
        self._orders: queue.SimpleQueue[Mapping[str, Any] | None] | None = None  # while it is up
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="cluster", daemon=True)
        self._thread.start()

    @property
    def sight(self) -> ClusterStatus:
        with self._lock:
            why = {node: why for node, (until, why) in self._shunned.items() if time.monotonic() < until}
            nodes = tuple(replace(node, trouble=why.get(node.id, "")) for node in self._sight.nodes)
            running = sum(ticket.node is not None for ticket in self._tickets.values())
            return replace(self._sight, nodes=nodes, running=running, waiting=len(self._tickets) - running)

    def settled(self, seconds: float) -> ClusterStatus:
        """Wait for the first attempt to connect."""
        deadline = time.monotonic() + seconds
        while not ((sight := self.sight).nodes or sight.trouble):
            if time.monotonic() > deadline:
                return replace(sight, trouble=f"it did not answer within {seconds:.0f} s")
            time.sleep(0.02)
        return sight

    def shun(self, node: Node, why: str) -> None:
        with self._lock:
            self._shunned[node.id] = time.monotonic() + _SHUN, why

    @contextlib.contextmanager
    def order(self, do: str, **details: object) -> Iterator[Ticket]:
        """On leaving, whatever of it still runs is ended."""
        with self._lock:
            ticket = Ticket(next(self._numbers))
            self._tickets[ticket.id] = ticket
            if self._orders:
                self._orders.put({"do": do, "job": ticket.id, **details})
            else:
                ticket.events.put(_GONE)
        try:
            yield ticket
        finally:
            with self._lock:
                del self._tickets[ticket.id]
            self.send(ticket, "cancel")

    def send(self, ticket: Ticket, do: str, **details: object) -> None:
        if orders := self._orders:
            orders.put({"do": do, "job": ticket.id, **details})

    def close(self, wait: bool = True) -> None:
        self._closed.set()
        self._thread.join(timeout=1 if wait else 0)  # it may be looking up a name

    def _keep_up(self) -> None:
        rest = 0.5
        while not self._closed.is_set():
            try:
                trouble = self._obstacle() or self._drive()
            except OSError as error:
                trouble = str(error)
            with self._lock:
                rest = min(2 * rest, _LONGEST_REST) if self.down_since else 1
                self._sight, self._orders = ClusterStatus(self.address, trouble=trouble), None
                self.down_since = self.down_since or time.monotonic()
                for ticket in self._tickets.values():
                    ticket.events.put(_GONE)
            self._closed.wait(rest)

    def _obstacle(self) -> str:
        """What can be told at once. Ray would try for minutes."""
        if not importlib.util.find_spec("ray"):
            return INSTALL
        if self.address != "auto" and (error := _knock(self.address, 5)):
            return str(error.strerror or error).lower()
        return ""

    def _drive(self) -> str:
        """Returns why the driver is of no more use."""
        argv = [sys.executable, "-P", "-m", "mdfleet.cluster.driver", self.address]
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("wb") as log:
            # In a session of its own, it is not cut short by the Ctrl-C that is meant for us. Nor may it start in the
            # user's repository: Ray puts a driver's folder on the import path of its workers.
            pipe, env = subprocess.PIPE, {"RAY_USAGE_STATS_ENABLED": "0", **os.environ}
            driver = subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=log, env=env, cwd=self._log.parent, start_new_session=True
            )
        orders: queue.SimpleQueue[Mapping[str, Any] | None] = queue.SimpleQueue()
        threading.Thread(target=_write, args=(orders, driver), daemon=True).start()
        try:
            for event in self._events(driver):
                if event["event"] == "trouble":
                    return str(event["why"])
                with self._lock:
                    if event["event"] == "nodes":
                        self._sight = ClusterStatus(self.address, tuple(Node(**node) for node in event["nodes"]))
                        self._orders, self.down_since = orders, None
                    elif ticket := self._tickets.get(event["job"]):
                        ticket.events.put(event)
            return "its head does not answer"
        finally:
            orders.put(None)
            driver.kill()
            driver.wait()

    def _events(self, driver: subprocess.Popen[bytes]) -> Iterator[Event]:
        """Until the link is closed or the head falls silent. Time in which this process did not run does not count."""
        assert driver.stdout
        pending, silent, head = bytearray(), 0.0, ""
        with driver.stdout, selectors.DefaultSelector() as selector:
            selector.register(driver.stdout, selectors.EVENT_READ)
            while silent < _SILENCE and not self._closed.is_set():
                began = time.monotonic()
                if selector.select(_TICK):
                    if not (chunk := os.read(driver.stdout.fileno(), 1 << 20)):
                        raise OSError(f"Ray's driver ended; see {self._log}")
                    pending += chunk
                    if b"\n" in chunk:
                        *lines, pending = pending.split(b"\n")
                        for event in map(json.loads, lines):
                            if event["event"] == "nodes":
                                silent, head = 0.0, event["head"]
                            yield event
                elif head and silent >= _DOUBT and isinstance(_knock(head, _TICK), ConnectionRefusedError):
                    return
                silent += min(time.monotonic() - began, 2 * _TICK)


_GONE: Event = {"event": "cut off"}


def _knock(address: str, seconds: float) -> OSError | None:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=seconds).close()
    except OSError as error:
        return error
    return None


def _write(orders: queue.SimpleQueue[Mapping[str, Any] | None], driver: subprocess.Popen[bytes]) -> None:
    """In a thread of its own, as a driver that hangs reads nothing."""
    assert driver.stdin
    with contextlib.suppress(OSError), driver.stdin:
        while order := orders.get():
            driver.stdin.write(json.dumps(order).encode() + b"\n")
            driver.stdin.flush()
