"""One task's file as it was read, together with the task's record."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from mdfleet.errors import BadInput
from mdfleet.model import markdown, names, task
from mdfleet.model.document import Document
from mdfleet.model.lenient_keys import NOBODY
from mdfleet.model.record import Record
from mdfleet.model.states import State
from mdfleet.model.task import Task
from mdfleet.system import files

# Reading this much is enough to tell that a task is over the limit, even with the sections that mdfleet appended.
READ_LIMIT = 2 * task.MAX_BYTES
NO_RECORD = Record()


class Stub(NamedTuple):
    """Stands in for a file in `todo/` that a scan leaves unread. It holds enough to put the task in order."""

    signature: files.Signature
    priority: int
    depends_on: tuple[str, ...]
    encoded: bytes = b""  # the rest of the parsed file, if the stub comes from the task cache


@dataclass(frozen=True)
class TaskFile:
    """A task's file at one moment, with its record. A file that cannot be understood has an `error`."""

    id: str
    state: State
    path: Path
    digest: str
    modified: float
    task: Task
    error: BadInput | None = None
    empty: bool = False
    writing: bool | None = False  # whether a process has it open for writing; None if the system does not tell
    question: str | None = None
    answer: str = ""
    record: Record = NO_RECORD
    question_digest: str = ""  # of a blocked task's text, without the notes that came after its question
    signature: files.Signature | None = field(default=None, compare=False)  # None if the file changed just now

    @property
    def stub(self) -> Stub | None:
        """Only a valid, complete task in `todo/`, under its usual file name and with no record, has a stub."""
        if self.state is not State.TODO or self.record is not NO_RECORD or self.path.name != f"{self.id}.md":
            return None
        if self.error or self.empty or self.writing or self.task.hold_keys or not self.signature:
            return None
        return Stub(self.signature, self.task.priority, self.task.depends_on)

    @property
    def runs_after(self) -> tuple[str, ...]:
        """The ids in keys such as `after`. Until the task has started, it waits for each id that names a task."""
        if self.record.claim.ref:
            return ()
        task_ids: list[str] = []
        for key in self.task.hold_keys:
            task_ids += key.tasks
        return tuple(task_ids)

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The ids of all the tasks that this one may have to wait for."""
        return (*self.task.depends_on, *self.record.relations.awaits, *self.runs_after)

    @property
    def filed(self) -> float:
        return self.record.filed or self.modified

    @cached_property
    def place(self) -> str:
        """The file's path within the queue."""
        return f"{self.state}/{self.path.name}"

    @property
    def effective_task(self) -> Task:
        """The task as it is to be run. A finished workflow is a plain task, and a comparison's winner is its agent."""
        progress = self.record.workflow
        effective = self.task
        if progress.finished:
            effective = replace(effective, workflow=None)
        if progress.picked and effective.rivals:
            effective = replace(effective, agent=progress.picked, model=None, rivals=())
        escalation = self.record.escalation
        if not escalation.chain:
            return effective
        if (escalation.own_agent, escalation.own_model) != (self.task.agent, self.task.model):
            return replace(effective, escalate=(NOBODY,))  # The user has chosen an agent since, and that choice wins.
        return replace(effective, escalated_to=escalation.current)

    @property
    def runs_workflow(self) -> bool:
        """Whether a workflow, and not an agent, does the task's next work."""
        return self.task.workflow is not None and not self.record.workflow.finished

    @property
    def is_plain_revert(self) -> bool:
        """Whether the task's work is a revert that a person asked for, and that no agent has touched."""
        return bool(self.task.reverts) and not self.record.author_runs and not self.record.follow_up

    def data(self) -> bytes:
        return files.read_up_to(self.path, READ_LIMIT)[0]

    def text(self) -> str:
        data = self.data()
        try:
            return Document.decode(data).text
        except BadInput:
            return data.decode(errors="replace")


def modified_at(signature: files.Signature) -> float:
    """A file's modification time, in seconds."""
    return signature[2] / 1e9


def load_task_file(state: State, path: Path, signature: files.Signature) -> TaskFile:
    """Read and parse a file. If that fails, the result has an `error` and whatever was learnt before the failure."""
    task_id = names.task_id(path.name) or path.stem
    found: dict[str, Any] = {"digest": ""}
    if files.is_reliable(signature):
        found["signature"] = signature
    try:
        data, found["writing"] = files.read_up_to(path, READ_LIMIT)
        found["digest"] = files.digest(data)
        if _is_too_long(data):
            raise BadInput("the file is over the limit of 1 MiB", "Put the bulk in the repository and name it here.")
        text = Document.decode(data).text
        found["empty"] = not text.strip()
        if state is State.BLOCKED:
            found["question"], found["answer"] = markdown.question_and_answer(text)
            found["question_digest"] = markdown.question_digest(text)
        found["task"] = task.parse(task_id, text)
    except PermissionError:
        found["error"] = BadInput("the file cannot be read", "Give yourself permission to read it.")
    except BadInput as error:
        found["error"] = error.with_traceback(None)
    if "error" in found:
        found["task"] = Task(task_id, title=task_id)
    return TaskFile(task_id, state, path, modified=modified_at(signature), **found)


def _is_too_long(data: bytes) -> bool:
    """The limit applies to the user's own text. The sections that were appended may take as much room again."""
    if len(data) <= task.MAX_BYTES:
        return False
    if len(data) >= READ_LIMIT:
        return True
    own_text = markdown.without_sections(Document.decode(data).text).rstrip()
    return len(own_text.encode(errors="replace")) > task.MAX_BYTES
