"""Work out the settings that a project needs from its files, for `init --auto`."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from mdfleet import toolchains
from mdfleet.config.settings import RECOMMENDED
from mdfleet.doctor.finding import abbreviate_home
from mdfleet.git.repository import Repository
from mdfleet.onboarding import ignored_files
from mdfleet.sandbox.support import Support
from mdfleet.system import files
from mdfleet.toolchains import Project, Toolchain
from mdfleet.toolchains.check_suggestion import suggest_check

SettingValue = str | bool | int | list[str]

_USER_CACHE = "Library/Caches" if sys.platform == "darwin" else ".cache"
_TASK_RUNNERS = {"Makefile": "make", "justfile": "just", "Taskfile.yml": "task"}
_COMMIT_LINTERS = ("commitlint", "conventional-pre-commit", "id: commitizen")
_HOOK_CONFIGS = ("package.json", ".pre-commit-config.yaml", ".husky/commit-msg", "lefthook.yml")


@dataclass(frozen=True)
class Proposal:
    """The names of the toolchains that were found, and values for the settings that are not yet set."""

    toolchains: Sequence[str]
    settings: dict[str, SettingValue]


def propose(repo: Repository, target: str, already_set: dict[str, object], sandbox: Support | None = None) -> Proposal:
    """With `sandbox`, the settings are those for this machine's sandbox, and turn it on."""
    commit = repo.require_branch(target)
    tracked = set(repo.git.fields("ls-tree", "-r", "-z", "--name-only", commit))
    project = Project(repo.root, commit, tracked)
    if sandbox:
        project = replace(project, is_sandboxed=True, has_overlays=not sandbox.no_overlays)
    detected = toolchains.detect(project)

    setup = _join_commands(toolchain.setup for toolchain in detected)
    link = _merge_lists(toolchain.link for toolchain in detected)
    settings: dict[str, SettingValue] = {
        "target": target,
        "check": _join_commands(toolchain.check for toolchain in detected) or _guess_check(repo.root),
        "setup": setup,
        "setup_inputs": _setup_inputs(detected, setup, already_set),
        "setup_outputs": [],
        "link": link,
        "allow": _allow_list(project, detected),
        "commit_message": "chore: {subject}" if _lints_commit_messages(project) else "",
        **RECOMMENDED,
    }
    if sandbox:
        settings |= {"sandbox": True, "allow": [], "link": link + ignored_files.data_folders(repo)}
        # The user's own `setup` may do more than install, and may not build a module again when its sources change.
        if already_set.get("setup", setup) == setup:
            settings["copy"] = ignored_files.generated_modules(repo, project)
        if settings["setup_inputs"] and project.has_overlays:
            settings["setup_outputs"] = _setup_outputs(detected)
    missing = {key: value for key, value in settings.items() if value and key not in already_set}
    return Proposal([toolchain.name for toolchain in detected], missing)


def _guess_check(root: Path) -> str:
    """Guess a check where no toolchain gives one. A guess is dropped if its program is not installed."""
    guess = suggest_check(root) or ""
    program = guess.partition(" ")[0]
    if program.startswith("./") or shutil.which(program):
        return guess
    return ""


def _setup_inputs(detected: Sequence[Toolchain], setup: str, already_set: dict[str, object]) -> list[str]:
    """The files that `setup` reads, or nothing unless all of them are known."""
    user_has_own_setup = already_set.get("setup", setup) != setup
    if not setup or user_has_own_setup:
        return []
    if any(toolchain.setup and not toolchain.setup_inputs for toolchain in detected):
        return []
    return _merge_lists(toolchain.setup_inputs for toolchain in detected)


def _setup_outputs(detected: Sequence[Toolchain]) -> list[str]:
    """The files that tell when the user last installed, or nothing unless each toolchain has some."""
    if any(toolchain.setup and toolchain.setup_outputs is None for toolchain in detected):
        return []
    patterns = _merge_lists(toolchain.setup_outputs or () for toolchain in detected)
    return [abbreviate_home(pattern) for pattern in patterns]


def _allow_list(project: Project, detected: Sequence[Toolchain]) -> list[str]:
    """The commands that agents may run, and the cache folders that they may write."""
    allowed = _merge_lists(toolchain.commands for toolchain in detected)
    allowed += [program for name, program in _TASK_RUNNERS.items() if name in project.tracked]
    if not detected:
        return allowed

    # Many linters and build tools write to the user's cache folder, and fail in a sandbox that forbids it.
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / _USER_CACHE)
    allowed.append(abbreviate_home(user_cache))
    for name in _merge_lists(toolchain.caches for toolchain in detected):
        cache = Path(name)
        if cache.is_absolute() and not cache.is_relative_to(user_cache):
            allowed.append(abbreviate_home(cache))
    return allowed


def _lints_commit_messages(project: Project) -> bool:
    if project.present("commitlint.config.*", ".commitlintrc*"):
        return True
    configs = "\n".join(files.read_text(project.root / name) for name in _HOOK_CONFIGS)
    return any(linter in configs for linter in _COMMIT_LINTERS)


def _join_commands(commands: Iterable[str | None]) -> str:
    """Join shell commands so that all of them must succeed."""
    present = [command for command in commands if command]
    if len(present) == 1:
        return present[0]
    return " && ".join(f"({command})" if "||" in command else command for command in present)


def _merge_lists(lists: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))
