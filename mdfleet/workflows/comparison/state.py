"""What a comparison remembers: the terms that all entries share, and how each has fared."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any

import msgspec

from mdfleet.model.task import Task
from mdfleet.model.usage import RunRecord, Usage, totals


class EntryResult(StrEnum):
    PASSED = "passed"
    UNCHECKED = "none set"
    FAILED = "failed"
    REFUSED = "refused"
    UNCHANGED = "no change"
    CRASHED = "agent failed"
    OVER_BUDGET = "over budget"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Size:
    files: int
    added: int
    removed: int


@dataclass
class Rival:
    """One agent's entry."""

    label: str  # `agent` or `agent:model`
    name: str  # of its member
    hired: bool = False
    saved_on: str = ""  # its member's ref, which the member's record forgets if it is cancelled
    runs: tuple[RunRecord, ...] = ()
    result: EntryResult | None = None
    note: str = ""  # why it has that result, or what it is at
    output: str = ""  # of the check that failed
    summary: str = ""
    subject: str = ""
    work: str = ""  # a commit on the base; while it is under way, a tree
    ref: str = ""
    size: Size | None = None

    @property
    def agent(self) -> str:
        return self.label.partition(":")[0]

    @property
    def passes(self) -> bool:
        return self.result in (EntryResult.PASSED, EntryResult.UNCHECKED)

    @property
    def finished(self) -> bool:
        """Whether its agent handed it in."""
        return self.result not in (None, EntryResult.CRASHED, EntryResult.OVER_BUDGET, EntryResult.CANCELLED)

    @property
    def usage(self) -> Usage:
        """Its cost is unknown if that of any part is: the sum of the rest would flatter it."""
        unpriced = any(run.usage.tokens and run.usage.cost_usd is None for run in self.runs)
        return replace(totals(self.runs), cost_usd=None) if unpriced else totals(self.runs)

    @property
    def seconds(self) -> float | None:
        return round(sum(run.seconds for run in self.runs), 3) if self.runs else None

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> Rival:
        typed = {
            "runs": tuple(map(partial(msgspec.convert, type=RunRecord), data["runs"])),
            "result": data["result"] and EntryResult(data["result"]),
            "size": data["size"] and Size(**data["size"]),
        }
        return cls(**{**data, **typed})


@dataclass
class ComparisonState:
    base: str = ""
    brief: str = ""  # what every entry is told
    check: str | None = None  # the task's own, as it stood then
    began: float = 0.0
    old_questions: int = 0  # in the file already, from an earlier life of the task
    rivals: list[Rival] = field(default_factory=list)
    winner: str | None = None  # a label

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> ComparisonState:
        return cls(**{**data, "rivals": [Rival.load(rival) for rival in data.get("rivals", ())]})

    def enrol(self, task: Task) -> None:
        """Add the task's agents that have no entry yet."""
        for label in listed(task):
            if all(rival.label != label for rival in self.rivals):
                name = re.sub(r"[^a-z0-9]+", "-", label.lower())[:40].strip("-") or "entry"
                while any(rival.name == name for rival in self.rivals):
                    name += f"-{len(self.rivals) + 1}"
                self.rivals.append(Rival(label, name))


def listed(task: Task) -> list[str]:
    """The labels of the task's agents. Its `model` is the first one's, unless that names its own."""
    agents = list(task.rivals)
    if agents and task.model and ":" not in agents[0]:
        agents[0] += f":{task.model}"
    return list(dict.fromkeys(agents))
