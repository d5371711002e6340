"""`init --auto`: the settings that a project needs, worked out from its files."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mdfleet import toolchains
from mdfleet.config.settings import RECOMMENDED
from mdfleet.doctor.finding import shown
from mdfleet.git.repository import Repository
from mdfleet.store import create
from mdfleet.system import files
from mdfleet.toolchains import Project, Toolchain

Value = str | bool | int | list[str]

_USER_CACHE = "Library/Caches" if sys.platform == "darwin" else ".cache"
_TASK_RUNNERS = {"Makefile": "make", "justfile": "just", "Taskfile.yml": "task"}
_CONVENTIONAL_SUBJECTS = "chore: {subject}"
_LINT_SETTINGS = ("package.json", ".pre-commit-config.yaml", ".husky/commit-msg", "lefthook.yml")


@dataclass(frozen=True)
class Proposal:
    toolchains: Sequence[str]
    settings: dict[str, Value]  # only those that are not set


def propose(repo: Repository, target: str, already: dict[str, object]) -> Proposal:
    """`already` has the keys that are set."""
    commit = repo.tip(target)
    tracked = set(repo.git.fields("ls-tree", "-r", "-z", "--name-only", commit))
    project = Project(repo.root, commit, tracked)
    found = toolchains.detect(project)
    setup = _all_of(toolchain.setup for toolchain in found)
    wanted: dict[str, Value] = {
        "target": target,
        "check": _all_of(toolchain.check for toolchain in found) or _other_check(repo.root),
        "setup": setup,
        "setup_inputs": _joined(toolchain.setup_inputs for toolchain in found),
        "link": _joined(toolchain.link for toolchain in found),
        "allow": _allow(project, found),
        "commit_message": _CONVENTIONAL_SUBJECTS if _lints_commits(project) else "",
        **RECOMMENDED,
    }
    is_ours = setup and already.get("setup", setup) == setup  # nobody knows what another `setup` reads
    if not is_ours or any(toolchain.setup and not toolchain.setup_inputs for toolchain in found):
        del wanted["setup_inputs"]
    missing = {key: value for key, value in wanted.items() if value and key not in already}
    return Proposal([toolchain.name for toolchain in found], missing)


def _other_check(root: Path) -> str:
    """For a project of none of the toolchains. A guess whose program is not even installed is worse than none."""
    guess = create.suggest_check(root) or ""
    can_run = guess.startswith("./") or shutil.which(guess.partition(" ")[0])
    return guess if can_run else ""


def _allow(project: Project, found: Sequence[Toolchain]) -> list[str]:
    commands = _joined(toolchain.commands for toolchain in found)
    commands += [program for name, program in _TASK_RUNNERS.items() if name in project.tracked]
    if not found:
        return commands
    # Linters and build tools beyond counting keep a cache there, and fail in a sandbox that does not let them.
    common = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / _USER_CACHE)
    own = [Path(folder) for folder in _joined(toolchain.caches for toolchain in found)]
    caches = [common, *(folder for folder in own if folder.is_absolute() and not folder.is_relative_to(common))]
    return [*commands, *map(shown, caches)]


def _lints_commits(project: Project) -> bool:
    if project.present("commitlint.config.*", ".commitlintrc*"):
        return True
    texts = [files.read_text(project.root / name) for name in _LINT_SETTINGS]
    return any(tool in text for text in texts for tool in ("commitlint", "conventional-pre-commit", "id: commitizen"))


def _all_of(commands: Iterable[str | None]) -> str:
    present = list(filter(None, commands))
    if len(present) > 1:
        present = [f"({command})" if "||" in command else command for command in present]
    return " && ".join(present)


def _joined(lists: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))
