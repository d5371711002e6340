"""Where a spec stands. It is saved as `notes/ID/spec.json` before anything is done about it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

MOST_TASKS = 40
MOST_FOLLOW_UPS = 5  # in one round
ROUNDS = 2  # of follow-ups, before a person must agree to more


class Step(StrEnum):
    REQUIREMENTS = "requirements"
    ANALYSIS = "analysis"
    DESIGN = "design"
    TASKS = "tasks"
    VERIFICATION = "verification"

    @property
    def file(self) -> str:
        return f"{self}.md"

    @property
    def earlier(self) -> list[Step]:
        return list(Step)[: list(Step).index(self)]

    @property
    def next(self) -> Step:
        """Verification follows itself."""
        return list(Step)[min(len(self.earlier) + 1, len(Step) - 1)]


class Stage(StrEnum):
    WRITING = "writing"  # a run is at the step's file
    DECIDING = "deciding"  # the file is in the notes, to be approved
    FILING = "filing"
    WAITING = "waiting"  # for the tasks


@dataclass
class SpecState:
    step: Step = Step.REQUIREMENTS
    stage: Stage = Stage.WRITING
    draft: int = 1  # of this step's file
    feedback: list[str] = field(default_factory=list)  # on its earlier drafts
    told: str = ""  # digest of the request, as the step's run was given it
    question: str = ""  # the one that is open
    questions_before: int = 0  # how many the file held before it, so that an old answer is not taken for a new one
    filing: dict[str, str] = field(default_factory=dict)  # texts by id
    listed: list[str] = field(default_factory=list)  # the ids that the lists gave to the tasks filed so far
    rounds: int = 0

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> SpecState:
        state = cls(**saved)
        state.step, state.stage = Step(state.step), Stage(state.stage)
        return state

    @property
    def member(self) -> str:
        return f"{self.step}-{self.draft}" if self.draft > 1 else str(self.step)

    def begin(self, step: Step, *feedback: str) -> None:
        """Have a step's file written, or written again."""
        again = step is self.step
        self.draft = self.draft + 1 if again else 1
        self.feedback = [*(self.feedback if again else []), *feedback]
        self.step, self.stage, self.question = step, Stage.WRITING, ""
