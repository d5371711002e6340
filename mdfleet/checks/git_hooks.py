"""Runs the repository's `pre-commit` and `commit-msg` hooks on a task's commit, as `git commit` would."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from mdfleet.executors.shell import Shell
from mdfleet.git.command import Git, nul_separated
from mdfleet.git.repository import Repository
from mdfleet.git.worktree import Worktree
from mdfleet.isolation.protocol import Isolation
from mdfleet.system import files
from mdfleet.system.process import ProcessResult

NAMES = ("pre-commit", "commit-msg")
_MAX_PRE_COMMIT_RUNS = 3  # A formatter fails for as long as it finds something to fix.


@dataclass(frozen=True)
class Accepted:
    """The commit as the hooks left it."""

    tree: str
    message: str


@dataclass(frozen=True)
class Refused:
    by: str  # The hook's name, or "setup".
    ended: ProcessResult


def installed(repo: Repository) -> list[str]:
    """Return the hooks that a commit in the user's checkout would run."""
    folder = _hooks_folder(repo.root)
    return [name for name in NAMES if _is_hook(folder, name) or _is_configured(repo.root, name)]


def skipped_warning(repo: Repository) -> str | None:
    """Return the warning for a queue in which `hooks` is not set, if the repository has hooks."""
    names = installed(repo)
    if not names:
        return None
    return f"the repository has hooks ({', '.join(names)}), and work lands without them"


def run(worktree: Worktree, shell: Shell, isolation: Isolation, commit: str, message: str) -> Accepted | Refused:
    """Run both hooks. The worktree must hold the commit, and `setup` must have run in it."""
    git = worktree.git
    paths = [change.path for change in worktree.repo.changes(f"{commit}^", commit)]
    git("reset", "--quiet", "--soft", f"{commit}^")
    tree = _take_fixes(git, [])  # This undoes the edits of `setup`, which would otherwise pass for a hook's fixes.
    run_hook = _hook_runner(worktree, shell, isolation)

    for _ in range(_MAX_PRE_COMMIT_RUNS):
        result = run_hook("pre-commit")
        previous_tree = tree
        tree = _take_fixes(git, paths)
        if result.ok or tree == previous_tree:
            break
    if not result.ok:
        return Refused("pre-commit", result)

    message_file = Path(worktree.slot.admin, "COMMIT_EDITMSG")
    files.atomic_write(message_file, message, durable=False)
    result = run_hook("commit-msg", str(isolation.path_for_command(message_file)))
    if not result.ok:
        return Refused("commit-msg", result)
    return Accepted(tree, files.read_text(message_file))


def _hook_runner(worktree: Worktree, shell: Shell, isolation: Isolation) -> Callable[..., ProcessResult]:
    """Return a function that runs a hook by its name. A hook that is not installed passes."""
    folder = isolation.path_for_command(_install_hooks_folder(worktree))
    index = isolation.path_for_command(Path(worktree.slot.admin, "index"))
    names = installed(worktree.repo)
    env = {"GIT_INDEX_FILE": str(index), "GIT_EDITOR": ":", **worktree.repo.missing_identity()}
    shell = replace(shell, env={**shell.env, **env}, runs_hooks=True)

    def run_hook(name: str, *args: str) -> ProcessResult:
        if name not in names:
            return ProcessResult(0, 0.0, "")
        argv = ["git", "-c", f"core.hooksPath={folder}", "hook", "run", name, "--", *args]
        return shell.run("hook", shlex.join(argv))

    return run_hook


def _install_hooks_folder(worktree: Worktree) -> Path:
    """Return the worktree's hooks folder. If that is among the project's files, copy in the hooks that it lacks.

    A hook may be missing because husky generated it, the user never committed it, or the task deleted it.
    """
    root = worktree.repo.root
    source = _hooks_folder(root)
    if root not in source.parents or source.is_relative_to(worktree.repo.common_dir):
        return source
    top = source.parent if _is_husky_stubs(source) else source
    for folder, _, names in os.walk(top):
        for name in names:
            original = Path(folder, name)
            copy = worktree.path / original.relative_to(root)
            if not os.path.lexists(copy) and copy.resolve().is_relative_to(worktree.path):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original, copy, follow_symlinks=False)
    return worktree.path / source.relative_to(root)


def _take_fixes(git: Git, paths: list[str]) -> str:
    """Stage a hook's edits to the work's own `paths`, undo its unstaged edits to others, and return the tree."""
    edited = set(git.fields("diff-files", "-z", "--name-only"))
    if edited:
        git("update-index", "--remove", "-z", "--stdin", stdin=nul_separated(edited.intersection(paths)))
        git("checkout-index", "--force", "-u", "-z", "--stdin", stdin=nul_separated(edited.difference(paths)))
    return git("write-tree")


def _hooks_folder(checkout: Path) -> Path:
    return Path(Git(checkout)("rev-parse", "--path-format=absolute", "--git-path", "hooks"))


def _is_hook(folder: Path, name: str) -> bool:
    if not shutil.which(folder / name):
        return False
    return not _is_husky_stubs(folder) or (folder.parent / name).exists()


def _is_configured(checkout: Path, name: str) -> bool:
    """Whether `hook.NAME.event` sets this hook. A git that has no `hook list` ignores that setting too."""
    listed = Git(checkout).maybe("hook", "list", name) or ""
    return any(line != "hook from hookdir" and "disabled\t" not in line for line in listed.splitlines())


def _is_husky_stubs(folder: Path) -> bool:
    """husky generates a folder with a stub for every hook. A stub runs the real hook in the folder above."""
    return folder.parts[-2:] == (".husky", "_")
