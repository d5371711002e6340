"""The input and the output of each language's `detect`: a Project, and the Toolchain that it uses."""

from __future__ import annotations

import posixpath
import shlex
import subprocess
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mdfleet.model import globs
from mdfleet.system import files

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Toolchain:
    """The settings that a project with these tools needs."""

    name: str
    check: str | None
    setup: str | None
    setup_inputs: Sequence[str]  # The list is empty if `setup` may read anything, and so must run every time.
    commands: Sequence[str]  # Agents may run these commands.
    caches: Sequence[str]  # The commands write to these folders.
    link: Sequence[str] = ()
    # An install writes these files last, so their times tell when it ran. None means that no file does.
    # The list is empty if the check fetches what it needs by itself.
    setup_outputs: Sequence[str] | None = None

    def in_subfolder(self, folder: str) -> Toolchain:
        """Adapt the settings to a project that lies in a folder of the repository."""
        outputs = self.setup_outputs
        if outputs:
            outputs = [posixpath.join(folder, pattern) for pattern in outputs]
        return replace(
            self,
            name=f"{self.name} in {folder}/",
            check=in_folder(folder, self.check) if self.check else self.check,
            setup=in_folder(folder, self.setup) if self.setup else self.setup,
            setup_inputs=[f"{folder}/{pattern}" for pattern in self.setup_inputs],
            link=[f"{folder}/{linked}" for linked in self.link],
            setup_outputs=outputs,
        )


@dataclass(frozen=True)
class Project:
    """A folder of the user's checkout, and the files that `commit` tracks in that folder."""

    root: Path
    commit: str
    tracked: Collection[str]
    is_sandboxed: bool = False
    has_overlays: bool = False  # Whether commands in the sandbox can write to the user's environment, copy-on-write.

    def subproject(self, folder: str) -> Project:
        inside = {path.removeprefix(f"{folder}/") for path in self.tracked if path.startswith(f"{folder}/")}
        return replace(self, root=self.root / folder, tracked=inside)

    def matching(self, *patterns: str) -> list[str]:
        """Return the tracked files that match any of `patterns`."""
        return sorted(path for path in self.tracked if globs.matches(patterns, path))

    def present(self, *patterns: str) -> list[str]:
        """Return the patterns that match a tracked file."""
        return [pattern for pattern in patterns if self.matching(pattern)]

    def output_lines(self, *argv: str) -> list[str]:
        """Run one of the project's tools and return its output, which is empty if the tool fails or is missing."""
        output = self._output(argv) or ""
        return output.splitlines()

    def succeeds(self, *argv: str) -> bool:
        return self._output(argv) is not None

    def _output(self, argv: Sequence[str]) -> str | None:
        try:
            return subprocess.run(
                argv, cwd=self.root, input="", capture_output=True, text=True, timeout=_TIMEOUT_SECONDS, check=True
            ).stdout
        except (OSError, subprocess.SubprocessError):
            return None


def in_folder(folder: str, command: str) -> str:
    """Wrap a shell command so that it runs in `folder`."""
    if not folder:
        return command
    return f"(cd {shlex.quote(folder)} && {command})"


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file. A missing or broken file reads as empty, since the project's own tool reports that better."""
    try:
        return tomllib.loads(files.read_text(path))
    except tomllib.TOMLDecodeError:
        return {}
