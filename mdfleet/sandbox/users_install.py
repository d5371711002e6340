"""Whether the dependencies that the user has installed are those that a worktree needs, so that `setup` is skipped."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from mdfleet.config.settings import Settings
from mdfleet.git.command import Git
from mdfleet.git.paths import list_matching
from mdfleet.git.repository import Repository
from mdfleet.git.snapshot import file_digest
from mdfleet.git.worktree import Worktree
from mdfleet.sandbox import secrets
from mdfleet.sandbox.layers import Layer
from mdfleet.system import files


def fits(worktree: Worktree, settings: Settings, layers: Sequence[Layer]) -> bool:
    """The install must be shown copy-on-write, and must have been made from the `setup_inputs` of the worktree."""
    if not settings.setup_inputs or not settings.setup_outputs:
        return False
    checkout = worktree.repo.root
    for pattern in settings.setup_outputs:
        outputs = _outputs(checkout, pattern)
        if not any(output.is_relative_to(layer.source) for output in outputs for layer in layers):
            return False
    if why_outdated(worktree.repo, settings):
        return False
    return _digests(worktree.repo.git, checkout, settings) == _digests(worktree.git, worktree.path, settings)


def why_outdated(repo: Repository, settings: Settings) -> str | None:
    """As in make, an output is out of date if it is missing, or is older than an input."""
    changed_at = {}
    for path in _inputs(repo.git, settings):
        signature = files.signature(repo.root / path)
        if signature:
            changed_at[path] = signature[3]  # Unlike the modification time, this is not kept by `mv` or `cp -p`.

    for pattern in settings.setup_outputs:
        signatures = filter(None, map(files.signature, _outputs(repo.root, pattern)))
        made_at = max((modified for _, _, modified, _ in signatures), default=None)
        if made_at is None:
            return f"your checkout has no {pattern}"
        for path, time in changed_at.items():
            if time > made_at:
                return f"{path} has changed since you last installed"
    return None


def _outputs(checkout: Path, pattern: str) -> list[Path]:
    return secrets.named_paths([pattern], checkout)


def _inputs(git: Git, settings: Settings) -> list[str]:
    return list_matching(git, settings.setup_inputs, "--cached", "--others", "--exclude-standard")


def _digests(git: Git, root: Path, settings: Settings) -> dict[str, str]:
    return {path: file_digest(root / path) for path in _inputs(git, settings)}
