"""What mdfleet needs of an agent program: a command line in, typed events out."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Literal

from mdfleet.config.settings import AgentSettings
from mdfleet.model.usage import Usage

Env = Mapping[str, str]


@dataclass(frozen=True)
class Launch:
    """What one run is to be."""

    settings: AgentSettings
    model: str | None
    worktree: Path
    run_folder: Path  # the agent must be able to write here
    scratch: Path  # for the adapter's own files; it lasts as long as the task
    env: Env = field(default_factory=dict)  # all that the program will get, the account's variables included
    prompt: str = ""  # goes on standard input, unless the command says otherwise
    git_dirs: Sequence[Path] = ()  # what a sandbox must leave writable for `git commit` to work
    conversation: str | None = None  # to resume
    moved: bool = False  # the conversation began on another account
    commands: Sequence[str] = ()  # that `workspace` permissions allow, besides git, mdfleet and `allow`
    guard: str = "true"  # shell command for the pre-edit hook: given the call as JSON, it exits with 2 to deny
    dollars: float | None = None  # what is left of the budget
    writable: Sequence[Path] = ()  # more folders that a sandbox must leave writable, such as for build output
    check_timeout: float = 1800  # seconds that a check may take, and so one shell command


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Env = field(default_factory=dict)  # laid over the launch's
    stdin: str | None = None  # in place of the prompt


class Fault(StrEnum):
    """Why a run ended badly, judged from the program's own events and never from a tool's output."""

    USAGE_LIMIT = "usage limit"
    THROTTLED = "throttled"
    OVERLOADED = "overloaded"  # or unreachable
    BAD_LOGIN = "bad login"
    NO_CREDIT = "no credit"
    CONTEXT_FULL = "full context"
    LOST_CONVERSATION = "lost conversation"
    OVER_BUDGET = "over budget"
    FAILED = "failed"  # the only one that costs an attempt


@dataclass(frozen=True)
class Started:
    conversation: str
    model: str | None = None


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class Acted:
    tool: str
    detail: str


@dataclass(frozen=True)
class Returned:
    """A tool's result."""

    text: str


@dataclass(frozen=True)
class Printed:
    """Whatever else the program prints. It is logged, and is no sign of progress."""

    text: str


@dataclass(frozen=True)
class Used:
    """All that this run has used so far, without earlier runs of its conversation. `input` leaves out the cache."""

    usage: Usage


@dataclass(frozen=True)
class Denied:
    """A tool call that the program's permissions refused."""

    tool: str
    detail: str


@dataclass(frozen=True)
class Retrying:
    """The program met a fault and will try again. It is stopped at once if waiting cannot help."""

    fault: Fault
    text: str
    resets_at: float | None = None


@dataclass(frozen=True)
class Allowance:
    """How much of the account's fullest usage window is spent, from 0 to 1."""

    used: float
    resets_at: float | None = None


@dataclass(frozen=True)
class Finished:
    text: str
    fault: Fault | None = None
    resets_at: float | None = None


Event = Started | Said | Acted | Returned | Printed | Used | Denied | Retrying | Allowance | Finished


class Agent:
    """An adapter, made anew for each run. Only `program`, `command` and `read` must be given.

    If reading raises, the line is logged and the run goes on.
    """

    program: ClassVar[str] = ""  # looked for on PATH, unless the settings give a command
    converses: ClassVar[bool] = True  # a model, which must end with `done` or `ask`
    reports_cost: ClassVar[bool] = False  # else a dollar budget needs prices
    instructions: ClassVar[Sequence[str]] = ()  # files that the program loads from a repository, like CLAUDE.md
    # What `workspace` permissions are in this program, so that the prompt can say which commands are allowed.
    confinement: ClassVar[Literal["allow-list", "sandbox"] | None] = None

    def command(self, launch: Launch) -> Command:
        raise NotImplementedError

    def read(self, line: str, stderr: bool) -> Iterable[Event]:
        """The events in one line of output."""
        raise NotImplementedError

    def poll(self) -> Iterable[Event]:
        """Events from elsewhere than the output. Asked once a second or so."""
        return ()

    def exited(self, code: int) -> Iterable[Event]:
        """The last events, for a program that tells some things only by ending."""
        return ()

    def writes(self, call: Mapping[str, Any]) -> Sequence[str]:
        """The paths that a tool call would write, from what the program gives its pre-edit hook."""
        return [call["path"]]

    def interactive(self, launch: Launch) -> Command | None:
        """How a person opens `launch.conversation` at a terminal."""
        return None

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        """Make a conversation resumable on another account. False if that cannot be done."""
        return False

    def billing(self, env: Env) -> str | None:
        """How an account pays, in a few words with no secret in them. None if no login is to be seen."""
        return "unknown"

    def base(self, launch: Launch) -> list[str]:
        """The start of the command line."""
        return list(launch.settings.command or [self.program])


def sound(event: Event) -> Event:
    """The event, less what cannot be true. One cost of NaN would switch off every budget that it is added to."""
    match event:
        case Used(usage):
            figures = vars(usage).items()
            odd: dict[str, Any] = {name: None for name, figure in figures if not _is_figure(figure, name != "cost_usd")}
            return Used(replace(usage, **odd)) if odd else event
        case Finished() | Retrying():
            resets_at = event.resets_at if _is_figure(event.resets_at) else None
            return replace(event, text=str(event.text), resets_at=resets_at)
        case Allowance() if not _is_figure(event.resets_at):
            return Allowance(event.used)
        case Said():
            return Said(str(event.text))
    return event


def _is_figure(value: Any, whole: bool = False) -> bool:
    return value is None or (isinstance(value, int if whole else int | float) and 0 <= value < 1e13)


def json_object(line: str) -> dict[str, Any] | None:
    try:
        parsed = json.loads(line) if line.startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def gist(arguments: Mapping[str, Any]) -> str:
    """The part of a tool's arguments that tells a person what it does."""
    telling = ("command", "file_path", "filePath", "notebook_path", "pattern", "url", "query", "description")
    return str(next((arguments[key] for key in telling if arguments.get(key)), ""))[:500]


def config_folder(env: Env, variable: str, default: str) -> Path:
    """Where a program keeps an account's login and conversations."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), default))
