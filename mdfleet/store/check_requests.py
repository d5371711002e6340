"""How `mdfleet check` asks the supervisor to run the checks, and gets the result: as files in the run's folder."""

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
class CheckReply:
    """The result of the checks, and what to tell the agent."""

    passed: bool
    text: str


class CheckRequest:
    """A request is valid while the asking command holds its lock, so killing the command withdraws the request."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.output = folder / "output"
        self._lock = Lock(folder / "lock")

    @classmethod
    @contextlib.contextmanager
    def post(cls, run: RunFolder) -> Iterator[CheckRequest]:
        """Make a request, which is withdrawn and deleted at the end of the block."""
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
        """The run's new requests. No request is returned twice."""
        for name in files.list_folder(run.checks):
            with contextlib.suppress(OSError):
                (run.checks / name / "asked").unlink()
                yield cls(run.checks / name)

    @property
    def withdrawn(self) -> bool:
        return not self._lock.is_held()

    @property
    def answer(self) -> CheckReply | None:
        return files.read_typed_json(self.folder / "answer.json", CheckReply)

    def reply(self, answer: CheckReply) -> None:
        with contextlib.suppress(OSError):  # the request may have been withdrawn
            files.atomic_write(self.folder / "answer.json", json.dumps(asdict(answer)), durable=False)
