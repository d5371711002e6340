"""Deleting one of mdfleet's refs after `git gc` has packed it.

Git takes `packed-refs.lock` for that. A killed git leaves the lock, and the user can then neither delete a branch nor
pack refs. mdfleet may be killed along with git, so it first writes an intent file. That later tells whose lock it is.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from pathlib import Path

from mdfleet.errors import ProcessKilled
from mdfleet.git.command import Git
from mdfleet.system import files
from mdfleet.system.locks import Lock

_MAX_START_SECONDS = 10.0  # A lock that was made this long after a deletion began belongs to some other git.
_MAX_HOLD_SECONDS = 1.0  # Git itself waits this long for the lock.


@dataclass(frozen=True)
class _Intent:
    """A deletion that has begun. The field names are the keys of the stored file."""

    ref: str
    at: float
    earlier_lock: files.Signature | None  # Another git had left or was holding this lock.


class PackedRefs:
    """The packed refs of one repository. All of mdfleet's processes take turns to change them."""

    def __init__(self, git: Git, common_dir: Path) -> None:
        self._git = git
        self._common_dir = common_dir
        self._gits_lock = common_dir / "packed-refs.lock"
        self._intent_file = common_dir / "mdfleet-deleting.json"
        self._turn = Lock(common_dir / "mdfleet-refs")

    def has(self, ref: str) -> bool:
        return f" {ref}\n" in files.read_text(self._common_dir / "packed-refs")

    def delete(self, ref: str) -> None:
        """Delete a ref. It stays if another git keeps the lock."""
        with self._turn:
            try:
                self._try_to_delete(ref)
            except ProcessKilled:
                self._try_to_delete(ref)

    def recover(self) -> None:
        """Remove the locks of a deletion that was killed, if there was one."""
        if not self._intent_file.exists():
            return
        with self._turn:
            intent = files.read_typed_json(self._intent_file, _Intent)
            if intent:
                self._remove_locks(intent)
            self._intent_file.unlink(missing_ok=True)

    def _try_to_delete(self, ref: str) -> None:
        self.recover()
        intent = _Intent(ref, time.time(), files.signature(self._gits_lock))
        files.atomic_write(self._intent_file, json.dumps(vars(intent)))
        self._git.attempt("update-ref", "-d", ref)
        self._intent_file.unlink()

    def _remove_locks(self, intent: _Intent) -> None:
        files.remove(self._common_dir / f"{intent.ref}.lock")
        lock = files.signature(self._gits_lock)
        if lock is None or lock == intent.earlier_lock:
            return
        _, _, modified_ns, _ = lock
        if modified_ns / 1e9 - intent.at > _MAX_START_SECONDS:
            return
        time.sleep(_MAX_HOLD_SECONDS)  # If a running git owns the lock, it lets go meanwhile.
        if files.signature(self._gits_lock) == lock:
            files.remove(self._common_dir / "packed-refs.new")
            files.remove(self._gits_lock)
