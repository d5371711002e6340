"""The mounts that make up a sandbox, as options of bubblewrap."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Mount:
    destination: Path
    options: Sequence[str | Path]  # These come before the destination on the command line.
    sealed: bool = False  # Whether it is made read-only once the mounts inside it are in place.


def read_only(source: Path, destination: Path | None = None) -> Mount:
    return Mount(destination or source, ("--ro-bind", source))


def writable(source: Path, destination: Path | None = None) -> Mount:
    return Mount(destination or source, ("--bind", source))


def temporary(destination: Path) -> Mount:
    """An empty folder that lasts as long as the sandbox."""
    return Mount(destination, ("--tmpfs",))


def symlink(target: Path, destination: Path) -> Mount:
    return Mount(destination, ("--symlink", target))


def overlay(lower: Sequence[Path], upper: Path, work: Path, destination: Path) -> Mount:
    """The `lower` folders, with the last one on top, and with all changes going to `upper`."""
    options: list[str | Path] = []
    for folder in lower:
        options += ["--overlay-src", folder]
    return Mount(destination, (*options, "--overlay", upper, work))


def temporary_overlay(folder: Path, above: Sequence[Path] = ()) -> Mount:
    """The folder, under any layers `above` it, with changes that last as long as the sandbox."""
    options: list[str | Path] = []
    for layer in [folder, *above]:
        options += ["--overlay-src", layer]
    return Mount(folder, (*options, "--tmp-overlay"))


def mask(original: Path, destination: Path, empty_file: Path) -> Mount:
    """An empty, read-only folder or file in the place of `original`."""
    if original.is_dir():
        return Mount(destination, ("--tmpfs",), sealed=True)
    return read_only(empty_file, destination)


def arguments(mounts: Iterable[Mount]) -> list[str]:
    """A mount inside another comes after it, so the narrower rule wins. Of two on one path, the later one is used."""
    by_destination = {mount.destination: mount for mount in mounts}
    ordered = sorted(by_destination.values(), key=lambda mount: len(mount.destination.parts))
    words: list[str | Path] = []
    for mount in ordered:
        words += [*mount.options, mount.destination]
    for mount in ordered:
        if mount.sealed:
            words += ["--remount-ro", mount.destination]
    return [os.fspath(word) for word in words]
