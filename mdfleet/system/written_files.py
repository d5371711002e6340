"""Finds the files that a command wrote in a checkout, among those that match some patterns.

This module is also sent to cluster nodes; see `cluster/program.py`.
"""

from __future__ import annotations

import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mdfleet import words
from mdfleet.model import globs
from mdfleet.system import files

TOO_LARGE = "over the size limit"
_LEADS_ELSEWHERE = "a link to something that is not kept"
_UNREADABLE = "unreadable"
# Git's own files are never a result. A sandbox also copies the user's `.gitignore` into each folder that it overlays.
_SKIPPED_NAMES = (".git", ".gitignore")


@dataclass
class Manifest:
    """What one command wrote. Each path is relative to the checkout."""

    sizes: dict[str, int] = field(default_factory=dict)  # These are the regular files that are kept.
    links: dict[str, str] = field(default_factory=dict)  # Each link leads to a kept file, or to a folder with one.
    left_out: dict[str, str] = field(default_factory=dict)  # Each of these paths has the reason beside it.
    unmatched: list[str] = field(default_factory=list)  # The command wrote nothing that matches these patterns.

    def names(self) -> list[str]:
        """List what is kept. The rarest kinds of file come first, so that a thousand pictures hide no checkpoint."""
        kinds = {name: (os.path.dirname(name), os.path.splitext(name)[1]) for name in [*self.sizes, *self.links]}
        counts = Counter(kinds.values())
        return sorted(kinds, key=lambda name: (counts[kinds[name]], name.count("/"), name))

    def describe_size(self, name: str) -> str:
        if name in self.links:
            return "a link"
        return words.small_file_size(self.sizes[name])


class WrittenFiles:
    """Create this just before the command starts, and call `select` once all of its processes have ended."""

    def __init__(self, checkout: Path, patterns: Sequence[str]) -> None:
        self._checkout = checkout.resolve()
        self._patterns = patterns
        self._before = {name: files.signature_of(status) for name, status in self._scan().items()}

    def select(self, limit: int) -> Manifest:
        """Choose the new and changed files to keep. If they come to more than `limit` bytes, the largest go."""
        written = {}
        for name, status in self._scan().items():
            if files.signature_of(status) != self._before.get(name):
                written[name] = status

        manifest = Manifest()
        for pattern in self._patterns:
            if not any(globs.matches([pattern], name) for name in written):
                manifest.unmatched.append(pattern)

        regular = [name for name, status in written.items() if stat.S_ISREG(status.st_mode)]
        room = limit
        for name in sorted(regular, key=lambda name: (written[name].st_size, name)):
            size = written[name].st_size
            if size > room:
                manifest.left_out[name] = TOO_LARGE
            elif not os.access(self._checkout / name, os.R_OK):
                manifest.left_out[name] = _UNREADABLE
            else:
                manifest.sizes[name] = size
                room -= size
        self._add_links(manifest, sorted(written.keys() - set(regular)))
        return manifest

    def move(self, name: str, destination: Path) -> None:
        """Take a file out of the checkout. It is copied only if it was there before, or has another name too."""
        source = self._checkout / name
        destination.parent.mkdir(parents=True, exist_ok=True)
        if name not in self._before and source.stat().st_nlink == 1:
            try:
                source.rename(destination)
                return
            except OSError:
                pass  # The folder may be read-only, or on another disk.
        shutil.copy(source, destination)

    def _add_links(self, manifest: Manifest, names: Sequence[str]) -> None:
        """Keep links such as `best.pt -> epoch-3.pt` as links. Nothing is ever read through one."""
        kept = {self._checkout / name for name in manifest.sizes}
        kept |= {folder for path in kept for folder in path.parents if folder.is_relative_to(self._checkout)}
        for name in names:
            link = self._checkout / name
            target = Path(os.path.realpath(link))
            if target in kept and target not in link.parents:  # A link to its own folder would be a loop.
                manifest.links[name] = os.path.relpath(target, link.parent)
            else:
                manifest.left_out[name] = _LEADS_ELSEWHERE

    def _scan(self) -> dict[str, os.stat_result]:
        """Return the status of each regular file and link that matches."""
        found = {}
        for root in {globs.root(pattern) for pattern in self._patterns}:
            top = self._checkout / root
            if os.path.realpath(top.parent) != str(top.parent):
                continue
            for path, status in _walk(top):
                name = str(path.relative_to(self._checkout))
                if globs.matches(self._patterns, name):
                    found[name] = status
        return found


def _walk(top: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the regular files and links at or under `top`. Links are never followed."""
    pending = [top]
    while pending:
        path = pending.pop()
        if path.name in _SKIPPED_NAMES:
            continue
        try:
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                pending += path.iterdir()
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield path, status
