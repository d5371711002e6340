"""The other queues that use this `$MDFLEET_HOME`, and the paths that their tasks hold.

Nothing is registered. A queue's run folders name its started tasks, and its own records say what those hold.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.model.ownership import PathLock
from mdfleet.model.states import Phase, State
from mdfleet.store import supervisor_status
from mdfleet.store.reader import Reader
from mdfleet.store.run_folder import RunFolder, RunInfo
from mdfleet.system import files


class OtherQueues:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._readers: dict[str, Reader] = {}  # by the queue's folder

    def holders(self, repos: Collection[str]) -> list[PathLock]:
        """What their tasks hold in these repositories. Each task is named with its queue, since ids can repeat."""
        runs_by_queue: dict[str, list[RunInfo]] = {}
        for runs in self._runs_folders():
            for name in sorted(files.list_folder(runs)):
                info = _read_info(RunFolder(runs / name))
                if info and info.repo in repos:
                    runs_by_queue.setdefault(info.queue, []).append(info)
        readers = {queue: self._readers.get(queue) or Reader(Layout(Path(queue))) for queue in runs_by_queue}
        self._readers = readers

        found = []
        for queue, infos in runs_by_queue.items():
            with contextlib.suppress(OSError, MdfleetError):  # That queue's trouble must not become this one's.
                if not readers[queue].layout.root.samefile(self._layout.root):  # It may be this queue's old path.
                    found += _holders_in(readers[queue], infos)
        return found

    def run_folders_named(self, name: str) -> Iterator[tuple[RunFolder, Layout]]:
        """Each run folder of this name, with its queue. The name holds a random token, so it is the same claim."""
        for runs in self._runs_folders():
            folder = RunFolder(runs / name)
            info = _read_info(folder)
            if info:
                yield folder, Layout(Path(info.queue))

    def _runs_folders(self) -> list[Path]:
        queues = self._layout.home / "queues"
        return [queues / key / "runs" for key in sorted(files.list_folder(queues)) if key != self._layout.key]


def _read_info(folder: RunFolder) -> RunInfo | None:
    try:
        return folder.info()
    except (OSError, MdfleetError):
        return None


def _holders_in(reader: Reader, infos: list[RunInfo]) -> list[PathLock]:
    """Without a supervisor nothing would ever free a path, so then only a person's claim holds any."""
    layout = reader.layout
    if not layout.present:
        return []
    supervisor = supervisor_status.read(layout)
    found = []
    for info in infos:
        record = reader.record(info.task)
        if record.state is not State.DOING or record.claim.ref != info.ref:
            continue
        if supervisor or record.phase is Phase.BY_HAND:
            holder = PathLock.of(f"{info.task} of the queue {layout.root}", record)
            is_stuck = supervisor is not None and info.task in supervisor.holds
            found.append(replace(holder, queue=str(layout.root), is_stuck=is_stuck))
    return found
