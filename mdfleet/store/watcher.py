"""File events, taken only as hints to look again. A slow rescan stands behind them."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from mdfleet.config.layout import Layout
from mdfleet.model import names
from mdfleet.system import files

# Not opens or reads: looking at the files must not cause another look.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
]


class Watcher(events.FileSystemEventHandler):
    def __init__(self, layout: Layout, wake: Callable[[], None]) -> None:
        self._folders = [layout.root, layout.lanes, layout.journal, *layout.folders.values()]
        self._journal = str(layout.journal)
        self._wake = wake
        self._observer: BaseObserver | None = None
        self._inodes: object = None
        self._touched: SimpleQueue[str] = SimpleQueue()
        self._rescanned = -math.inf
        self.events = 0
        self.working = False

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        folder, name = os.path.split(path)
        if folder == self._journal and event.event_type == events.EVENT_TYPE_DELETED:  # by the audit commit
            return
        if task_id := names.task_id(name):
            self._touched.put(task_id)
        self.events += 1
        self._wake()

    def touched(self, rescan: float) -> set[str] | None:
        """The tasks whose files had events since the last call. None, for any of them, every `rescan` seconds."""
        found = {self._touched.get() for _ in range(self._touched.qsize())}
        if self.working and time.monotonic() < self._rescanned + rescan:
            return found
        self._rescanned = time.monotonic()
        return None

    def keep(self) -> None:
        """Start watching, or start again if a folder has been replaced."""
        inodes = {folder: found[0] for folder in self._folders if (found := files.signature(folder))}
        if inodes == self._inodes and (not self._observer or all(e.is_alive() for e in self._observer.emitters)):
            return
        self.stop()
        self._inodes, self._observer = inodes, _observer()
        try:
            self._observer.start()
            for folder in inodes:
                self._observer.schedule(self, str(folder), event_filter=_CHANGES)
            self.working = True
        except OSError:  # out of inotify watches
            self.stop()

    def stop(self) -> None:
        self.working, self._rescanned = False, -math.inf
        if observer := self._observer:
            self._observer = None
            with contextlib.suppress(RuntimeError):
                observer.stop()
                observer.join()


def _observer() -> BaseObserver:
    observer = Observer()
    if sys.platform == "linux":
        from watchdog.observers.inotify import InotifyEmitter
        from watchdog.observers.inotify_c import InotifyConstants

        class Arrivals(InotifyEmitter):
            """Watchdog holds all events back for half a second after a file leaves a folder, as every claim's does.

            So departures are not asked for. A move within the queue is still seen, as an arrival.
            """

            def get_event_mask_from_filter(self) -> Any:
                return (super().get_event_mask_from_filter() or 0) & ~InotifyConstants.IN_MOVED_FROM

        observer._emitter_class = Arrivals
    return observer
