"""`$MDFLEET_RUN`: the folder through which a run and its supervisor communicate, since files work in any sandbox."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.model import markdown
from mdfleet.store.task_file import READ_LIMIT, modified_at
from mdfleet.system import files
from mdfleet.system.locks import Lock

NOTE_FILES = ("PLAN.md", "KNOWLEDGE.md")  # the notes that every run of a task is given
ENDINGS = ("done", "ask", "approve", "reject")  # these requests stay in the outbox until the run is over
_MAX_NOTE = 1024 * 1024
_join = lru_cache(512)(Path.joinpath)  # The supervisor goes through every run folder at each pass.


@dataclass(frozen=True)
class RunInfo:
    """The contents of `run.json`, from which a command inside a run learns what the run is for."""

    task: str
    queue: str
    repo: str
    ref: str
    planning: bool = False  # the agent may only write a plan
    reviewing: bool = False  # the agent reviews another's work, and ends with a verdict
    is_trial: bool = False  # the run is an experiment's trial, which goes on after a question

    @property
    def stage(self) -> str:
        """The value of $MDFLEET_STAGE."""
        if self.reviewing:
            return "review"
        return "plan" if self.planning else "work"


@dataclass(frozen=True)
class AgentRequest:
    """Something that an agent asked for: done, ask, approve, reject, add, note or remember."""

    kind: str
    text: str = ""
    task: str = ""  # the id of the task that is added, or that a note is for
    wait: bool = False
    options: list[str] = field(default_factory=list)
    default: str | None = None
    after: float = 0.0  # seconds until the default is taken
    subject: str = ""  # the subject of the commit that lands
    amend: bool = False  # the text replaces the summary of earlier rounds
    doubt: str = ""  # what remains in doubt about work that is approved


class RunFolder:
    """A task's folder from its first claim until it is finished. The name is the task's id and its ref's token."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def private(self) -> Path:
        return self.path / ".mdfleet"

    @cached_property
    def outbox(self) -> Path:
        return self.private / "outbox"

    @cached_property
    def checks(self) -> Path:
        return self.private / "checks"

    @cached_property
    def attachments(self) -> Path:
        return self.path / "attachments"

    @cached_property
    def artifacts(self) -> Path:
        """A trial's copy of the files that the best commit's measurement wrote."""
        return self.path / "artifacts"

    @cached_property
    def relay(self) -> Path:
        """The socket through which a sandboxed run's commands are served. It exists only during such a run."""
        return self.private / "relay"

    @cached_property
    def git(self) -> Path:
        """The folder for the latest run's global git config, and for the trace of its git commands."""
        return self.private / "git"

    @classmethod
    def of(cls, layout: Layout, task_id: str, ref: str) -> RunFolder:
        return cls(_join(layout.runs, f"{task_id}.{ref.rpartition('/')[2]}"))

    @classmethod
    def all(cls, layout: Layout) -> list[RunFolder]:
        return [cls(_join(layout.runs, name)) for name in files.list_folder(layout.runs)]

    @classmethod
    def current(cls) -> RunFolder | None:
        """The run that this process is inside, if any."""
        path = os.environ.get("MDFLEET_RUN")
        return cls(Path(path)) if path else None

    @property
    def task_id(self) -> str:
        return self.path.name.rpartition(".")[0]

    def create(self, info: RunInfo) -> None:
        self.outbox.mkdir(parents=True, exist_ok=True)
        text = json.dumps(asdict(info))
        if files.read_text(self.private / "run.json") != text:
            files.atomic_write(self.private / "run.json", text)

    def info(self) -> RunInfo:
        info = files.read_typed_json(self.private / "run.json", RunInfo)
        if info:
            return info
        raise MdfleetError(f"MDFLEET_RUN names {self.path}, which is not a run", "Unset it to use mdfleet as a person.")

    def read(self, name: str) -> str:
        """A file's text. It is empty if the agent has deleted the file, or put a link or a pipe in its place."""
        data = files.read_regular_file(f"{self.path}/{name}", READ_LIMIT) or b""
        return data.decode(errors="replace")

    def write(self, name: str, text: str) -> None:
        if files.read_regular_file(f"{self.path}/{name}", READ_LIMIT) != text.encode(errors="replace"):
            files.atomic_write(self.path / name, text, durable=False)

    @property
    def shown_text(self) -> str:
        """The task's text as it was last given to this run."""
        return self.read(".mdfleet/shown")

    @shown_text.setter
    def shown_text(self, text: str) -> None:
        self.write(".mdfleet/shown", text)

    @property
    def received_text(self) -> str:
        """The task's text as the agent's conversation is known to have received it."""
        return self.read(".mdfleet/heard")

    @received_text.setter
    def received_text(self, text: str) -> None:
        self.write(".mdfleet/heard", text)

    @property
    def briefing(self) -> str:
        """What a trial is told besides its task: how the experiment stood when its run began."""
        return self.read(".mdfleet/briefing")

    @briefing.setter
    def briefing(self, text: str) -> None:
        self.write(".mdfleet/briefing", text)

    def with_briefing(self, text: str) -> str:
        """Put any briefing into a task's text. It goes above the messages, since those say what to do now."""
        briefing = self.briefing
        if not briefing:
            return text
        body = markdown.without_sections(text)
        return f"{body.rstrip()}\n\n{briefing}\n{text.removeprefix(body)}"

    @property
    def was_sandboxed(self) -> bool:
        """Whether the agent's conversation knows its worktree by the checkout's path."""
        return bool(self.read(".mdfleet/sandboxed"))

    @was_sandboxed.setter
    def was_sandboxed(self, value: bool) -> None:
        if value != self.was_sandboxed:
            self.write(".mdfleet/sandboxed", "yes" if value else "")

    def post(self, request: AgentRequest) -> None:
        files.atomic_write(self.outbox / f"{time.time_ns():020}-{os.getpid()}.json", json.dumps(asdict(request)))

    def sent_files(self, task_id: str) -> Path:
        """Where the attachments of a task that this run files wait for the supervisor."""
        return self.private / "sent" / task_id

    def requests(self) -> list[tuple[Path, AgentRequest]]:
        """The requests in the outbox, oldest first. Whoever acts on a request deletes its file."""
        found = []
        for name in sorted(files.list_folder(self.outbox)):
            if name.startswith("."):
                continue
            request = files.read_typed_json(self.outbox / name, AgentRequest)
            if request:
                found.append((self.outbox / name, request))
        return found

    def endings(self) -> dict[str, AgentRequest]:
        """By kind: the last `done`, `approve` and `reject`, and all the questions joined into one `ask`."""
        endings: dict[str, AgentRequest] = {}
        for _, request in self.requests():
            earlier = endings.get(request.kind)
            if request.kind == "ask" and earlier and request.text != earlier.text:
                text = f"{earlier.text}\n\n{request.text}"
                endings["ask"] = AgentRequest("ask", text, options=earlier.options + request.options)
            elif request.kind in ENDINGS:
                endings[request.kind] = request
        return endings

    def clear_endings(self) -> None:
        for path, request in self.requests():
            if request.kind in ENDINGS:
                path.unlink()

    def worktree_lock(self) -> Lock:
        """The lock that is held while an agent works in the task's worktree."""
        return Lock(self.private / "lock")

    @property
    def scratch(self) -> Path:
        """A folder for the files that an agent's adapter needs."""
        folder = self.private / "agent"
        folder.mkdir(exist_ok=True)
        return folder

    # A note has a copy in the run folder, which the agent edits, and a copy in `notes/ID/`, which the user may edit.
    # A third copy, in `.mdfleet/`, holds the text that both had when they were last the same.

    def load_notes(self, notes: Path) -> None:
        """Give the run its notes. A newer note in the run folder, which a crash kept from being saved, stays."""
        for name in NOTE_FILES:
            if not (self.path / name).exists() or self._user_edit_wins(notes / name):
                text = files.read_text(notes / name)
                self.write(name, text)
                self._mark_in_sync(name, text)

    def save_notes(self, layout: Layout, leave_out: Collection[str] = ()) -> None:
        """Copy the notes, and any other markdown in the run folder, to `notes/ID/`."""
        notes = layout.notes / self.task_id
        for name in files.list_folder(self.path):
            if not name.endswith(".md") or name in ("TASK.md", "LANE.md", *leave_out):
                continue
            text = self.read(name)
            if text != files.read_text(notes / name) and not self._user_edit_wins(notes / name):
                files.atomic_write(layout.make(notes) / name, _cut_to_limit(text))
                self._mark_in_sync(name, text)

    def _mark_in_sync(self, name: str, text: str) -> None:
        if self.read(f".mdfleet/{name}") != text:
            self.write(f".mdfleet/{name}", text)

    def _user_edit_wins(self, note: Path) -> bool:
        """Whether the user has edited a note in `notes/ID/`. If the agent has edited it too, the later edit wins."""
        in_sync = self.read(f".mdfleet/{note.name}")
        users_copy = files.signature(note)
        agents_copy = files.signature(self.path / note.name)
        if not users_copy or files.read_text(note) == in_sync:
            return False
        if not agents_copy or self.read(note.name) == in_sync:
            return True
        return modified_at(users_copy) > modified_at(agents_copy)


def _cut_to_limit(note: str) -> str:
    data = note.encode()
    if len(data) <= _MAX_NOTE:
        return note
    return f"{data[:_MAX_NOTE].decode(errors='ignore')}\n\nThis note was cut at the limit of 1 MiB.\n"


def describe_edit(old: str, new: str) -> str:
    """What to tell an agent that has read the task's `old` text, so that it knows the `new` one."""
    known = old.rstrip()
    if new.startswith(known):
        return new.removeprefix(known).strip()
    return f"The task was edited. It now reads:\n\n{new.strip()}"
