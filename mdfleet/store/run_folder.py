"""`$MDFLEET_RUN`: the folder through which a run and its supervisor talk. Files work in every sandbox."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.store.reader import READ_LIMIT
from mdfleet.system import files
from mdfleet.system.locks import Lock

MEMORY = ("PLAN.md", "KNOWLEDGE.md")
ENDINGS = ("done", "ask")  # these requests stay in the outbox until the run is over
_MAX_NOTE = 1024 * 1024


@dataclass(frozen=True)
class RunInfo:
    task: str
    queue: str
    repo: str
    ref: str
    planning: bool = False


@dataclass(frozen=True)
class Request:
    """Something that an agent asked for: done, ask, add, note or remember."""

    kind: str
    text: str = ""
    task: str = ""  # the id that is added, or written to
    wait: bool = False
    options: list[str] = field(default_factory=list)
    default: str | None = None
    after: float = 0.0
    subject: str = ""  # of the commit
    amend: bool = False  # the text replaces the summary of earlier rounds


class RunFolder:
    """One for each task, from its first claim until it is finished. Its name is the task's id and its ref's token."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _own(self) -> Path:
        return self.path / ".mdfleet"

    @cached_property
    def _outbox(self) -> Path:
        return self._own / "outbox"

    @cached_property
    def checks(self) -> Path:
        return self._own / "checks"

    @classmethod
    def of(cls, layout: Layout, task_id: str, ref: str) -> RunFolder:
        return cls(layout.runs / f"{task_id}.{ref.rpartition('/')[2]}")

    @classmethod
    def all(cls, layout: Layout) -> list[RunFolder]:
        return [cls(layout.runs / name) for name in files.names_in(layout.runs)]

    @classmethod
    def current(cls) -> RunFolder | None:
        """The run that this process is inside, if any."""
        path = os.environ.get("MDFLEET_RUN")
        return cls(Path(path)) if path else None

    @property
    def task_id(self) -> str:
        return self.path.name.rpartition(".")[0]

    def create(self, info: RunInfo) -> None:
        self._outbox.mkdir(parents=True, exist_ok=True)
        text = json.dumps(asdict(info))
        if files.read_text(self._own / "run.json") != text:
            files.atomic_write(self._own / "run.json", text)

    def info(self) -> RunInfo:
        if info := files.read_as(self._own / "run.json", RunInfo):
            return info
        raise MdfleetError(f"MDFLEET_RUN names {self.path}, which is not a run", "Unset it to use mdfleet as a person.")

    def read(self, name: str) -> str:
        return (files.read_plain(f"{self.path}/{name}", READ_LIMIT) or b"").decode(errors="replace")

    def write(self, name: str, text: str) -> None:
        if files.read_plain(f"{self.path}/{name}", READ_LIMIT) != text.encode(errors="replace"):
            files.atomic_write(self.path / name, text, durable=False)

    # The task's text as this run was shown it, and as its conversation is known to have taken it in.

    @property
    def shown(self) -> str:
        return self.read(".mdfleet/shown")

    @shown.setter
    def shown(self, text: str) -> None:
        self.write(".mdfleet/shown", text)

    @property
    def heard(self) -> str:
        return self.read(".mdfleet/heard")

    @heard.setter
    def heard(self, text: str) -> None:
        self.write(".mdfleet/heard", text)

    def post(self, request: Request) -> None:
        files.atomic_write(self._outbox / f"{time.time_ns():020}-{os.getpid()}.json", json.dumps(asdict(request)))

    def sent_files(self, task_id: str) -> Path:
        """Where the attachments of a task that this run files wait for the supervisor."""
        return self._own / "sent" / task_id

    def requests(self) -> list[tuple[Path, Request]]:
        """Those not yet taken, oldest first. Whoever acts on one deletes its file."""
        return list(self._requests())

    def _requests(self) -> Iterator[tuple[Path, Request]]:
        for name in sorted(files.names_in(self._outbox)):
            if not name.startswith(".") and (request := files.read_as(self._outbox / name, Request)):
                yield self._outbox / name, request

    def endings(self) -> dict[str, Request]:
        """The last `done`, and all the questions as one."""
        said: dict[str, Request] = {}
        for _, request in self.requests():
            if (earlier := said.get("ask")) and request.kind == "ask" and request.text != earlier.text:
                request = Request("ask", f"{earlier.text}\n\n{request.text}", options=earlier.options + request.options)
            said[request.kind] = request
        return {kind: request for kind, request in said.items() if kind in ENDINGS}

    def forget_endings(self) -> None:
        for path, request in self.requests():
            if request.kind in ENDINGS:
                path.unlink()

    def occupied(self) -> Lock:
        """Held by whoever has an agent at work in the task's worktree."""
        return Lock(self._own / "lock")

    @property
    def scratch(self) -> Path:
        (self._own / "agent").mkdir(exist_ok=True)
        return self._own / "agent"

    def load_notes(self, notes: Path) -> None:
        """Give the run its memory. A newer copy here is one that a crash kept from being saved."""
        for name in MEMORY:
            if not (self.path / name).exists() or self._is_behind(notes / name):
                self.write(name, text := files.read_text(notes / name))
                self._agree(name, text)

    def save_notes(self, layout: Layout) -> None:
        """Keep the memory, and any other markdown that the agent left here, in `notes/ID/`."""
        notes = layout.notes / self.task_id
        for name in files.names_in(self.path):
            if name.endswith(".md") and name not in ("TASK.md", "LANE.md"):
                text = self.read(name)
                if text != files.read_text(notes / name) and not self._is_behind(notes / name):
                    files.atomic_write(layout.make(notes) / name, _within_limit(text))
                    self._agree(name, text)

    def _agree(self, name: str, text: str) -> None:
        if self.read(f".mdfleet/{name}") != text:
            self.write(f".mdfleet/{name}", text)

    def _is_behind(self, kept: Path) -> bool:
        """Whether a person has edited a note since both copies agreed. The clock decides only if the agent has too."""
        agreed = self.read(f".mdfleet/{kept.name}")
        theirs, mine = files.signature(kept), files.signature(self.path / kept.name)
        if not theirs or files.read_text(kept) == agreed:
            return False
        return not mine or self.read(kept.name) == agreed or theirs[2] > mine[2]


def _within_limit(note: str) -> str:
    if len(data := note.encode()) <= _MAX_NOTE:
        return note
    return f"{data[:_MAX_NOTE].decode(errors='ignore')}\n\nThis note was cut at the limit of 1 MiB.\n"


def news(old: str, new: str) -> str:
    """What an agent that has read `old` needs to be told of `new`."""
    if new.startswith(old.rstrip()):
        return new[len(old.rstrip()) :].strip()
    return f"The task was edited. It now reads:\n\n{new.strip()}"
