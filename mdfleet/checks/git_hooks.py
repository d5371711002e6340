"""Running the repository's `pre-commit` and `commit-msg` hooks on a task's commit, as `git commit` would."""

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
from mdfleet.system import files
from mdfleet.system.process import ProcessResult

NAMES = ("pre-commit", "commit-msg")
_TRIES = 3  # a formatter fails while it still finds something to fix


@dataclass(frozen=True)
class Accepted:
    """The commit as the hooks left it."""

    tree: str
    message: str


@dataclass(frozen=True)
class Refused:
    by: str  # a hook's name, or "setup"
    ended: ProcessResult


def installed(repo: Repository) -> list[str]:
    """The hooks that a commit in the user's checkout would run."""
    folder = _folder(repo.root)
    configured = Git(repo.root).maybe("config", "--get-regexp", r"^hook\..*\.event$") or ""
    events = configured.split()
    return [name for name in NAMES if name in events or _is_hook(folder, name)]


def skipped_warning(repo: Repository) -> str | None:
    """The warning for a queue in which `hooks` is not set, if the repository has hooks."""
    names = installed(repo)
    if not names:
        return None
    return f"the repository has hooks ({', '.join(names)}), and work lands without them"


def run(worktree: Worktree, shell: Shell, commit: str, message: str) -> Accepted | Refused:
    """The worktree must hold the commit, and `setup` must have run in it."""
    git = worktree.git
    paths = [change.path for change in worktree.repo.changes(f"{commit}^", commit)]
    git("reset", "--quiet", "--soft", f"{commit}^")
    _take_fixes(git, [])  # undo what `setup` rewrote, which would otherwise pass for a hook's fix
    hook = _runner(worktree, shell)

    tree = git("write-tree")
    for _ in range(_TRIES):
        ended = hook("pre-commit")
        before = tree
        tree = _take_fixes(git, paths)
        if ended.ok or tree == before:
            break
    if not ended.ok:
        return Refused("pre-commit", ended)

    file = Path(worktree.slot.admin, "COMMIT_EDITMSG")
    files.atomic_write(file, message, durable=False)
    ended = hook("commit-msg", str(file))
    if not ended.ok:
        return Refused("commit-msg", ended)
    return Accepted(tree, files.read_text(file))


def _runner(worktree: Worktree, shell: Shell) -> Callable[..., ProcessResult]:
    """A function that runs a hook by its name. A hook that is not installed passes."""
    folder = _own_folder(worktree)
    names = installed(worktree.repo)
    env = {"GIT_INDEX_FILE": f"{worktree.slot.admin}/index", "GIT_EDITOR": ":", **worktree.repo.missing_identity()}
    shell = replace(shell, env={**shell.env, **env}, runs_hooks=True)

    def hook(name: str, *args: str) -> ProcessResult:
        if name not in names:
            return ProcessResult(0, 0.0, "")
        return shell.run(
            "hook", shlex.join(["git", "-c", f"core.hooksPath={folder}", "hook", "run", name, "--", *args])
        )

    return hook


def _own_folder(worktree: Worktree) -> Path:
    """The folder of hooks for this worktree. If the hooks are among the project's files, missing ones are copied in.

    husky generates some of them, a person may never have committed theirs, and the work may have deleted one.
    """
    root = worktree.repo.root
    source = _folder(root)
    if root not in source.parents or source.is_relative_to(worktree.repo.common_dir):
        return source
    top = source.parent if _is_huskys(source) else source
    for folder, _, names in os.walk(top):
        for file in (Path(folder, name) for name in names):
            twin = worktree.path / file.relative_to(root)
            if not os.path.lexists(twin) and twin.resolve().is_relative_to(worktree.path):
                twin.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, twin, follow_symlinks=False)
    return worktree.path / source.relative_to(root)


def _take_fixes(git: Git, paths: list[str]) -> str:
    """Stage a hook's edits to the work's own `paths`, undo its unstaged edits to others, and return the tree."""
    edited = set(git.fields("diff-files", "-z", "--name-only"))
    if edited:
        fixed = nul_separated(edited.intersection(paths))
        git("update-index", "--remove", "-z", "--stdin", stdin=fixed)
        git("checkout-index", "--force", "-u", "-z", "--stdin", stdin=nul_separated(edited.difference(paths)))
    return git("write-tree")


def _folder(checkout: Path) -> Path:
    return Path(Git(checkout)("rev-parse", "--path-format=absolute", "--git-path", "hooks"))


def _is_hook(folder: Path, name: str) -> bool:
    if not shutil.which(folder / name):
        return False
    return not _is_huskys(folder) or (folder.parent / name).exists()


def _is_huskys(folder: Path) -> bool:
    """husky generates a folder with a stub for every hook, which runs the one in the folder above."""
    return folder.parts[-2:] == (".husky", "_")
