"""Follows and copies the files in which programs record conversations. These have details that the output lacks."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mdfleet.agents.parsing import json_object

_MAX_LINE_BYTES = 4 * 1024 * 1024

logger = logging.getLogger(__name__)


class Transcript:
    """Follows a file of JSON lines while another process appends to it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def new_records(self) -> Iterator[dict[str, Any]]:
        """Yield the records added since the last call. A huge record is skipped."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                while True:
                    line = file.readline(_MAX_LINE_BYTES)
                    if not line.endswith(b"\n") and len(line) < _MAX_LINE_BYTES:
                        return  # A half-written record is left for the next call.
                    self._offset += len(line)
                    record = json_object(line.decode(errors="replace"))
                    if record:
                        yield record
        except OSError as error:
            logger.debug("could not read %s: %s", self._path, error)


def copy(pattern: str, source: Path, target: Path) -> bool:
    """Copy the matching files from one account's folder to another's. Return False if no file matches."""
    if source.resolve() == target.resolve():
        return True
    paths = list(source.glob(pattern))
    for path in paths:
        destination = target / path.relative_to(source)
        destination.parent.mkdir(parents=True, exist_ok=True)
        if not (destination.exists() and destination.samefile(path)):
            shutil.copy2(path, destination)
    return bool(paths)
