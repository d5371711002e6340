"""`mdfleet check`, as files in the run's folder: the command asks, and the supervisor writes what comes of it."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from mdfleet.store.run_folder import RunFolder
from mdfleet.system import files
from mdfleet.system.locks import Lock


@dataclass(frozen=True)
class Answer:
    passed: bool
    text: str


class CheckRequest:
    """It stands for as long as whoever asked holds its lock, so a command that is killed takes its request along."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.output = folder / "output"
        self._lock = Lock(folder / "lock")

    @classmethod
    @contextlib.contextmanager
    def post(cls, run: RunFolder) -> Iterator[CheckRequest]:
        request = cls(run.checks / os.urandom(6).hex())
        request.folder.mkdir(parents=True)
        try:
            with request._lock:
                (request.folder / "asked").touch()
                yield request
        finally:
            with contextlib.suppress(OSError):
                files.remove(request.folder)

    @classmethod
    def take(cls, run: RunFolder) -> Iterator[CheckRequest]:
        """Each is given once."""
        for name in files.names_in(run.checks):
            with contextlib.suppress(OSError):
                (run.checks / name / "asked").unlink()
                yield cls(run.checks / name)

    @property
    def withdrawn(self) -> bool:
        return not self._lock.is_held()

    @property
    def answer(self) -> Answer | None:
        return files.read_as(self.folder / "answer.json", Answer)

    def reply(self, answer: Answer) -> None:
        with contextlib.suppress(OSError):  # it was withdrawn
            files.atomic_write(self.folder / "answer.json", json.dumps(asdict(answer)), durable=False)
