"""How names are really spelled on a file system that ignores case, as macOS's does.

There, asking for `notes/Fix/record.json` gives the record of the task `fix`. Only a folder's listing tells them apart.
"""

from __future__ import annotations

import unicodedata
from functools import cached_property
from pathlib import Path

from mdfleet.model import names
from mdfleet.system import files


def ignores_case(checkout: Path | str) -> bool:
    """Whether a repository's or a queue's folder is on such a file system."""
    return Path(checkout, ".GIT").exists()


class Spellings:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[Path, tuple[files.Signature, dict[str, str]]] = {}

    @cached_property
    def ignores_case(self) -> bool:
        return ignores_case(self._root)

    def lookalike(self, folder: Path, name: str) -> str | None:
        """The file or folder that the file system takes `name` for, if its own name differs in case."""
        if not self.ignores_case:
            return None
        actual = self._listing(folder).get(names.fold(name))
        if actual is None or unicodedata.normalize("NFC", actual) == unicodedata.normalize("NFC", name):
            return None
        return actual

    def _listing(self, folder: Path) -> dict[str, str]:
        """The names in a folder, by their folded form."""
        signature = files.signature(folder)
        cached_signature, listing = self._listings.get(folder, (None, {}))
        if signature == cached_signature:
            return listing
        reliable = signature and files.is_reliable(signature)
        listing = {names.fold(name): name for name in files.list_folder(folder)}
        if signature and reliable:
            self._listings[folder] = signature, listing
        return listing
