"""The names in `done/`, which grows without end and so is listed only for those who want all of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from mdfleet.model import names
from mdfleet.model.states import State
from mdfleet.system import files


class DoneFolder(Mapping[str, str]):
    """File names by id. A folder that is short beside the number of `questions` to come is listed at once."""

    def __init__(self, folder: Path, questions: int, may_be_task: Callable[[State, str], bool]) -> None:
        self._folder = folder
        self._may_be_task = may_be_task
        few = files.few_names_in(folder, 4 * questions)
        self._listed = None if few is None else self._by_id(few)

    def among(self, ids: Iterable[str]) -> set[str]:
        return set(filter(self.get, ids)) if self._listed is None else self._listed.keys() & ids

    def __getitem__(self, task_id: str) -> str:
        if self._listed is not None:
            return self._listed[task_id]
        for name in names.spellings(task_id):
            if os.access(f"{self._folder}/{name}", os.F_OK) and self._may_be_task(State.DONE, name):
                return name
        raise KeyError(task_id)

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def _all(self) -> dict[str, str]:
        if self._listed is None:
            self._listed = self._by_id(files.names_in(self._folder))
        return self._listed

    def _by_id(self, listed: list[str]) -> dict[str, str]:
        found = {}
        for name in sorted(listed):
            task_id = names.task_id(name)
            if task_id and self._may_be_task(State.DONE, name):
                found[task_id] = name
        return found
