"""A comparison's state, as it is saved in `notes/ID/comparison.json`. The stored names are a file format."""

from __future__ import annotations

import re
from dataclasses import replace
from enum import StrEnum

import msgspec

from mdfleet.model.task import Task
from mdfleet.model.usage import RunRecord, Usage, totals

_LONGEST_STEP_NAME = 40


class EntryResult(StrEnum):
    PASSED = "passed"
    UNCHECKED = "none set"
    FAILED = "failed"
    REFUSED = "refused"
    UNCHANGED = "no change"
    CRASHED = "agent failed"
    OVER_BUDGET = "over budget"
    CANCELLED = "cancelled"


class DiffSize(msgspec.Struct, frozen=True):
    files: int
    added: int
    removed: int


class EntryState(msgspec.Struct):
    """One agent's entry in a comparison."""

    label: str  # The label is `agent` or `agent:model`.
    name: str  # The entry's step has this name.
    spawned: bool = msgspec.field(default=False, name="hired")  # Its step has been spawned.
    # The step's ref is copied here, because the record of a cancelled step forgets it.
    step_ref: str = msgspec.field(default="", name="saved_on")
    runs: tuple[RunRecord, ...] = ()
    result: EntryResult | None = None
    note: str = ""  # The note explains the result, or says what an unfinished entry is doing.
    check_output: str = msgspec.field(default="", name="output")
    summary: str = ""
    subject: str = ""
    work: str = ""  # The work is a commit on the comparison's base, or a tree while the entry is unfinished.
    ref: str = ""
    size: DiffSize | None = None
    # Whether it passes only because of its changes to the tests. None means that this was not looked into.
    weakened_tests: bool | None = None

    @property
    def agent(self) -> str:
        return self.label.partition(":")[0]

    @property
    def passes(self) -> bool:
        return self.result in (EntryResult.PASSED, EntryResult.UNCHECKED)

    @property
    def was_handed_in(self) -> bool:
        return self.result not in (None, EntryResult.CRASHED, EntryResult.OVER_BUDGET, EntryResult.CANCELLED)

    @property
    def usage(self) -> Usage:
        """If the cost of any run is unknown, so is the entry's. The other runs' sum would understate it."""
        total = totals(self.runs)
        if any(run.usage.tokens and run.usage.cost_usd is None for run in self.runs):
            return replace(total, cost_usd=None)
        return total

    @property
    def seconds(self) -> float | None:
        if not self.runs:
            return None
        return round(sum(run.seconds for run in self.runs), 3)


class ComparisonState(msgspec.Struct):
    """What all entries share, fixed when the comparison began, and how each entry has done."""

    base: str = ""
    instructions: str = msgspec.field(default="", name="brief")
    check: str | None = None  # This is the task's own `check` key.
    began: float = 0.0
    old_questions: int = 0  # An earlier run of the task left this many questions in its file.
    entries: list[EntryState] = msgspec.field(default_factory=list, name="rivals")
    winner: str | None = None  # The winner is given by its label.

    def add_missing_entries(self, task: Task) -> None:
        """Add an entry for each of the task's agents that has none yet."""
        known = {entry.label for entry in self.entries}
        for label in listed_labels(task):
            if label not in known:
                self.entries.append(EntryState(label, self._unused_step_name(label)))

    def _unused_step_name(self, label: str) -> str:
        slug = re.sub(r"[^a-z0-9]+", "-", label.lower())
        name = slug[:_LONGEST_STEP_NAME].strip("-") or "entry"
        taken = {entry.name for entry in self.entries}
        while name in taken:
            name += f"-{len(self.entries) + 1}"
        return name


def listed_labels(task: Task) -> list[str]:
    """The labels of the task's agents. Its `model` key applies to the first agent, unless that names its own model."""
    labels = list(task.rivals)
    if labels and task.model and ":" not in labels[0]:
        labels[0] += f":{task.model}"
    return list(dict.fromkeys(labels))
