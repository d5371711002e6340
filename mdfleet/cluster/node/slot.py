"""The folder in which one job at a time works on a node.

DATA_FOLDER/REPOSITORY/
  *.git          The objects that were sent, which all slots share. See `ObjectStore`.
  N/lock         Locked by the job that uses slot N.
  N/processes/   The registry of that job's processes. See `ProcessTree`.
  N/inbox/       The files that the job is being sent.
  N/work/        The checkout.
  N/setup.json   What the last `setup` made in the checkout, and from which inputs.
  N/copies/      The files that the `copy` setting names, by digest.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
from collections.abc import Iterator
from pathlib import Path

from mdfleet.cluster.node.channel import Downloader
from mdfleet.system import process_tree


class JobSlot:
    """A locked slot folder. Get one from `acquire_slot`."""

    def __init__(self, path: Path) -> None:
        self.repository_folder = path.parent
        self.registry = path / "processes"
        self.work = path / "work"
        self.setup_record = path / "setup.json"
        self.copies = path / "copies"
        self.downloader = Downloader(path / "inbox")


@contextlib.contextmanager
def acquire_slot(repository_folder: Path) -> Iterator[JobSlot]:
    """Lock the first slot that is free, and create it if it does not exist."""
    for number in itertools.count(1):
        path = repository_folder / str(number)
        path.mkdir(parents=True, exist_ok=True)
        with (path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            slot = JobSlot(path)
            process_tree.end_orphans(slot.registry)  # The slot's last job may have been killed before it cleaned up.
            yield slot
            return
