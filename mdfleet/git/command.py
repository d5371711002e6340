"""All git goes through here."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mdfleet import words
from mdfleet.errors import Killed, MdfleetError
from mdfleet.system import files

# These would point git at another repository than the one we name, as when mdfleet is called from a hook.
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
OWN_IDENTITY = {
    "GIT_AUTHOR_NAME": "mdfleet",
    "GIT_AUTHOR_EMAIL": "mdfleet@localhost",
    "GIT_COMMITTER_NAME": "mdfleet",
    "GIT_COMMITTER_EMAIL": "mdfleet@localhost",
}
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
# Git may leave no daemon behind, and what git reports as written must survive a power cut.
_ALWAYS: tuple[str, ...] = ("-c", "core.fsmonitor=false", "-c", "gc.autoDetach=false", "-c", "core.fsync=committed")
# With core.splitIndex, an index without its checksum reads as empty. feature.manyFiles leaves the checksum out.
_ALWAYS += ("-c", "index.skipHash=false")
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "C", "LC_ALL": "C"}
_MINIMUM = (2, 38)
_NO_GIT = ("git was not found", "Install git 2.38 or newer.")
_NO_ROOM = 1024**2


class GitError(MdfleetError):
    """A git command failed. `output` is what it said."""

    def __init__(self, args: Iterable[str], output: str) -> None:
        super().__init__(f"`git {words.one_line(shlex.join(args), 160)}` failed:\n{words.tail(output, 2000)}")
        self.output = output


@dataclass(frozen=True)
class GitResult:
    code: int
    out: str
    err: str


@dataclass(frozen=True)
class Git:
    """Git in one folder, with options that go before every subcommand."""

    folder: Path
    options: tuple[str, ...] = ()
    index: Path | None = None  # to use in place of the checkout's own

    def __call__(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        result = self.attempt(*args, stdin=stdin, env=env)
        if result.code:
            raise self.failure(args, result.code, f"{result.out}{result.err}")
        return result.out.removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        """The output, or None if git says no."""
        result = self.attempt(*args)
        return None if result.code else result.out.removesuffix("\n")

    def fields(self, *args: str, env: Mapping[str, str] | None = None) -> list[str]:
        """The output of a command that was given `-z`."""
        return self(*args, env=env).split("\0")[:-1]

    def attempt(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> GitResult:
        inherited = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
        if self.index:
            inherited["GIT_INDEX_FILE"] = str(self.index)
        try:
            # In a session of its own, git is not cut short by the Ctrl-C that is meant for us.
            done = subprocess.run(
                self._argv(args),
                input=os.fsencode(stdin),
                capture_output=True,
                env={**inherited, **_VARIABLES, **(env or {})},
                start_new_session=True,
            )
        except FileNotFoundError as error:
            raise MdfleetError(*_NO_GIT) from error
        result = GitResult(done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr))
        if _was_killed(result.code, result.err):
            raise self.failure(args, result.code, result.err)
        return result

    def start(self, *args: str) -> Any:
        """A command to talk to, in GitPython's handle, which ends it when dropped."""
        options = {"istream": subprocess.PIPE, "as_process": True, "start_new_session": True}
        return _wrapper().execute(self._argv(args), env=_VARIABLES, **options)

    def failure(self, args: Iterable[str], code: int, output: str) -> MdfleetError:
        if _was_killed(code, output):
            return Killed(f"`git {words.one_line(shlex.join(args), 160)}` was killed", "It can be tried again.")
        cause = "\nNo space left on device." if _hides_full_disk(self.folder, output) else ""
        return GitError(args, output.strip() + cause)

    def _argv(self, args: Iterable[str]) -> list[str]:
        return ["git", "-C", str(self.folder), *_ALWAYS, *self.options, *args]


def nul_separated(items: Iterable[str]) -> str:
    return "".join(f"{item}\0" for item in items)


def git_dir_of(checkout: Path) -> Path:
    """A checkout's `.git` folder, or the one that its `.git` file names."""
    link = files.read_text(checkout / ".git").removeprefix("gitdir:").strip()
    return Path(os.path.realpath(checkout / (link.replace("\0", "") or ".git")))


def require_version() -> None:
    found = tuple(map(int, re.findall(r"\d+", Git(Path("/"))("version"))[:3]))
    if found < _MINIMUM:
        raise MdfleetError(f"git {'.'.join(map(str, found))} is too old", "Install git 2.38 or newer.")


def _was_killed(code: int, err: str) -> bool:
    """Itself, or a git that it had started."""
    relayed = code and re.search(r"(?m)^error: .* died of signal (9|15)$", err)
    return -code in (signal.SIGKILL, signal.SIGTERM) or bool(relayed)


def _hides_full_disk(folder: Path, output: str) -> bool:
    """git has several ways to say that the disk is full, and for some writes it gives no cause at all."""
    if "No space left on device" in output:
        return False
    if "Out of diskspace" in output or "Disk quota exceeded" in output:
        return True
    return "write" in output and folder.is_dir() and shutil.disk_usage(folder).free < _NO_ROOM


def _wrapper() -> Any:
    """GitPython's command wrapper. It takes as long to import as fifty git commands take to run."""
    for name in REPOSITORY_VARIABLES:
        os.environ.pop(name, None)
    try:
        import git
    except ImportError as error:
        raise MdfleetError(*_NO_GIT) from error
    return git.Git()
