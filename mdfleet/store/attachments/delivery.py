"""Giving a run copies of its task's attachments, in `$MDFLEET_RUN/attachments/`."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from mdfleet.model import links
from mdfleet.store.attachments import lookup
from mdfleet.store.attachments.filing import unused_name
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.system import files


class RunAttachments:
    """Creating this makes the copies. Links are redirected only in what the agent reads, never in the task's file."""

    def __init__(self, board: Board, task_file: TaskFile, text: str, folder: RunFolder) -> None:
        self._folder = folder.attachments
        self._names: dict[Path, str] = {}  # the name of each file's copy
        self._copies: dict[str, str] = {}  # by the path in a link, where the copy is
        self._refusals: dict[str, str] = {}  # by the path in a link, why there is no copy
        for attachment in lookup.find_attachments(board, task_file, text):
            if attachment.problem:
                self._refusals[attachment.link.path] = attachment.problem.cause
            else:
                self._copies[attachment.link.path] = str(self._copy(attachment.file))

    def relink(self, text: str) -> str:
        """`text` with its links leading to the copies, and a line for each file that could not be attached."""
        if not self._copies and not self._refusals:
            return text
        linked = {link.path for link in links.find(text)}
        lines = [f"\n\n(Not attached: {why}.)" for path, why in self._refusals.items() if path in linked]
        return links.redirect(text, self._copies) + "".join(lines)

    def _copy(self, file: Path) -> Path:
        if file not in self._names:
            # A link would have to escape these characters, and the agent could then not use it as a path.
            name = re.sub(r'[<>"#?%\\\n]', "_", file.name)
            self._names[file] = unused_name(name, self._names.values())
            with contextlib.suppress(FileNotFoundError):
                data, _ = files.read_up_to(file, lookup.MAX_BYTES)
                self._write(self._names[file], data)
        return self._folder / self._names[file]

    def _write(self, name: str, data: bytes) -> None:
        if self._folder.is_symlink() or not self._folder.is_dir():  # the agent may have replaced it
            files.remove(self._folder)
            self._folder.mkdir(exist_ok=True)
        if files.read_regular_file(f"{self._folder}/{name}", len(data) + 1) != data:
            files.atomic_write(self._folder / name, data, durable=False)
