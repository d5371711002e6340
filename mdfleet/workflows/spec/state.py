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


class Progress(msgspec.Struct):
    """How far a document had come when the spec turned to another. See `SpecState` for the fields."""

    draft: int = 0
    feedback: list[str] = msgspec.field(default_factory=list)
    feedback_taken: int = 0


class ShownDraft(msgspec.Struct):
    """The draft that the latest question quotes in the spec's file, where the user may edit it."""

    document: SpecDocument
    question: str  # This is the question's first line.
    paragraphs: list[str]  # These are the question's other paragraphs, which are no part of the draft.
    text: str  # This is the draft as it was last read from the file.
    merged: str = ""  # This text has the user's edits, and has yet to be written to the notes.


class SpecState(msgspec.Struct):
    document: SpecDocument = msgspec.field(default=SpecDocument.REQUIREMENTS, name="step")
    stage: Stage = Stage.WRITING
    draft: int = 1
    feedback: list[str] = msgspec.field(default_factory=list)  # The feedback is on this document's earlier drafts.
    feedback_taken: int = 0  # The last draft has taken in this many items of `feedback`.
    # This holds the three fields above for each other document that has been begun.
    others: dict[SpecDocument, Progress] = msgspec.field(default_factory=dict)
    # This is what the user has asked for since the last draft. While there is any, a step may reopen an earlier one.
    new_feedback: list[str] = msgspec.field(default_factory=list)

    # This is the request as the step was given it. The state of an older version has only the digest.
    request: str = ""
    request_digest: str = msgspec.field(default="", name="told")
    # These are the fingerprints of the documents that the step was given, and of the draft that it wrote.
    given: dict[SpecDocument, str] = msgspec.field(default_factory=dict)
    written: str = ""
    # The user approved the draft with this fingerprint, but changed the request. The yes stands if the draft does.
    approved: str = ""

    questions_asked: int = 0
    open_question: str = msgspec.field(default="", name="question")
    # An older version left this many questions before the open one. An answer to any of them does not count.
    questions_before: int = 0
    shown: ShownDraft | None = None
    remark: str = ""  # The next question begins with this.
    # The user has been told that no task serves these requirements.
    left_out: list[str] = msgspec.field(default_factory=list)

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

    @property
    def reopenable(self) -> list[SpecDocument]:
        """The documents to which feedback can go back. There are none once the tasks have been filed."""
        if self.document is SpecDocument.VERIFICATION:
            return []
        return self.document.earlier

    def start_draft(self, document: SpecDocument) -> None:
        """Have a document written, or revised if it has been written before."""
        self.others[self.document] = Progress(self.draft, self.feedback, self.feedback_taken)
        for earlier in self.document.earlier:  # An older version kept nothing of these.
            self.others.setdefault(earlier, Progress(draft=1))
        progress = self.others.pop(document, Progress())
        self.draft = progress.draft + 1
        self.feedback = progress.feedback
        self.feedback_taken = progress.feedback_taken
        self.document = document
        self.stage = Stage.WRITING
        self.open_question = ""
        self.approved = ""

    def add_feedback(self, feedback: str) -> None:
        self.feedback.append(feedback)
        self.new_feedback.append(feedback)
