"""Submodules in a worktree, without the network where possible and without changing the user's config."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from mdfleet.git.command import NO_HOOKS, Git


def update(checkout: Path, git_dir: Path, settings: tuple[str, ...], only: Collection[str] | None = None) -> None:
    """Check out each submodule clean at its recorded commit, from the user's own copy if there is one.

    `settings` are options for git. `only` has the paths of those to check out, if not all.
    """
    git = Git(checkout, (*NO_HOOKS, *settings))
    for name, path in _listed(checkout).items():
        if only is not None and path not in only:
            continue
        own_copy = git_dir / "modules" / name
        options = ["--literal-pathspecs", "-c", f"submodule.{name}.active=true"]
        if own_copy.is_dir():
            options += ["-c", f"submodule.{name}.url={own_copy}", "-c", "protocol.file.allow=always"]
        # One that cannot be had stays empty, as in a plain clone; a check that needs it will say so.
        git.attempt(*options, "submodule", "--quiet", "update", "--checkout", "--force", "--", path)
        if (checkout / path / ".git").exists():
            Git(checkout / path)("clean", "-ffdq")
            update(checkout / path, own_copy, settings)


def checked_out(checkout: Path) -> list[Path]:
    """The folders of all submodules that are there, at any depth."""
    present = [checkout / path for path in _listed(checkout).values() if (checkout / path / ".git").exists()]
    return [found for folder in present for found in [folder, *checked_out(folder)]]


def published(checkout: Path, path: str, commit: str) -> bool:
    """Whether others could check out this commit of the submodule at `path`."""
    if path not in _listed(checkout).values():
        return False
    if not (checkout / path / ".git").exists():
        return True
    return bool(Git(checkout / path).maybe("for-each-ref", "--contains", commit, "refs/remotes", "refs/tags"))


def _listed(checkout: Path) -> dict[str, str]:
    if not (checkout / ".gitmodules").is_file():
        return {}
    found = Git(checkout).maybe("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    pairs = [entry.split("\n", 1) for entry in (found or "").split("\0") if "\n" in entry]
    inside = [(key, path) for key, path in pairs if checkout in (checkout / path).resolve().parents]
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, path in inside}
