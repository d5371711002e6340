"""Where everything is: in a queue, and under `$MDFLEET_HOME`."""

from __future__ import annotations

import os
from pathlib import Path

from mdfleet.model.states import State
from mdfleet.system import files

SETTINGS = "mdfleet.toml"


def home() -> Path:
    return Path(os.environ.get("MDFLEET_HOME") or "~/.mdfleet").expanduser().resolve()


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.settings = self.root / SETTINGS
        self.lanes = self.root / "lanes"
        self.notes = self.root / "notes"
        self.folders = {state: self.root / state for state in State}

        # Can be deleted at any time.
        self.cache = self.root / ".mdfleet"
        self.logs = self.cache / "logs"

        # Not committed, yet not to be lost.
        self.private = self.root / ".git" / "mdfleet"
        self.journal = self.private / "journal"
        self.last_good = self.private / "last-good"

        # Outlives the queue's folder.
        self.home = home()
        self.key = files.short_key(self.root)
        self.state_dir = self.home / "queues" / self.key
        self.mirror = self.state_dir / "mirror.git"
        self.runs = self.state_dir / "runs"
        self.processes = self.state_dir / "processes"
        self.live = self.state_dir / "live"
        self.ports = self.home / "ports"

    @property
    def central(self) -> bool:
        return self.root == (self.home / "queue").resolve()

    @property
    def present(self) -> bool:
        """False once the queue has been deleted or unmounted. `done/` may be tidied away."""
        live = (State.TODO, State.DOING, State.BLOCKED)
        # A queue goes folder by folder, and some are made again on demand; these two only `init` writes.
        marks = (self.root / ".git" / "HEAD", self.root / ".gitattributes")
        return all(mark.is_file() for mark in marks) and any(self.folders[state].is_dir() for state in live)

    def record(self, task_id: str) -> Path:
        return self.notes / task_id / "record.json"

    def attachments(self, task_id: str) -> Path:
        return self.notes / task_id / "attachments"

    def log(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.log"

    def lane_memory(self, lane: str) -> Path:
        return self.notes / f"lane-{lane}.md"

    def make(self, folder: Path) -> Path:
        """Create a folder within the queue, but never the queue itself: that would hide its loss."""
        if folder != self.root and not folder.is_dir():
            self.make(folder.parent)
            folder.mkdir(exist_ok=True)
        return folder
