"""File events, which wake the supervisor. They are only hints: a periodic rescan finds whatever they miss."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from mdfleet.config.layout import Layout
from mdfleet.model import names
from mdfleet.model.states import State
from mdfleet.system import files

logger = logging.getLogger(__name__)

# Opens and reads are left out, so that a scan of the files does not cause another scan.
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
    """Calls `wake`, from one of watchdog's threads, whenever something changes in the queue's folders."""

    def __init__(self, layout: Layout, wake: Callable[[], None]) -> None:
        self._folders = [layout.root, layout.lanes, layout.recurring, layout.journal, *layout.folders.values()]
        self._journal = str(layout.journal)
        self._wake = wake
        self._observer: BaseObserver | None = None
        self._inodes: dict[Path, int] | None = None
        self._touched: SimpleQueue[str] = SimpleQueue()
        self._done = str(layout.folders[State.DONE])
        self._touched_in_done: SimpleQueue[str] = SimpleQueue()
        self._rescanned = -math.inf
        self.events = 0  # how many there have been
        self.working = False  # whether events are being delivered

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        folder, name = os.path.split(path)
        if folder == self._journal and event.event_type == events.EVENT_TYPE_DELETED:
            return  # the audit commit has cleared away an entry
        task_id = names.task_id(name)
        if task_id:
            self._touched.put(task_id)
            if folder == self._done:
                self._touched_in_done.put(task_id)
        self.events += 1
        self._wake()

    def touched(self, rescan: float) -> set[str] | None:
        """The ids of the tasks whose files have had events since the last call.

        Every `rescan` seconds, and whenever events are not working, it returns None: any file may have changed.
        """
        found = {self._touched.get() for _ in range(self._touched.qsize())}
        if self.working and time.monotonic() < self._rescanned + rescan:
            return found
        self._rescanned = time.monotonic()
        return None

    def touched_in_done(self) -> set[str]:
        """The ids of the files in `done/` that have had events since the last call."""
        return {self._touched_in_done.get() for _ in range(self._touched_in_done.qsize())}

    def ensure_running(self) -> None:
        """Start watching, or start again if a folder has been replaced or one of watchdog's threads has ended."""
        inodes = {}
        for folder in self._folders:
            signature = files.signature(folder)
            if signature:
                inodes[folder] = signature[0]
        if inodes != self._inodes:
            logger.debug("starting to watch %d folders", len(inodes))
            self._restart(inodes)
        elif self._observer and not _is_alive(self._observer):
            logger.debug("a thread that watches for file events has ended, so watching starts again")
            self._restart(inodes)

    def _restart(self, inodes: dict[Path, int]) -> None:
        self.stop()
        self._inodes = inodes
        self._observer = _make_observer()
        try:
            self._observer.start()
            for folder in inodes:
                self._observer.schedule(self, str(folder), event_filter=_CHANGES)
        except OSError:  # the system has run out of inotify watches
            logger.debug("file events are not available, so only rescans will find changes", exc_info=True)
            self.stop()
        else:
            self.working = True

    def stop(self) -> None:
        self.working = False
        self._rescanned = -math.inf
        if self._observer:
            with contextlib.suppress(RuntimeError):  # it may never have started
                self._observer.stop()
                self._observer.join()
            self._observer = None


def _is_alive(observer: BaseObserver) -> bool:
    return observer.is_alive() and all(emitter.is_alive() for emitter in observer.emitters)


def _make_observer() -> BaseObserver:
    observer = Observer()
    if sys.platform == "linux":
        from watchdog.observers.inotify import InotifyEmitter
        from watchdog.observers.inotify_c import InotifyConstants

        class ArrivalsEmitter(InotifyEmitter):
            """Reports no file that leaves a folder. A move within the queue is still seen, as an arrival.

            After such a departure, which every claim causes, watchdog would hold all events back for half a second.
            """

            def get_event_mask_from_filter(self) -> Any:
                return (super().get_event_mask_from_filter() or 0) & ~InotifyConstants.IN_MOVED_FROM

        observer._emitter_class = ArrivalsEmitter
    return observer
