"""The text that a task's file and record had at each event. Git's index has only the last version of each."""

from __future__ import annotations

from collections.abc import Iterable

from mdfleet.config.layout import Layout
from mdfleet.store.audit.commit import Commit
from mdfleet.store.audit.repository import read_blob, task_at
from mdfleet.store.audit.staging import Staged
from mdfleet.store.journal import JournalEntry
from mdfleet.system import files


class Versions:
    def __init__(self, layout: Layout, journal: Iterable[JournalEntry], staged: Staged) -> None:
        self._layout = layout
        self._staged = staged
        self.texts: dict[str, bytes] = {}  # those from the journal, by digest
        for intent, _ in journal:
            found = (intent.found or "").encode("latin-1")
            appended = intent.content.encode("latin-1")
            for text in (found, found + appended, (intent.record or "").encode()):
                self.texts[files.digest(text)] = text

    def read(self, digest: str) -> bytes:
        if digest in self.texts:
            return self.texts[digest]
        return read_blob(self._layout.root, digest)

    def replace_lost(self, commits: Iterable[Commit]) -> None:
        """Put the task's latest text in place of a version that the journal lacks, as the first release's does."""
        in_git = [*self._staged.old.items(), *self._staged.new.items()]
        known = self.texts.keys() | {blob.digest for _, blob in in_git}
        latest = {task_at(path): blob for path, blob in in_git}
        for commit in commits:
            for path, blob in commit.files.items():
                if blob and blob.digest not in known:
                    commit.files[path] = latest.get(task_at(path) or "")
