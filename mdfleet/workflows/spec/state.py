"""A spec's state, as it is saved in `notes/ID/spec.json`. The stored names are a file format.

A spec works through its documents in order. Each draft of a document is written by one workflow step.
"""

from __future__ import annotations

from enum import StrEnum

import msgspec

MAX_TASKS = 40
MAX_FOLLOW_UPS_PER_ROUND = 5
# With `auto: true`, this many rounds of follow-ups are filed before the user must agree to more.
MAX_AUTO_ROUNDS = 2


class SpecDocument(StrEnum):
    REQUIREMENTS = "requirements"
    ANALYSIS = "analysis"
    DESIGN = "design"
    TASKS = "tasks"
    VERIFICATION = "verification"

    @property
    def file_name(self) -> str:
        return f"{self}.md"

    @property
    def position(self) -> int:
        return list(SpecDocument).index(self)

    @property
    def earlier(self) -> list[SpecDocument]:
        return list(SpecDocument)[: self.position]

    @property
    def next(self) -> SpecDocument:
        return list(SpecDocument)[self.position + 1]

    @property
    def lists_tasks(self) -> bool:
        return self in (SpecDocument.TASKS, SpecDocument.VERIFICATION)


class Stage(StrEnum):
    """How far the current document has come."""

    WRITING = "writing"  # A step is writing the document.
    DECIDING = "deciding"  # The document is in the notes, and has yet to be approved.
    FILING = "filing"  # The tasks that the document lists are being filed.
    WAITING = "waiting"  # Those tasks have yet to finish.


class SpecState(msgspec.Struct):
    document: SpecDocument = msgspec.field(default=SpecDocument.REQUIREMENTS, name="step")
    stage: Stage = Stage.WRITING
    draft: int = 1
    feedback: list[str] = msgspec.field(default_factory=list)  # The feedback is on this document's earlier drafts.
    # This digest of the request, as the step was given it, shows whether the user has changed the request since.
    request_digest: str = msgspec.field(default="", name="told")
    open_question: str = msgspec.field(default="", name="question")
    # The task's file held this many questions before the open one. An answer to any of them does not count.
    questions_before: int = 0
    # These are the texts of the tasks to file, by task id.
    to_file: dict[str, str] = msgspec.field(default_factory=dict, name="filing")
    # These are the ids that the task lists gave to the tasks filed so far.
    listed_ids: list[str] = msgspec.field(default_factory=list, name="listed")
    follow_up_rounds: int = msgspec.field(default=0, name="rounds")

    @property
    def step_name(self) -> str:
        """The name of the step that writes the current draft."""
        if self.draft > 1:
            return f"{self.document}-{self.draft}"
        return str(self.document)

    def start_draft(self, document: SpecDocument, *feedback: str) -> None:
        """Have a document written, or written again if it is the current one."""
        if document is self.document:
            self.draft += 1
        else:
            self.draft = 1
            self.feedback = []
        self.feedback.extend(feedback)
        self.document = document
        self.stage = Stage.WRITING
        self.open_question = ""
