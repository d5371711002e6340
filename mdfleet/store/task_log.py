"""A task's log, which `mdfleet task ID log` shows, and the live figures of its current run."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model.usage import RunRecord
from mdfleet.system import files

MAX_BYTES = 4 * 1024 * 1024  # a longer log is rotated, and one older file is kept
_MAX_ENTRY = 8000
_END_OF_STEP = re.compile(r"(?m)^(?:--- |[\d:]{8} (?:metric|holdout) )")


class TaskLog:
    """Logging never fails a run, and the file may be deleted at any time."""

    def __init__(self, layout: Layout, task_id: str) -> None:
        self._layout = layout
        self.path = layout.log(task_id)
        self._older = self.path.with_suffix(".older")
        self._steps = self.path.with_suffix(".steps")

    def write(self, text: str, label: str = "") -> None:
        lines = words.printable(words.shorten(text, _MAX_ENTRY)).rstrip().split("\n")
        stamp = f"{time.strftime('%H:%M:%S')} {label:<7} "
        indent = " " * len(stamp)
        self._append(stamp + f"\n{indent}".join(lines) + "\n")

    def absorb(self, other: TaskLog, heading: str) -> None:
        """Move the end of a step's log into this one. A copy is kept apart, which outlasts this log's rotation."""
        text = words.tail(other.read(), 200_000)
        if text:
            self._append(f"--- {heading}\n{text}\n")
            with contextlib.suppress(OSError):
                self._layout.make(self._steps)
                files.atomic_write(self._steps / f"{heading}.log", f"{text}\n", durable=False)
        for path in (other.path, other._older):
            path.unlink(missing_ok=True)

    def _append(self, entry: str) -> None:
        with contextlib.suppress(OSError):
            self._layout.make(self.path.parent)
            with self.path.open("a", encoding="utf-8") as file:
                file.write(entry)
                if file.tell() > MAX_BYTES:
                    os.replace(self.path, self._older)

    def read(self) -> str:
        return files.read_text(self._older) + files.read_text(self.path)

    def read_step(self, step_id: str) -> str:
        """The log of a step that has been absorbed."""
        return files.read_text(self._steps / f"{step_id}.log")

    def find_step(self, step_id: str) -> str:
        """A step's part of this log, for a step of which mdfleet 0.1.0 kept no copy."""
        _, heading, rest = f"\n{self.read()}".rpartition(f"\n--- {step_id}\n")
        if not heading:
            return ""
        return _END_OF_STEP.split(rest, maxsplit=1)[0]

    def follow(self, active: Callable[[], bool]) -> Iterator[str]:
        """The log so far, then what is added for as long as `active` returns True."""
        yield files.read_text(self._older)
        offset = 0
        following = True
        while True:
            with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
                if offset > os.fstat(file.fileno()).st_size:  # the log was rotated
                    offset = 0
                file.seek(offset)
                yield file.read().decode(errors="replace")
                offset = file.tell()
            if not following:
                return
            following = active()  # once this is False, the log is read one last time
            if following:
                time.sleep(0.2)


@dataclass(frozen=True)
class LiveRun:
    """A run that is under way. If the supervisor dies, the next supervisor records the run's usage from here."""

    run: RunRecord
    active: float  # when the agent last did something
    action: str = ""  # what the agent is doing

    def save(self, layout: Layout, task_id: str) -> None:
        files.overwrite_cache(_live_path(layout, task_id), self)

    @classmethod
    def load(cls, layout: Layout, task_id: str) -> LiveRun | None:
        return files.read_typed_json(_live_path(layout, task_id), cls)

    @staticmethod
    def clear(layout: Layout, task_id: str) -> None:
        _live_path(layout, task_id).unlink(missing_ok=True)


def _live_path(layout: Layout, task_id: str) -> Path:
    return layout.live / f"{task_id}.json"
