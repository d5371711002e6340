"""What mdfleet remembers of a task beside its file. It is kept apart so that a stale editor buffer cannot undo it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from mdfleet.errors import MdfleetError
from mdfleet.model.states import Block, Phase, State
from mdfleet.model.values import Budget

FORMAT = 1
LONGEST_BACKOFF = 1800.0


@dataclass(frozen=True)
class Usage:
    """What one run used. None is unknown, not zero."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cost_usd: float | None = None
    estimated: bool = False  # the cost is worked out from tokens, not reported by the agent
    context: int | None = None
    window: int | None = None

    @property
    def tokens(self) -> int | None:
        known = [part for part in (self.input, self.output, self.cache_read, self.cache_write) if part is not None]
        return sum(known) if known else None

    def exhausts(self, budget: Budget) -> bool:
        return (self.cost_usd or 0) >= budget.dollars or (self.tokens or 0) >= budget.tokens


@dataclass(frozen=True)
class RunRecord:
    agent: str
    model: str | None
    started: float
    seconds: float = 0.0
    usage: Usage = Usage()
    account: str | None = None
    lane: str | None = None
    fault: str | None = None  # why it ended badly, if it did
    asleep: float = 0.0  # how long the machine slept during it

    @property
    def ended(self) -> float:
        return self.started + self.seconds + self.asleep

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> RunRecord:
        return cls(**{**data, "usage": Usage(**data["usage"])})


@dataclass(frozen=True)
class WorkflowStep:
    """What makes a task one run of a workflow. Its lead holds the paths, and judges its work instead of landing it."""

    lead: str
    name: str
    base: str  # the commit that it works on, in place of the target's tip
    env: Mapping[str, str] = field(default_factory=dict)
    read_only: bool = False
    pinned: bool = False  # to its own agent: no fallback


@dataclass(frozen=True)
class Record:
    # Where mdfleet last put the file. A file that is elsewhere was moved by a person.
    state: State | None = None
    phase: Phase | None = None
    digest: str = ""
    left: Mapping[str, tuple[int, str]] = field(default_factory=dict)  # size and digest on leaving each folder
    filed: float | None = None
    overruled: tuple[str, ...] = ()  # keys such as `draft: true`, despite which a person has said to run it

    # Fixed when the task is claimed.
    ref: str = ""  # keeps its work
    repo: str = ""
    target: str = ""
    worktree: str | None = None
    claimed: float = 0.0
    claimed_by: str | None = None  # a person, for a claim by hand
    owns: tuple[str, ...] = ()
    queue_check: str | None = None
    checks: tuple[str, ...] = ()

    # From run to run.
    taken: tuple[str, ...] = ()  # files held by a task that declares nothing
    wanted: tuple[str, ...] = ()  # files that it was denied
    agent: str | None = None
    account: str | None = None
    conversation: str | None = None  # with that agent, on that account
    handing_over: bool = False  # the next run only writes its notes, for a fresh one
    handovers: int = 0
    overflows: int = 0  # fresh conversations in a row that did not fit
    runs: tuple[RunRecord, ...] = ()
    failures: int = 0
    unattended: int = 0  # runs since a person last acted
    excused: int = 0  # how many of those were cut short from outside
    reminded: bool = False
    rebase: bool = False  # move the work onto the target before the next run
    retry_at: float = 0.0
    awaits: tuple[str, ...] = ()  # tasks that it filed and is parked on
    awaited: tuple[str, ...] = ()  # and those whose reply it has had
    depth: int = 0  # how many agents deep it was filed
    children: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()

    # Workflows.
    member: WorkflowStep | None = None
    sponsor: str | None = None  # the task whose budget also covers this one
    members: tuple[str, ...] = ()  # those whose runs are not yet in this record
    led: bool = False  # its workflow is over, and it lands like any task
    picked: str | None = None  # the agent that won its comparison

    # While blocked.
    block: Block | None = None
    question: str | None = None
    options: tuple[str, ...] = ()
    default: str | None = None
    default_at: float = 0.0
    held_by: tuple[str, ...] = ()  # the keys such as `draft: true` that the question is about
    plan_approved: bool = False

    # Landing.
    work: str = ""  # the commit handed in; its first parent is its base
    summary: str = ""
    subject: str = ""  # of the commit, if whoever did the work chose one
    ignored: tuple[str, ...] = ()  # new files that git ignores, and so are not in the work
    doubted: tuple[str, ...] = ()  # what in the work looked like an accident, and was sent back or asked about
    waived: tuple[str, ...] = ()  # and what of that a person said yes to
    told: str = ""  # fingerprint of the instructions that the work answers
    handed_in: float = 0.0
    ready_to_land: bool = False
    reviewed: bool = False
    suspect: bool = False  # it failed a check, so it is checked alone
    commit: str | None = None
    branch: str | None = None
    after_land_due: float | None = None
    after_land_tries: int = 0
    undone_by: str | None = None

    def dumps(self) -> str:
        """A key a line, and only those that say something."""
        changed = {key: value for key, value in vars(self).items() if value != _DEFAULTS[key]}
        lines = (f' "{key}": {_to_json(value)}' for key, value in {"format": FORMAT, **changed}.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def loads(cls, text: str | bytes) -> Record:
        """A damaged record counts as none: the task's folder is still its state."""
        try:
            data = json.loads(text)
            if data["format"] > FORMAT:
                raise MdfleetError("this queue was written by a newer mdfleet", "Upgrade mdfleet.")
            return cls(**{key: _LOADERS.get(key, _as_is)(data[key]) for key in _FIELDS if key in data})
        except (ValueError, TypeError, LookupError, AttributeError):
            return cls()


def totals(runs: tuple[RunRecord, ...]) -> Usage:
    """The sum of the runs, with the context of the last."""

    def total(name: str) -> Any:
        known = [value for run in runs if (value := getattr(run.usage, name)) is not None]
        return round(sum(known), 8) if known else None

    last = runs[-1].usage if runs else Usage()
    sums = {name: total(name) for name in ("input", "output", "cache_read", "cache_write", "cost_usd")}
    return Usage(**sums, estimated=any(run.usage.estimated for run in runs), context=last.context, window=last.window)


def _as_is(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


_DEFAULTS = vars(Record())
_to_json = json.JSONEncoder(default=vars).encode
_FIELDS = [entry.name for entry in fields(Record)]
_LOADERS: Mapping[str, Any] = {
    "state": State,
    "phase": Phase,
    "block": Block,
    "member": lambda member: WorkflowStep(**member),
    "left": lambda left: {folder: tuple(mark) for folder, mark in left.items()},
    "runs": lambda runs: tuple(map(RunRecord.load, runs)),
}
