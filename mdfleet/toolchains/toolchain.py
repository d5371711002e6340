"""What a toolchain is told of a project, and what it answers."""

from __future__ import annotations

import shlex
import subprocess
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mdfleet.model import globs
from mdfleet.system import files

_PATIENCE = 30


@dataclass(frozen=True)
class Toolchain:
    """The settings that a project with these tools needs."""

    name: str
    check: str | None
    setup: str | None
    setup_inputs: Sequence[str]  # none if `setup` may read anything, and so must run every time
    commands: Sequence[str]  # that agents may run
    caches: Sequence[str]  # folders that those write to
    link: Sequence[str] = ()

    def within(self, folder: str) -> Toolchain:
        """The same, for a project that lies in a folder of the repository."""
        return replace(
            self,
            name=f"{self.name} in {folder}/",
            check=self.check and in_folder(folder, self.check),
            setup=self.setup and in_folder(folder, self.setup),
            setup_inputs=[f"{folder}/{pattern}" for pattern in self.setup_inputs],
            link=[f"{folder}/{linked}" for linked in self.link],
        )


@dataclass(frozen=True)
class Project:
    root: Path  # in the user's checkout
    commit: str
    tracked: Collection[str]  # the commit's files

    def below(self, folder: str) -> Project:
        inside = {path.removeprefix(f"{folder}/") for path in self.tracked if path.startswith(f"{folder}/")}
        return Project(self.root / folder, self.commit, inside)

    def matching(self, *patterns: str) -> list[str]:
        return sorted(path for path in self.tracked if globs.matches(patterns, path))

    def present(self, *patterns: str) -> list[str]:
        """Those of `patterns` that match a file."""
        return [pattern for pattern in patterns if self.matching(pattern)]

    def ask(self, *argv: str) -> list[str]:
        """The lines that one of the project's tools prints. None at all if it fails, or is not installed."""
        return (self._output(argv) or "").splitlines()

    def succeeds(self, *argv: str) -> bool:
        return self._output(argv) is not None

    def _output(self, argv: Sequence[str]) -> str | None:
        try:
            return subprocess.run(
                argv, cwd=self.root, input="", capture_output=True, text=True, timeout=_PATIENCE, check=True
            ).stdout
        except (OSError, subprocess.SubprocessError):
            return None


def in_folder(folder: str, command: str) -> str:
    return f"(cd {shlex.quote(folder)} && {command})" if folder else command


def read_toml(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or broken, which its own tool tells better."""
    try:
        return tomllib.loads(files.read_text(path))
    except tomllib.TOMLDecodeError:
        return {}
