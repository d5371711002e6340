"""Checking out a worktree's submodules, without the network where possible and without changing the user's config."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from mdfleet.git.command import NO_HOOKS, Git, split_nul
from mdfleet.git.trees import GITLINK


def update(checkout: Path, git_dir: Path, options: tuple[str, ...], only: Collection[str] | None = None) -> None:
    """Check out each submodule clean at its recorded commit, from the user's own clone if there is one.

    `options` are passed to git. If `only` is given, submodules at other paths are skipped.
    """
    git = Git(checkout, (*NO_HOOKS, *options))
    for name, path in _paths_by_name(checkout).items():
        if only is not None and path not in only:
            continue
        users_clone = git_dir / "modules" / name
        args = ["--literal-pathspecs", "-c", f"submodule.{name}.active=true"]
        if users_clone.is_dir():
            args += ["-c", f"submodule.{name}.url={users_clone}", "-c", "protocol.file.allow=always"]
        # A submodule that cannot be fetched stays empty, as in a plain clone. A check that needs it will fail.
        git.attempt(*args, "submodule", "--quiet", "update", "--checkout", "--force", "--", path)
        if (checkout / path / ".git").exists():
            Git(checkout / path)("clean", "-ffdq")
            update(checkout / path, users_clone, options)


def checked_out(checkout: Path) -> list[Path]:
    """List the folders of all submodules that are checked out, at any depth."""
    folders = []
    for path in _paths_by_name(checkout).values():
        folder = checkout / path
        if (folder / ".git").exists():
            folders += [folder, *checked_out(folder)]
    return folders


def in_index(git: Git) -> list[str]:
    """List the paths that the index has as submodules, whether or not .gitmodules names them."""
    entries = [entry.partition("\t") for entry in git.fields("ls-files", "-z", "--stage")]
    return [path for details, _, path in entries if details.startswith(GITLINK)]


def have_side_work(checkout: Path) -> bool:
    """Whether any submodule has a stash, or a branch with commits that no remote has."""
    unpublished = ("rev-list", "--max-count=1", "--ignore-missing", "--branches", "refs/stash", "--not", "--remotes")
    return any(Git(folder)(*unpublished) for folder in checked_out(checkout))


def is_published(checkout: Path, path: str, commit: str) -> bool:
    """Whether other people could check out this commit of the submodule at `path`."""
    if path not in _paths_by_name(checkout).values():
        return False
    if not (checkout / path / ".git").exists():
        return True
    return bool(Git(checkout / path).maybe("for-each-ref", "--contains", commit, "refs/remotes", "refs/tags"))


def _paths_by_name(checkout: Path) -> dict[str, str]:
    """Read .gitmodules, leaving out any submodule whose path leads outside the checkout."""
    if not (checkout / ".gitmodules").is_file():
        return {}
    output = Git(checkout).maybe("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    paths = {}
    for entry in split_nul(output or ""):
        key, _, path = entry.partition("\n")
        if checkout in Path(os.path.realpath(checkout / path)).parents:
            name = key.removeprefix("submodule.").removesuffix(".path")
            paths[name] = path
    return paths
