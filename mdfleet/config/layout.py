"""The paths of a queue's files and folders, both inside the queue and under `$MDFLEET_HOME`."""

from __future__ import annotations

import os
from pathlib import Path

from mdfleet.model.states import State
from mdfleet.system import files

SETTINGS = "mdfleet.toml"


def home() -> Path:
    return Path(os.environ.get("MDFLEET_HOME") or "~/.mdfleet").expanduser().resolve()


class Layout:
    """The paths of the queue at `root`. Creating a Layout creates nothing on disk."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.settings = self.root / SETTINGS
        self.lanes = self.root / "lanes"
        self.recurring = self.root / "recurring"
        self.notes = self.root / "notes"
        self.folders = {state: self.root / state for state in State}

        # The cache can be deleted at any time.
        self.cache = self.root / ".mdfleet"
        self.logs = self.cache / "logs"

        # These files are not committed, but they must not be lost.
        self.private = self.root / ".git" / "mdfleet"
        self.journal = self.private / "journal"
        self.last_good = self.private / "last-good"
        self.last_good_lanes = self.last_good / "lanes"

        # These files are outside the queue, and survive its deletion.
        self.home = home()
        self.key = files.short_key(self.root)
        self.state_dir = self.home / "queues" / self.key
        self.mirror = self.state_dir / "mirror.git"
        self.runs = self.state_dir / "runs"
        self.processes = self.state_dir / "processes"
        self.launcher = self.state_dir / "bin" / "mdfleet"
        self.live = self.state_dir / "live"
        self.ports = self.home / "ports"

    @property
    def central(self) -> bool:
        """Whether this is the queue in `$MDFLEET_HOME` that serves many repositories."""
        return self.root == (self.home / "queue").resolve()

    @property
    def present(self) -> bool:
        """False once the queue has been deleted or unmounted."""
        # A queue is deleted folder by folder, and mdfleet recreates some folders on demand. Only `init` writes these.
        if not all(os.path.isfile(f"{self.root}/{marker}") for marker in (".git/HEAD", ".gitattributes")):
            return False
        # `done/` is not looked for, because the user may tidy it away.
        return any(self.folders[state].is_dir() for state in (State.TODO, State.DOING, State.BLOCKED))

    def record(self, task_id: str) -> Path:
        return self.notes / task_id / "record.json"

    def attachments(self, task_id: str) -> Path:
        return self.notes / task_id / "attachments"

    def log(self, task_id: str) -> Path:
        return self.logs / f"{task_id}.log"

    def lane_memory(self, lane: str) -> Path:
        return self.notes / f"lane-{lane}.md"

    def make(self, folder: Path) -> Path:
        """Create a folder within the queue. The queue's own folder is never created, as that would hide its loss."""
        if folder != self.root and not folder.is_dir():
            self.make(folder.parent)
            folder.mkdir(exist_ok=True)
        return folder
