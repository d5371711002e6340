"""What is known of each language's tools, one file to a language."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from mdfleet.toolchains import cargo, go, node, python
from mdfleet.toolchains.node import NO_HOOK_INSTALL
from mdfleet.toolchains.toolchain import Project, Toolchain

__all__ = ["NO_HOOK_INSTALL", "Project", "Toolchain", "detect", "own_folders"]

_NO_PROJECTS = {"doc", "docs", "example", "examples", "test", "tests", "third_party", "vendor"}


def detect(project: Project) -> list[Toolchain]:
    """Those at the project's top; if there are none, those one folder down."""
    found = _detect(project)
    if found:
        return found
    folders = {path.split("/")[0] for path in project.tracked if "/" in path and not path.startswith(".")}
    return [
        toolchain.within(folder)
        for folder in sorted(folders - _NO_PROJECTS)
        for toolchain in _detect(project.below(folder))
    ]


def own_folders(env: Mapping[str, str], worktree: Path, private: Path) -> dict[str, str]:
    """Variables that give a worktree its own build output, where `env` would share it between checkouts."""
    return python.own_folders(env, worktree) | cargo.own_folders(env, private) | go.own_folders(env, private)


def _detect(project: Project) -> list[Toolchain]:
    return list(filter(None, (language.detect(project) for language in (python, node, cargo, go))))
