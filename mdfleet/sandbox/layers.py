"""Showing a folder of the user's copy-on-write, with overlayfs. A process sees three folders as one:

    the user's folder     It is never written to.
    `setup/KEY`           What `setup` changed. It is kept for as long as `setup_inputs` allows.
    the upper folder      What this task or check changed. It is deleted when the worktree is reset.

For an ignored folder of the checkout, the upper folder is the worktree's own folder of that name. So what an agent
writes there is treated like any other ignored file. Deleted files appear in it as character devices.
"""

from __future__ import annotations

import json
import os
import shutil
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mdfleet.git.worktree import Worktree
from mdfleet.sandbox import ignored_folders, mounts
from mdfleet.sandbox.mounts import Mount
from mdfleet.system import files
from mdfleet.system.folders import passes_through_symlink

# Outside the sandbox only the upper folder is seen. From these files, git and mdfleet know what kind of folder it is.
_MARKERS = (".gitignore", "pyvenv.cfg", "CACHEDIR.TAG")


@dataclass(frozen=True)
class Layer:
    source: Path  # This is the real path of the user's folder.
    destination: Path
    upper: Path

    @property
    def key(self) -> str:
        return files.short_key(self.destination)


class LayerStore:
    """The parts of one worktree's layers that are outside the worktree."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self._writes = worktree.sandbox_writes
        self._setup = worktree.sandbox / "setup"
        self._versions_file = self._setup / "versions.json"

    def outside(self, source: Path, destination: Path | None = None) -> Layer:
        """Return a layer for a folder that has no place in the worktree."""
        destination = destination or source
        return Layer(source, destination, self._writes / files.short_key(destination))

    def mount(self, layer: Layer) -> Mount:
        lower = self.lower_folders(layer)
        work = self._worktree.sandbox / "work" / layer.key
        for folder in (layer.upper, work):
            folder.mkdir(parents=True, exist_ok=True)
        for name in _MARKERS:
            versions = [folder / name for folder in [*lower, layer.upper] if os.path.lexists(folder / name)]
            topmost = versions[-1] if versions else None
            if topmost and topmost.parent != layer.upper and topmost.is_file() and not topmost.is_symlink():
                shutil.copy2(topmost, layer.upper)
        return mounts.overlay(lower, layer.upper, work, layer.destination)

    def unlock_work_folders(self) -> None:
        """Overlayfs leaves them with no permissions at all, so the user's `du` and `rm -r` would fail on them."""
        for folder in self._worktree.sandbox.glob("work/*/work"):
            folder.chmod(stat.S_IRWXU)

    def lower_folders(self, layer: Layer) -> list[Path]:
        from_setup = self._setup / layer.key
        if from_setup.is_dir():
            return [layer.source, from_setup]
        return [layer.source]

    def begin(self, layers: Sequence[Layer]) -> None:
        """For a new task or check, make `setup` run again unless its changes were kept for these very folders."""
        if self._writes.exists():
            return
        if files.read_json(self._versions_file) != _versions(layers):
            self._worktree.update_slot(stamp="")
            files.remove(self._setup)
            # A folder that `setup` made while the user had none would cover the one that the user has now.
            made_by_setup = [self._worktree.path / path for path in self._worktree.slot.installed]
            for layer in layers:
                if layer.upper in made_by_setup and layer.upper.resolve() == layer.upper:
                    files.remove(layer.upper)
        self._writes.mkdir(parents=True)

    def before_setup(self, is_clean: bool) -> None:
        """`is_clean` is whether the upper folders are empty. If they are not, `setup` adds to the task's changes."""
        self._versions_file.unlink(missing_ok=True)
        if is_clean:
            files.remove(self._setup)

    def keep_setup(self, layers: Sequence[Layer]) -> None:
        """Move what `setup` wrote out of the upper folders, which had been empty."""
        self._setup.mkdir(exist_ok=True)
        for layer in layers:
            if layer.upper.is_dir() and not passes_through_symlink(layer.upper):
                layer.upper.rename(self._setup / layer.key)
                layer.upper.mkdir()
        files.atomic_write(self._versions_file, json.dumps(_versions(layers)))


def _versions(layers: Sequence[Layer]) -> dict[str, dict[str, list[int]]]:
    """Describe the folders of dependencies by times that change when the user installs or removes a package."""
    times = {}
    for layer in layers:
        folders = list(layer.source.glob("lib/*/site-packages"))
        if ignored_folders.holds_dependencies(layer.destination):
            folders.append(layer.source)
        times[layer.key] = [folder.stat().st_mtime_ns for folder in folders]
    return {"layers": times}
