"""Loading a queue's settings and lanes. A file that is broken or missing is replaced by its last good contents."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

from mdfleet.config import locate, settings
from mdfleet.config.layout import SETTINGS, Layout
from mdfleet.config.resolved import QueueConfig
from mdfleet.config.settings import Settings
from mdfleet.errors import BadInput
from mdfleet.model import lane, names
from mdfleet.model.document import Document
from mdfleet.system import files

T = TypeVar("T")
_MAX_BYTES = 1024 * 1024


def load_config(layout: Layout) -> QueueConfig:
    """Return the queue's current settings and lanes. They are read again only if a file has changed."""
    return _cache_for(layout).load()


@lru_cache(maxsize=16)
def _cache_for(layout: Layout) -> _ConfigCache:
    return _ConfigCache(layout)


class _ConfigCache:
    """One queue's last loaded config, with the signatures that its files had."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        # The lane files, the signatures and the config are one attribute, so that threads see all or none.
        self._cached: tuple[list[str], object, QueueConfig] | None = None

    def load(self) -> QueueConfig:
        cached = self._cached
        if cached:
            lane_files, cached_signatures, config = cached
            if not config.problems and cached_signatures == self._signatures(lane_files):
                return config

        lane_files = _list_lane_files(self._layout)
        signatures = self._signatures(lane_files)
        is_cacheable = all(files.is_reliable(signature) for signature in signatures if signature)
        # A lane's file may have appeared between the listing and the signatures.
        is_cacheable = is_cacheable and lane_files == _list_lane_files(self._layout)
        config = _read_config(self._layout, lane_files)
        self._cached = (lane_files, signatures, config) if is_cacheable else None
        return config

    def _signatures(self, lane_files: list[str]) -> list[files.Signature | None]:
        """The signatures of the files and of the lanes' folders. A folder's changes when a file comes or goes."""
        layout = self._layout
        found = [files.signature(path) for path in (layout.settings, layout.lanes, layout.last_good_lanes)]
        return found + [files.signature(f"{layout.lanes}/{name}") for name in lane_files]


def _list_lane_files(layout: Layout) -> list[str]:
    """A lane whose file has gone is still listed, as long as its last good copy exists."""
    listed = {*files.list_folder(layout.lanes), *files.list_folder(layout.last_good_lanes)}
    return sorted(name for name in listed if names.task_id(name) and not names.is_readme(name))


def _read_config(layout: Layout, lane_files: list[str]) -> QueueConfig:
    reader = _FallbackReader(layout)
    queue_settings = reader.read(SETTINGS, settings.parse)
    if queue_settings is None:
        if reader.problems:
            raise BadInput(reader.problems[0])
        queue_settings = settings.parse("")

    lanes = {}
    for file_name in lane_files:
        parsed = reader.read(f"lanes/{file_name}", partial(lane.parse, Path(file_name).stem))
        if parsed:
            lanes[parsed.name] = parsed
    project = _find_project(layout, queue_settings)
    return QueueConfig(queue_settings, lanes, project, tuple(reader.problems), tuple(reader.broken))


def _find_project(layout: Layout, queue_settings: Settings) -> str | None:
    if queue_settings.repo:
        return settings.real_path(queue_settings.repo, str(layout.root))
    if layout.central:
        return None
    project = locate.project_of(layout.root.parent)
    return str(project) if project else None


class _FallbackReader:
    """Reads config files, keeps a copy of each good one, and collects the problems with the others."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.problems: list[str] = []
        self.broken: list[str] = []

    def read(self, name: str, parse: Callable[[str], T]) -> T | None:
        """Parse the file `name`, or else its last good copy. Return None if neither can be used."""
        last_good = self._layout.last_good / name
        try:
            text = self._read_text(name, last_good)
            parsed = parse(text)
        except BadInput as error:
            problem = f"{name}: {error}"
            self.broken.append(name)
        except (PermissionError, IsADirectoryError) as error:
            problem = f"{name} cannot be read: {error.strerror}. Make it a file that you may read."
            self.broken.append(name)
        except OSError:
            if not last_good.exists():
                return None
            problem = _describe_missing(name)
        else:
            self._save_last_good(last_good, text)
            return parsed

        with contextlib.suppress(BadInput):
            if last_good.exists():
                parsed = parse(files.read_text(last_good))
                consequence = ", and finished work waits" if name in self.broken else ""
                self.problems.append(f"{problem} Its last good contents are in use{consequence}.")
                return parsed
        self.problems.append(problem)
        return None

    def _read_text(self, name: str, last_good: Path) -> str:
        """A file that an editor is in the middle of saving counts as missing."""
        data, is_being_written = files.read_up_to(self._layout.root / name, _MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise BadInput("the file is over the limit of 1 MiB", "Shorten it.")
        if not data.strip() or (is_being_written and last_good.exists()):
            raise FileNotFoundError(name)
        return Document.decode(data).text

    def _save_last_good(self, last_good: Path, text: str) -> None:
        if files.read_text(last_good) == text or not self._layout.present:
            return
        with contextlib.suppress(OSError):  # Loading must also work on a read-only queue.
            self._layout.make(last_good.parent)
            files.atomic_write(last_good, text)


def _describe_missing(name: str) -> str:
    if name == SETTINGS:
        return f"{name} is missing or empty. Restore it."
    return f"{name} is missing or empty. Restore it, or run `mdfleet lanes remove {Path(name).stem}`."
