"""Trouble that only the supervisor can see. Each notice is printed once, and kept on disk for "Needs you".

A notice outlives its supervisor. It ends when it is cleared, by this supervisor or a later one, or when the user
dismisses it. `reports/needs.py` adds the trouble that can be read from the queue itself.
"""

from __future__ import annotations

import json
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.system import files

logger = logging.getLogger(__name__)

_LONGEST_TEXT = 4000
MOST_TOLD_APART = 3  # If more tasks than this cannot land for one reason, the user is told of them together.


@dataclass(frozen=True)
class Notice:
    """The names of the fields are a stored format. A notice's key is its `group` and its `name`."""

    group: str
    name: str
    text: str
    since: float

    @property
    def id(self) -> str:
        """This changes when the notice is raised anew, so that a dismissal does not hide new trouble."""
        return f"{self.since!r} {self.group} {self.name}"


class Notices:
    """The notices of one `source`, which alone writes their file. Any thread may set or clear one.

    A key is a group, such as "disk", or a tuple of a group and a name, such as `("held", task_id)`.
    Without a `layout`, nothing is kept on disk.
    """

    def __init__(self, say: Callable[[str], None], layout: Layout | None = None, source: str = "supervisor") -> None:
        self._say = say
        self._layout = layout
        self._source = source
        self._lock = threading.RLock()
        self._current: dict[tuple[str, str], Notice] = {}
        self._saved: list[Notice] = []
        self._own_texts: dict[tuple[str, str], str] = {}  # of the notices that this process has set
        self._warned: set[str] = set()

    def load(self) -> None:
        """Take over the notices that an earlier supervisor left, except those that the user has dismissed."""
        assert self._layout
        dismissed = _read_dismissed(self._layout)
        with self._lock:
            self._saved = _read_file(_folder(self._layout) / f"{self._source}.json")
            self._current = {(each.group, each.name): each for each in self._saved if each.id not in dismissed}
            self.save()

    def warn(self, text: str) -> None:
        """Print a warning once. A warning holds up no work, so it is not kept."""
        if text not in self._warned:
            self._warned.add(text)
            self._say(f"Warning: {text}")

    def set(self, key: Hashable, text: str, detail: str = "") -> bool:
        """`text` gives the cause and the fix. Returns whether it is new, in which case it is printed with `detail`."""
        is_new = self.keep(key, text)
        if is_new:
            self._say(f"{text}\n{detail}".strip())
        return is_new

    def keep(self, key: Hashable, text: str) -> bool:
        """Set a notice without printing it. One that an earlier supervisor left counts as new."""
        group, name = _split(key)
        with self._lock:
            if self._own_texts.get((group, name)) == text:
                return False
            self._own_texts[group, name] = text
            self._current[group, name] = Notice(group, name, words.shorten(text, _LONGEST_TEXT), time.time())
            self.save()
        return True

    def clear(self, key: Hashable) -> None:
        with self._lock:
            self._own_texts.pop(_split(key), None)
            if self._current.pop(_split(key), None):
                self.save()

    def replace(self, group: str, texts: Mapping[str, str]) -> None:
        """Make `texts` the only notices of this group. Each is kept under the key `(group, name)`."""
        for notice in self.all():
            if notice.group == group and notice.name not in texts:
                self.clear((group, notice.name))
        for name, text in texts.items():
            self.set((group, name), text)

    def all(self) -> list[Notice]:
        with self._lock:
            return list(self._current.values())

    def save(self) -> None:
        """Write any change. A write that fails, as on a full disk, is made up for by the next call."""
        with self._lock:
            current = self.all()
            if not self._layout or current == self._saved or not self._layout.present:
                return
            try:
                path = self._layout.make(_folder(self._layout)) / f"{self._source}.json"
                files.atomic_write(path, json.dumps({"notices": [asdict(notice) for notice in current]}))
                self._saved = current
            except OSError as error:
                logger.debug("the notices could not be saved: %s", error)


def read(layout: Layout) -> list[Notice]:
    """The notices of every source that the user has not dismissed, oldest first."""
    dismissed = _read_dismissed(layout)
    return [notice for notice in _read_all(layout) if notice.id not in dismissed]


def dismiss(layout: Layout, notices: Iterable[Notice]) -> None:
    """The caller holds the board's lock."""
    dismissed = _read_dismissed(layout) | {notice.id for notice in notices}
    still_stored = [notice.id for notice in _read_all(layout) if notice.id in dismissed]
    files.atomic_write(layout.private / "dismissed.json", json.dumps({"ids": still_stored}))


def _split(key: Hashable) -> tuple[str, str]:
    if isinstance(key, tuple):
        return str(key[0]), " ".join(map(str, key[1:]))
    return str(key), ""


def _folder(layout: Layout) -> Path:
    return layout.private / "notices"


def _read_all(layout: Layout) -> list[Notice]:
    found = []
    for name in files.list_folder(_folder(layout)):
        if name.endswith(".json"):
            found += _read_file(_folder(layout) / name)
    return sorted(found, key=lambda notice: notice.since)


def _read_file(path: Path) -> list[Notice]:
    stored = files.read_typed_json(path, dict[str, list[Notice]]) or {}
    return stored.get("notices", [])


def _read_dismissed(layout: Layout) -> frozenset[str]:
    stored = files.read_typed_json(layout.private / "dismissed.json", dict[str, frozenset[str]]) or {}
    return stored.get("ids", frozenset())
