"""Starts `driver.py` as a child process, and exchanges lines of JSON with it."""

from __future__ import annotations

import json
import logging
import os
import queue
import selectors
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mdfleet.cluster.relay import JobEvent

_POLL_SECONDS = 0.2
_PROBE_AFTER_SECONDS = 3.0  # After this long without a heartbeat, the head counts as gone if its port is closed.
_GIVE_UP_AFTER_SECONDS = 30.0  # After this long, the head counts as gone in any case.

logger = logging.getLogger(__name__)


class DriverProcess:
    """One driver process, from its start to its exit. Its stderr goes to the file `log`."""

    def __init__(self, address: str, log: Path) -> None:
        self._log = log
        self._requests: queue.SimpleQueue[Mapping[str, Any] | None] = queue.SimpleQueue()
        self._partial_line = bytearray()
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as log_file:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "mdfleet.cluster.driver", address],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log_file,
                env={"RAY_USAGE_STATS_ENABLED": "0", **os.environ},
                # Ray puts a driver's folder on its workers' import path, so that must not be the user's repository.
                cwd=log.parent,
                start_new_session=True,  # A Ctrl-C that is meant for the supervisor must not end the driver.
            )
        logger.debug("started the Ray driver as process %d; its log is %s", self._child.pid, log)
        # Requests are written by a thread, because a driver that hangs reads nothing.
        threading.Thread(target=self._write_requests, name="cluster-requests", daemon=True).start()

    def send(self, request: Mapping[str, Any]) -> None:
        self._requests.put(request)

    def events(self, stop: threading.Event) -> Iterator[JobEvent]:
        """Yield the driver's events until `stop` is set or the head falls silent. Raise OSError if the driver exits."""
        assert self._child.stdout
        head_address = ""
        silent_seconds = 0.0
        with self._child.stdout, selectors.DefaultSelector() as selector:
            selector.register(self._child.stdout, selectors.EVENT_READ)
            while silent_seconds < _GIVE_UP_AFTER_SECONDS and not stop.is_set():
                started = time.monotonic()
                if selector.select(_POLL_SECONDS):
                    for event in self._read_events(self._child.stdout.fileno()):
                        if event["event"] == "nodes":
                            head_address = event["head"]
                            silent_seconds = 0.0
                        yield event
                elif head_address and silent_seconds >= _PROBE_AFTER_SECONDS and _is_refused(head_address):
                    return
                # Time in which this process did not run, as during system sleep, does not count as silence.
                silent_seconds += min(time.monotonic() - started, 2 * _POLL_SECONDS)

    def close(self) -> None:
        self._requests.put(None)
        self._child.kill()
        code = self._child.wait()
        logger.debug("the Ray driver, process %d, exited with %d", self._child.pid, code)

    def _read_events(self, descriptor: int) -> list[JobEvent]:
        chunk = os.read(descriptor, 1024 * 1024)
        if not chunk:
            raise OSError(f"Ray's driver ended; see {self._log}")
        self._partial_line += chunk
        if b"\n" not in chunk:
            return []
        *lines, self._partial_line = self._partial_line.split(b"\n")
        return [json.loads(line) for line in lines]

    def _write_requests(self) -> None:
        assert self._child.stdin
        try:
            with self._child.stdin as pipe:
                for request in iter(self._requests.get, None):
                    pipe.write(json.dumps(request).encode() + b"\n")
                    pipe.flush()
        except OSError as error:
            logger.debug("the Ray driver stopped reading requests: %s", error)


def probe_port(address: str, timeout: float) -> OSError | None:
    """Try to connect to "HOST:PORT", and return the error if that fails."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=timeout).close()
    except OSError as error:
        return error
    return None


def _is_refused(address: str) -> bool:
    return isinstance(probe_port(address, _POLL_SECONDS), ConnectionRefusedError)
