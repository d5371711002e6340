"""Giving a run copies of its task's attachments, in `$MDFLEET_RUN/attachments/`."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from mdfleet.model import links
from mdfleet.store.attachments import lookup
from mdfleet.store.attachments.filing import unused_name
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile
from mdfleet.store.run_folder import RunFolder
from mdfleet.system import files


class Delivered:
    """The copies, made on creation. Only what an agent reads is changed to lead to them, never the task's own text."""

    def __init__(self, board: Board, task_file: TaskFile, text: str, folder: RunFolder) -> None:
        self._folder = folder.path / "attachments"
        self._places: dict[str, str] = {}  # by the paths in the links
        self._refused: dict[str, str] = {}  # why, likewise
        copies: dict[Path, str] = {}
        for found in lookup.of(board, task_file, text):
            if found.problem:
                self._refused[found.link.path] = found.problem.cause
                continue
            if found.file not in copies:
                # These marks would have to be escaped in a link, which would then be no path.
                name = re.sub(r'[<>"#?%\\\n]', "_", found.file.name)
                copies[found.file] = unused_name(name, copies.values())
                with contextlib.suppress(FileNotFoundError):
                    self._write(copies[found.file], files.read_whole(found.file, lookup.MAX_BYTES)[0])
            self._places[found.link.path] = str(self._folder / copies[found.file])

    def relink(self, text: str) -> str:
        """`text` with its links leading to the copies, and a line for each file that could not be attached."""
        if not self._places and not self._refused:
            return text
        linked = {link.path for link in links.find(text)}
        lines = [f"\n\n(Not attached: {why}.)" for path, why in self._refused.items() if path in linked]
        return links.redirect(text, self._places) + "".join(lines)

    def _write(self, name: str, data: bytes) -> None:
        if self._folder.is_symlink() or not self._folder.is_dir():
            files.remove(self._folder)
            self._folder.mkdir(exist_ok=True)
        if files.read_plain(f"{self._folder}/{name}", len(data) + 1) != data:
            files.atomic_write(self._folder / name, data, durable=False)
