"""Reading and writing a repository's objects, through git's batch commands."""

from __future__ import annotations

import re
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

from mdfleet.git.batch import BatchProcess, line
from mdfleet.git.command import GitError

_HEADER = re.compile(r"([0-9a-f]{40,}) \w+ (\d+)")
_FIXED = re.compile(r"[0-9a-f]{40,}(\^|\{\w+\})*")  # a name that always stands for the same object


@dataclass(frozen=True)
class Info:
    id: str
    size: int


class Objects:
    """A name is anything that `git rev-parse` takes."""

    def __init__(self, repository: Path) -> None:
        self._reader = BatchProcess(repository, "cat-file", "--batch-command")
        write = ("hash-object", "-w", "--no-filters", "--stdin-paths", "-t")
        self._writers = {kind: BatchProcess(repository, *write, kind) for kind in ("blob", "tree", "commit")}
        self._known_id, self._known_tree = lru_cache(256)(self._id), lru_cache(64)(self.read)

    def find(self, name: str) -> Info | None:
        return self._reader.ask(f"info {name}\n", _info) if name and "\n" not in name else None

    def id(self, name: str) -> str:
        return (self._known_id if _FIXED.fullmatch(name) else self._id)(name)

    def tree(self, name: str) -> tuple[str, bytes]:
        """The id and the contents of a tree, or of a commit's."""
        return (self._known_tree if _FIXED.fullmatch(name) else self.read)(f"{name}^{{tree}}")

    def _id(self, name: str) -> str:
        if found := self.find(name):
            return found.id
        raise _missing(name)

    def read(self, name: str) -> tuple[str, bytes]:
        """Its id and its contents."""
        if "\n" not in name and (found := self._reader.ask(f"contents {name}\n", _contents)):
            return found
        raise _missing(name)

    def write(self, kind: str, contents: bytes) -> str:
        with tempfile.NamedTemporaryFile(prefix="mdfleet-") as file:
            file.write(contents)
            file.flush()
            return self._writers[kind].ask(f"{file.name}\n", line)


def _info(output: IO[bytes]) -> Info | None:
    header = _HEADER.fullmatch(line(output))
    return Info(header[1], int(header[2])) if header else None


def _contents(output: IO[bytes]) -> tuple[str, bytes] | None:
    if not (info := _info(output)):
        return None
    if len(contents := output.read(info.size + 1)) <= info.size:
        raise EOFError
    return info.id, contents[:-1]


def _missing(name: str) -> GitError:
    return GitError(["cat-file", name], f"The repository has no {name}.")
