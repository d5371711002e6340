"""Running a git command with a predictable environment, and turning its failure into an error."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from mdfleet import words
from mdfleet.errors import MdfleetError, ProcessKilled
from mdfleet.git.watchdog import Watchdog
from mdfleet.system import files

# These variables would point git at a different repository, as happens when a git hook calls mdfleet.
REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
FIXED_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "C", "LC_ALL": "C"}
OWN_IDENTITY = {
    "GIT_AUTHOR_NAME": "mdfleet",
    "GIT_AUTHOR_EMAIL": "mdfleet@localhost",
    "GIT_COMMITTER_NAME": "mdfleet",
    "GIT_COMMITTER_EMAIL": "mdfleet@localhost",
}
OWN_SIGNATURE = "mdfleet <mdfleet@localhost>"
# These are the hooks that mdfleet's own commands could run.
_HOOK_EVENTS = (
    *("reference-transaction", "post-index-change", "post-checkout", "pre-auto-gc"),
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
)
# Git ignores this setting. It marks the command line of a git process that only reads objects, and so holds no lock.
READER_MARK = "mdfleet.batch=true"
_FIXED_CONFIG = {
    # Git must not leave a daemon behind.
    "core.fsmonitor": "false",
    "gc.autoDetach": "false",
    # Whatever git reports as written must survive a power cut.
    "core.fsync": "committed",
    "core.fsyncMethod": "fsync",  # On macOS, the default leaves the data in the drive's cache.
    # feature.manyFiles omits the index's checksum, and with core.splitIndex such an index reads as empty.
    "index.skipHash": "false",
}
_MINIMUM_VERSION = (2, 38)
_INSTALL_GIT = "Install git 2.38 or newer."
_FULL_DISK_FREE_BYTES = 1024**2


class GitError(MdfleetError):
    """A git command failed. `output` is what the command printed."""

    def __init__(self, args: Iterable[str], output: str) -> None:
        super().__init__(f"{_describe(args)} failed:\n{words.tail(output, 2000)}")
        self.output = output


class GitNotFound(MdfleetError):
    """There is no git program on PATH."""

    def __init__(self) -> None:
        super().__init__("git was not found", _INSTALL_GIT)


@dataclass(frozen=True)
class GitResult:
    """The exit code, standard output and standard error of a git command."""

    code: int
    out: str
    err: str


@dataclass(frozen=True)
class Git:
    """Runs git in one folder, with options that go before every subcommand."""

    folder: Path
    options: tuple[str, ...] = ()
    index: Path | None = None  # If set, git uses this file in place of the checkout's index.
    is_done: Callable[[], bool] | None = None  # See `Watchdog`.

    def __call__(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        """Run a command and return its output. Raise GitError if it fails."""
        result = self.attempt(*args, stdin=stdin, env=env)
        if result.code:
            raise self.error_for(args, result.code, result.out + result.err)
        return result.out.removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        """Run a command and return its output, or None if it fails."""
        result = self.attempt(*args)
        if result.code:
            return None
        return result.out.removesuffix("\n")

    def fields(self, *args: str, env: Mapping[str, str] | None = None) -> list[str]:
        """Run a command that was given `-z`, and split its output."""
        return split_nul(self(*args, env=env))

    def attempt(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> GitResult:
        """Run a command that may fail. Raise only if git is missing, was killed or hung."""
        try:
            process = subprocess.Popen(
                self.command_line(args),
                bufsize=0,
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._environment(env or {}),
                start_new_session=True,  # A Ctrl-C that is meant for mdfleet must not interrupt git.
            )
        except FileNotFoundError as error:
            raise GitNotFound from error
        stdout, stderr = Watchdog(process, _describe(args), self.is_done).communicate(os.fsencode(stdin))
        result = GitResult(process.returncode, os.fsdecode(stdout), os.fsdecode(stderr))
        if _was_killed(result.code, result.err):
            raise self.error_for(args, result.code, result.err)
        return result

    def command_line(self, args: Iterable[str]) -> list[str]:
        return ["git", "-C", str(self.folder), *config_options(_FIXED_CONFIG), *self.options, *args]

    def error_for(self, args: Iterable[str], code: int, output: str) -> MdfleetError:
        """Build the error for a failed command: ProcessKilled if it was killed, and otherwise GitError."""
        if _was_killed(code, output):
            return ProcessKilled(f"{_describe(args)} was killed", "It can be tried again.")
        message = output.strip()
        if _is_unreported_full_disk(self.folder, output):
            message += "\nNo space left on device."
        return GitError(args, message)

    def _environment(self, extra: Mapping[str, str]) -> dict[str, str]:
        env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
        if self.index:
            env["GIT_INDEX_FILE"] = str(self.index)
        return {**env, **FIXED_VARIABLES, **extra}


def config_options(config: Mapping[str, str]) -> tuple[str, ...]:
    """Turn config values into git's `-c key=value` options."""
    options = []
    for key, value in config.items():
        options += ["-c", f"{key}={value}"]
    return tuple(options)


# `core.hooksPath` does not affect the hooks that a recent git takes from `hook.NAME.event`, so those are disabled too.
NO_HOOKS = config_options({"core.hooksPath": os.devnull} | {f"hook.{event}.enabled": "false" for event in _HOOK_EVENTS})


def nul_separated(items: Iterable[str]) -> str:
    return "".join(f"{item}\0" for item in items)


def split_nul(output: str) -> list[str]:
    return output.split("\0")[:-1]


def git_dir_of(checkout: Path) -> Path:
    """Return a checkout's `.git` folder, or the folder that its `.git` file names."""
    link = files.read_text(checkout / ".git").removeprefix("gitdir:").strip()
    git_dir = link.replace("\0", "") or ".git"
    return Path(os.path.realpath(checkout / git_dir))


def require_version() -> None:
    numbers = re.findall(r"\d+", Git(Path("/"))("version"))[:3]
    if tuple(map(int, numbers)) < _MINIMUM_VERSION:
        raise MdfleetError(f"git {'.'.join(numbers)} is too old", _INSTALL_GIT)


def _describe(args: Iterable[str]) -> str:
    """Name a command, without the `-c key=value` options that come before its subcommand."""
    args = list(args)
    while args[:1] == ["-c"]:
        del args[:2]
    return f"`git {words.one_line(shlex.join(args), 160)}`"


def _was_killed(code: int, stderr: str) -> bool:
    """Whether a signal ended git, or a process that git had started."""
    if -code in (signal.SIGKILL, signal.SIGTERM):
        return True
    return code != 0 and bool(re.search(r"(?m)^error: .* died of signal (9|15)$", stderr))


def _is_unreported_full_disk(folder: Path, output: str) -> bool:
    """Git has several ways to say that the disk is full, and for some failed writes it gives no cause at all."""
    if "No space left on device" in output:
        return False
    if "Out of diskspace" in output or "Disk quota exceeded" in output:
        return True
    return "write" in output and folder.is_dir() and shutil.disk_usage(folder).free < _FULL_DISK_FREE_BYTES
