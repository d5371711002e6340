"""The user's failing command, in a form that runs from the top of any commit's worktree."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mdfleet.checks import check_files
from mdfleet.config.settings import Settings
from mdfleet.errors import BadInput
from mdfleet.git.command import Git
from mdfleet.git.paths import parent_folders
from mdfleet.git.repository import Repository
from mdfleet.isolation.redirect import replace_paths
from mdfleet.model import globs
from mdfleet.sandbox import secrets
from mdfleet.system import files
from mdfleet.toolchains.conventions import DEPENDENCY_FOLDERS, is_virtualenv

_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".go")
_OUTPUT_REDIRECTION = re.compile(r">\s*[\w./-]+")
_WORD = re.compile(r"""[^\s;&|()<>=:,'"`]+""")
_CHANGE_OF_FOLDER = re.compile(r"\bcd\s+([\w./-]+)")
# Python, Node, pytest and the shells say this of a missing file. The exit code does not tell it from another failure.
_NO_SUCH_SCRIPT = (
    r"(?:can't open file|cannot open|Cannot find module|file or directory not found:) '?(?:.*/)?{name}\b"
    r"|: (?:\S*/)?{name}: (?:not found|No such file)"
)
_MAX_FILES_IN_FOLDER = 100  # A larger untracked folder is build output or data, and no reproduction.
_MAX_FILE_BYTES = 10 * 2**20


@dataclass(frozen=True)
class Reproduction:
    command: str
    needs: tuple[str, ...]  # The committed files and folders that the command names. Older commits may lack them.
    carried: tuple[str, ...]  # The uncommitted files that it names, which are added to each commit.
    patch: bytes  # The contents of `carried`; see `check_files`.
    scripts: tuple[str, ...]  # The names of the scripts in it, except those that a build may write.

    def missing_script(self, output: str) -> str | None:
        """Return the name of a script in the command that its interpreter reports as missing."""
        for name in self.scripts:
            if re.search(_NO_SUCH_SCRIPT.format(name=re.escape(name)), output):
                return name
        return None


def prepare(repo: Repository, tip: str, settings: Settings, typed: str, checkout: Path, folder: Path) -> Reproduction:
    """`folder` is the place in `checkout` where the command was typed."""
    named = list(dict.fromkeys(_named_paths(typed, checkout, folder)))
    subfolder = folder.relative_to(checkout).as_posix()
    needs = [path for path in [*named, subfolder] if repo.resolve(f"{tip}:{path}")]

    # The checkout may be behind the target. A file that the target has deleted since then must stay deleted.
    fork = Git(checkout).maybe("merge-base", "HEAD", tip) or tip
    carried = []
    for path in named:
        if path not in needs and not repo.resolve(f"{fork}:{path}"):
            carried += [file for file in _files_at(checkout, path) if _may_carry(checkout, file, settings)]
    carried = list(dict.fromkeys(carried))

    command = _with_relative_paths(typed, checkout, folder, {*needs, *carried, *parent_folders(carried)})
    if folder != checkout:
        if subfolder not in needs and subfolder not in parent_folders(carried):
            raise BadInput(f"the folder {subfolder}/ is not committed", "Run the command from a folder that is.")
        command = f"cd {shlex.quote(f'./{subfolder}')} && {command}"
    patch = check_files.pack(repo, checkout, carried)
    return Reproduction(command, tuple(needs), tuple(carried), patch, _script_names(typed, checkout, named))


def _script_names(command: str, checkout: Path, named: list[str]) -> tuple[str, ...]:
    """A script that git ignores is left out. If that is missing, a commit may have broken the build that writes it."""
    names = [Path(word).name for word in _WORD.findall(command) if word.endswith(_SCRIPT_SUFFIXES)]
    paths = [path for path in named if Path(path).name in names]
    built = {Path(path).name for path in paths if Git(checkout).maybe("check-ignore", "--", f"./{path}")}
    return tuple(name for name in names if name not in built)


def _named_paths(command: str, checkout: Path, folder: Path) -> Iterator[str]:
    """Yield each word of the command that could be a path in the checkout, as a path from its top."""
    command = _OUTPUT_REDIRECTION.sub(" ", command)
    words = _WORD.findall(command)  # This also finds the paths in `sh -c '...'`, `--config=FILE` and `FILE::test`.
    with contextlib.suppress(ValueError):  # The shell will report a quote that is not closed.
        words += [word.partition("::")[0] for word in shlex.split(command)]
    words += [module.replace(".", "/") + ".py" for module in re.findall(r"-m\s+([\w.]+)", command)]

    for base in [folder, *(folder / name for name in _CHANGE_OF_FOLDER.findall(command))]:
        for word in words:
            path = Path(os.path.normpath(base / word))
            if not path.is_relative_to(checkout):  # It may lead to the checkout through a symlink.
                path = Path(os.path.realpath(path))
            if checkout in path.parents and word.isprintable():
                yield path.relative_to(checkout).as_posix()


def _files_at(checkout: Path, path: str) -> list[str]:
    """List the file at `path`, or the files in the folder there. Of what git ignores, only a script counts."""
    if not os.path.exists(checkout / path):
        return []
    listing = ("--literal-pathspecs", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", path)
    found = Git(checkout).fields(*listing)
    if not found and path.endswith(_SCRIPT_SUFFIXES):
        return [path]
    if len(found) > _MAX_FILES_IN_FOLDER:
        return []
    return found


def _may_carry(checkout: Path, path: str, settings: Settings) -> bool:
    file = checkout / path
    if not os.path.isfile(file) or file.stat().st_size > _MAX_FILE_BYTES or secrets.looks_secret(file.name):
        return False
    if globs.matches([*settings.copy, *settings.link, *settings.hide], path):
        return False
    for folder in parent_folders([path]):
        # A folder with `.git` is a submodule, or another repository such as the queue.
        is_repository = os.path.exists(checkout / folder / ".git")
        if is_repository or is_virtualenv(checkout / folder) or os.path.basename(folder) in DEPENDENCY_FOLDERS:
            return False
    # A compiled program has the checkout's code in it.
    start, _ = files.read_up_to(file, 8000)
    return not (os.access(file, os.X_OK) and b"\0" in start)


def _with_relative_paths(command: str, checkout: Path, folder: Path, in_worktree: set[str]) -> str:
    """Rewrite absolute paths into the checkout, since a script that is run from there would import the code there."""

    def relative(_: Path, rest: str) -> str | None:
        # The match may run on into the command's next words, so the longest path that it begins with is taken.
        for path in sorted({*in_worktree, ""}, key=len, reverse=True):
            end = r"/?(?![\w./-])"
            if re.match(re.escape(f"/{path}".rstrip("/")) + end, rest):
                return os.path.relpath(checkout, folder) + rest
        return None

    return replace_paths(command, [checkout], relative)
