"""A move that has been decided on but not yet made. `store.actions.apply` makes it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mdfleet.model.record import Question, Record
from mdfleet.model.states import Move


@dataclass(frozen=True)
class Transition:
    move: Move
    why: str  # for the audit trail
    record: Record  # what the task's record becomes
    details: tuple[str, ...] = ()  # paragraphs of markdown for the task's file

    @classmethod
    def block(cls, record: Record, question: Question, *details: str) -> Transition:
        return cls(Move.BLOCK, question.text or "", replace(record, question=question), details)
