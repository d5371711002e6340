"""A job's connection to the supervisor: events go out as lines of JSON, and requested inputs arrive as files."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from mdfleet.system import files

_cancelled = threading.Event()


class JobCancelled(Exception):
    """The supervisor no longer wants the job, or the node is shutting down."""


def emit(event: str, **fields: object) -> None:
    sys.stdout.write(json.dumps({"event": event, **fields}) + "\n")
    sys.stdout.flush()


def emit_with_payload(event: str, payload: bytearray, **fields: object) -> None:
    """Send an event with raw bytes after its line. Inside JSON they would travel several times slower."""
    emit(event, payload_size=len(payload), **fields)
    sys.stdout.buffer.write(payload)
    sys.stdout.buffer.flush()


def cancel() -> None:
    """Cancel the job and discard its further events, because the exit code of a cancelled command is not a result."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    _cancelled.set()


def raise_if_cancelled() -> None:
    if _cancelled.is_set():
        raise JobCancelled


class Download(NamedTuple):
    path: Path | None  # None if the supervisor does not have the file either.
    metadata: dict[str, Any]


class Downloader:
    """Asks the supervisor for a job's inputs, which `relay.receive` then writes into a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        files.remove(folder)
        folder.mkdir()

    def fetch(self, **request: object) -> Download:
        """Send a request that `JobInputs.find` understands, and wait for the answer."""
        path = self._folder / os.urandom(8).hex()
        emit("request", destination=str(path), **request)
        metadata_file = path.with_suffix(".json")  # This file is written last.
        while not metadata_file.exists():
            raise_if_cancelled()
            time.sleep(0.003)
        metadata = json.loads(metadata_file.read_text())
        if not path.exists():
            return Download(None, metadata)
        return Download(path, metadata)
