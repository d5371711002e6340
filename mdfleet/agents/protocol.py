"""The interface between mdfleet and an agent program: `Agent`, the `Launch` it is given, and the events it yields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Literal

from mdfleet.agents.credentials import VENDORS, Vendor
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.model.usage import Usage

Env = Mapping[str, str]


@dataclass(frozen=True)
class Launch:
    """Everything that an adapter needs to start one run."""

    settings: AgentSettings
    model: str | None
    worktree: Path
    run_folder: Path  # The agent must be able to write here.
    scratch: Path  # A folder for the adapter's own files. It lasts as long as the task.
    env: Env = field(default_factory=dict)  # The program's whole environment, including the account's variables.
    prompt: str = ""  # The prompt goes on standard input, unless the `Command` has its own `stdin`.
    git_dirs: Sequence[Path] = ()  # A sandbox must leave these writable for `git commit` to work.
    conversation: str | None = None  # The id of the conversation to resume.
    moved: bool = False  # Whether the conversation began on another account.
    commands: Sequence[str] = ()  # `workspace` permissions allow these, besides git, mdfleet and `allow`.
    guard: str = "true"  # The pre-edit hook's shell command. It reads a tool call as JSON, and exits with 2 to deny it.
    dollars: float | None = None  # What is left of the budget.
    writable: Sequence[Path] = ()  # More folders that a sandbox must leave writable, such as those for build output.
    check_timeout: float = 1800  # The seconds that a check may take. One shell command may take as long.
    # With "mdfleet", the program starts inside mdfleet's sandbox, and `settings.permissions` is "full".
    # With "agent", the adapter is to turn on the program's own sandbox, and allow every command inside it.
    sandbox: Literal["mdfleet", "agent"] | None = None
    hidden: Sequence[Path] = ()  # The program's own sandbox is to keep commands from reading these.
    cwd: Path | None = None  # The folder in which the program starts, as the program sees it.
    rules: str = ""  # The opening prompt of every task begins with this text.
    effort: str | None = None  # How hard the model is to think: minimal, low, medium, high, xhigh or max.
    relocated: bool = False  # Whether the conversation is resumed for a follow-up, which may have another worktree.


@dataclass(frozen=True)
class Storage:
    """Where a program keeps one account's files. A sandbox shows them to that account's runs only."""

    folders: Sequence[Path] = ()  # These hold settings, hooks and plugins, so what a run writes there is discarded.
    conversations: Sequence[Path] = ()  # Writes to these folders last. They are made if they are missing.
    logins: Sequence[Path] = ()  # Writes to these files last, so that the program can renew a token.
    replaced_logins: Sequence[Path] = ()  # The program renews these by renaming a new file over them.
    files: Sequence[Path] = ()  # A run can only read these.
    programs: Sequence[Path] = ()  # The program may be installed in these, so the runs of all accounts can read them.
    private: Sequence[Path] = ()  # These hold the user's own sessions. A run finds them empty, and may write there.
    # A run finds each of these folders replaced with the folder of that name in `Launch.scratch`.
    kept_with_task: Mapping[Path, str] = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        return [*self.folders, *self.conversations, *self.logins, *self.replaced_logins, *self.files]


@dataclass(frozen=True)
class Command:
    """How to start an agent's program."""

    argv: Sequence[str]
    env: Env = field(default_factory=dict)  # These variables override those of the launch.
    stdin: str | None = None  # If set, this is sent in place of the prompt.


class Fault(StrEnum):
    """Why a run ended badly, judged from the program's own events and never from a tool's output."""

    USAGE_LIMIT = "usage limit"
    THROTTLED = "throttled"
    OVERLOADED = "overloaded"  # This includes a provider that cannot be reached.
    BAD_LOGIN = "bad login"
    NO_CREDIT = "no credit"
    CONTEXT_FULL = "full context"
    LOST_CONVERSATION = "lost conversation"
    OVER_BUDGET = "over budget"
    NO_SANDBOX = "no sandbox"  # The program's own sandbox did not start. The task is blocked at once.
    FAILED = "failed"  # This is the only fault that costs the task an attempt.


@dataclass(frozen=True)
class Started:
    """The conversation has begun. `conversation` is the id by which it can be resumed."""

    conversation: str
    model: str | None = None


@dataclass(frozen=True)
class Said:
    """A message from the model."""

    text: str


@dataclass(frozen=True)
class Acted:
    """A tool call."""

    tool: str
    detail: str


@dataclass(frozen=True)
class Returned:
    """A tool's result."""

    text: str


@dataclass(frozen=True)
class Printed:
    """Any other output. It is logged, but does not count as progress."""

    text: str


@dataclass(frozen=True)
class Used:
    """This run's total usage so far, without earlier runs of its conversation. `input` excludes cached tokens."""

    usage: Usage


@dataclass(frozen=True)
class Denied:
    """A tool call that the program's permissions refused."""

    tool: str
    detail: str


@dataclass(frozen=True)
class Retrying:
    """The program hit a fault and will try again. mdfleet stops it at once if waiting cannot help."""

    fault: Fault
    text: str
    resets_at: float | None = None


@dataclass(frozen=True)
class Allowance:
    """How much of the account's fullest usage window is spent, from 0 to 1."""

    used: float
    resets_at: float | None = None
    overage: bool = False  # Whether the plan is used up, and further requests are charged for.


@dataclass(frozen=True)
class Finished:
    """The end of the run. `fault` is None if the run succeeded."""

    text: str
    fault: Fault | None = None
    resets_at: float | None = None


Event = Started | Said | Acted | Returned | Printed | Used | Denied | Retrying | Allowance | Finished


@dataclass(frozen=True)
class Advice:
    """A warning about how an agent is set up."""

    message: str
    fix: str


@dataclass(frozen=True)
class Gateway:
    """An address that the user has set, to which a program would send its login for want of a key."""

    address: str
    vendor: Vendor
    keys: Sequence[str]  # The variables that could hold a key for it.


class Agent:
    """The base class of adapters. Each run gets a new instance. Only `program`, `command` and `read` are required.

    If `read` raises, the line is logged and the run continues.
    """

    program: ClassVar[str] = ""  # The program is looked up on PATH, unless the settings give a command.
    converses: ClassVar[bool] = True  # Whether the agent is a model, which must end with `done` or `ask`.
    resumes_elsewhere: ClassVar[bool] = False  # Whether a conversation that is `relocated` works in its new folder.
    reports_cost: ClassVar[bool] = False  # If this is False, a dollar budget needs prices in the settings.
    instructions: ClassVar[Sequence[str]] = ()  # The files that the program loads from a repository, such as CLAUDE.md.
    # How the program enforces `workspace` permissions, so that the prompt can say which commands are allowed.
    confinement: ClassVar[Literal["allow-list", "sandbox"] | None] = None
    has_sandbox: ClassVar[bool] = False  # Whether the adapter acts on a `Launch.sandbox` of "agent".
    vendors: ClassVar[Sequence[Vendor]] = VENDORS  # The vendors whose variables the program may read.

    def command(self, launch: Launch) -> Command:
        """Return the command that starts or resumes an unattended run."""
        raise NotImplementedError

    def read(self, line: str, stderr: bool) -> Iterable[Event]:
        """Return the events in one line of output."""
        raise NotImplementedError

    def poll(self) -> Iterable[Event]:
        """Return events from other sources than the output. This is called about once a second."""
        return ()

    def exited(self, code: int) -> Iterable[Event]:
        """Return the last events, for a program that reports some things only through its exit."""
        return ()

    def writes(self, call: Mapping[str, Any]) -> Sequence[str]:
        """Return the paths that a tool call would write. `call` is what the program gives its pre-edit hook."""
        return [call["path"]]

    def interactive(self, launch: Launch) -> Command | None:
        """Return the command with which a user opens `launch.conversation` in a terminal, if there is one."""
        return None

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        """Make a conversation resumable on another account. Return False if that cannot be done."""
        return False

    def is_with_task(self, conversation: str, scratch: Path) -> bool:
        """Whether a conversation is kept in the task's `scratch` folder, where every account can resume it."""
        return False

    def storage(self, env: Env) -> Storage:
        """Return where the program keeps the files of the account that has these variables."""
        return Storage()

    def require_sandbox(self, env: Env) -> None:
        """Raise `Unavailable`, with the cause and the fix, if the program's own sandbox cannot start here."""

    def billing(self, env: Env) -> str | None:
        """Say in a few words, without secrets, how an account pays. Return None if no login can be found."""
        return "unknown"

    def gateways(self, settings: AgentSettings, env: Env, project: Path | None) -> Iterable[Gateway]:
        """Return the addresses that would get an account's login, so that mdfleet can check that they should."""
        return ()

    def setup_warnings(self, settings: AgentSettings, env: Env) -> Iterable[Advice]:
        """Return what `doctor` and the supervisor should tell the user about this set-up."""
        return ()

    def base(self, launch: Launch) -> list[str]:
        """Return the start of the command line: the command from the settings, or else `program`."""
        return list(launch.settings.command or [self.program])


def sanitize_event(event: Event) -> Event:
    """Remove impossible values from an event. One cost of NaN would disable every budget that it is added to."""
    match event:
        case Used(usage):
            return Used(_sanitize_usage(usage))
        case Finished() | Retrying():
            return replace(event, text=str(event.text), resets_at=_valid_number(event.resets_at))
        case Allowance():
            return replace(event, resets_at=_valid_number(event.resets_at))
        case Said():
            return Said(str(event.text))
    return event


def _sanitize_usage(usage: Usage) -> Usage:
    invalid: dict[str, Any] = {}
    for name, value in vars(usage).items():
        has_valid_type = name == "cost_usd" or isinstance(value, int)
        if not has_valid_type or _valid_number(value) is None:
            invalid[name] = None
    return replace(usage, **invalid)


def _valid_number(value: object) -> float | None:
    if isinstance(value, int | float) and 0 <= value < 1e13:
        return value
    return None


def config_folder(env: Env, variable: str, default: str) -> Path:
    """Return where a program keeps an account's login and conversations. `default` is relative to the home folder."""
    if env.get(variable):
        return Path(env[variable])
    return Path(env.get("HOME") or Path.home(), default)
