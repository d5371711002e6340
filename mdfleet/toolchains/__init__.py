"""Recognising a project's build tools and the settings that they need. Each language has one file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from mdfleet.toolchains import cargo, go, node, python
from mdfleet.toolchains.node import NO_HOOK_INSTALL
from mdfleet.toolchains.toolchain import Project, Toolchain

__all__ = ["NO_HOOK_INSTALL", "Project", "Toolchain", "build_variables", "detect", "output_variables"]

_LANGUAGES = (python, node, cargo, go)
_NOT_PROJECT_FOLDERS = {"doc", "docs", "example", "examples", "test", "tests", "third_party", "vendor"}


def detect(project: Project) -> list[Toolchain]:
    """Find the toolchains at the top of the project, or else the toolchains one folder down."""
    found = _detect_at_top(project)
    if found:
        return found
    folders = {path.split("/")[0] for path in project.tracked if "/" in path and not path.startswith(".")}
    for folder in sorted(folders - _NOT_PROJECT_FOLDERS):
        found += [toolchain.in_subfolder(folder) for toolchain in _detect_at_top(project.subproject(folder))]
    return found


def output_variables(env: Mapping[str, str], worktree: Path, private: Path) -> dict[str, str]:
    """Return variables that give a worktree its own build output, where `env` would share it between checkouts."""
    return {**python.output_variables(env, worktree), **build_variables(env, private)}


def build_variables(env: Mapping[str, str], private: Path) -> dict[str, str]:
    """Return those of the `output_variables` that send a compiler's output to the folder `private`."""
    return {**cargo.output_variables(env, private), **go.output_variables(env, private)}


def _detect_at_top(project: Project) -> list[Toolchain]:
    detected = [language.detect(project) for language in _LANGUAGES]
    return [toolchain for toolchain in detected if toolchain]
