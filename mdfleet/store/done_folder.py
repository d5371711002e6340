"""The names in `done/`, which grows without limit. In a large `done/`, files are looked up one by one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mdfleet.model import names
from mdfleet.model.states import State
from mdfleet.system import files

if TYPE_CHECKING:
    from mdfleet.store.reader import Reader

_NAMES_PER_LOOKUP = 4  # listing this many names costs about as much as looking up one id


class DoneFolder(Mapping[str, str]):
    """File names by id. The folder is listed at once if that is cheaper than the lookups that are expected."""

    def __init__(self, folder: Path, expected_lookups: int, reader: Reader) -> None:
        self._folder = folder
        self._reader = reader
        self._listed: dict[str, str] | None = None
        file_names = files.list_small_folder(folder, _NAMES_PER_LOOKUP * expected_lookups)
        if file_names is not None:
            self._listed = self._by_id(file_names)

    def among(self, task_ids: Iterable[str]) -> set[str]:
        """Which of these ids have a file in the folder."""
        if self._listed is not None:
            return self._listed.keys() & task_ids
        return {task_id for task_id in task_ids if task_id in self}

    def __contains__(self, task_id: object) -> bool:
        if self._listed is not None:  # Mapping's own test raises an exception for each miss, which is slow.
            return task_id in self._listed
        return super().__contains__(task_id)

    def __getitem__(self, task_id: str) -> str:
        if self._listed is not None:
            return self._listed[task_id]
        for name in names.spellings(task_id):
            if not os.access(f"{self._folder}/{name}", os.F_OK):
                continue
            if self._reader.may_be_task(State.DONE, name) and not self._reader.spellings.lookalike(self._folder, name):
                return name
        raise KeyError(task_id)

    def __iter__(self) -> Iterator[str]:
        return iter(self._list_all())

    def __len__(self) -> int:
        return len(self._list_all())

    def _list_all(self) -> dict[str, str]:
        if self._listed is None:
            self._listed = self._by_id(files.list_folder(self._folder))
        return self._listed

    def _by_id(self, file_names: list[str]) -> dict[str, str]:
        found = {}
        for name in sorted(file_names):
            task_id = names.task_id(name)
            if task_id and self._reader.may_be_task(State.DONE, name):
                found[task_id] = name
        return found
