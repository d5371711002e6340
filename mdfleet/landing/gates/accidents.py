"""Rejects what hardly anyone means to commit, such as a private key or `node_modules/`.

The work goes back to its agent, at no cost. If the agent hands it in again like that, a person is asked.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from mdfleet import words
from mdfleet.config.settings import Settings
from mdfleet.git.repository import Repository
from mdfleet.git.trees import Change
from mdfleet.landing.gates.protocol import Gate, ProposedCommit, Reject
from mdfleet.model import markdown
from mdfleet.model.record import Question, Record
from mdfleet.model.states import Block
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.toolchains import conventions

QUESTION = "Land it all the same?"
# The line ends may be escaped, as in a cloud service's JSON key file.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]|[\w-]+: [^\n]*\n)*+[A-Za-z0-9+/]{20,}"
    rb"|PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1[A-Z0-9]{58}"
)
_KEY_FILE = re.compile(r"id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|.+\.(?:p12|pfx)")
_ENV_FILE = re.compile(r"\.env(?:\..+)?|.+\.env")
_ENV_EXAMPLE = re.compile(r"example|sample|template|\bdist\b|defaults|schema|\.(?:[jt]s|py|md)$")
_DEPENDENCY_FOLDERS = {*conventions.DEPENDENCY_FOLDERS, "site-packages", "venv", ".venv"}
_DEPENDENCY_MARKERS = {"pyvenv.cfg", ".rustc_info.json"}  # at the top of such a folder, whatever its name
_LINK = "120000"
_FEW_DELETIONS = 10
# Without a limit in the settings, work beyond these lands, and its evidence says so.
_NOTABLE_SIZE = 10 * 1024**2
_NOTABLE_COUNT = 500


@dataclass(frozen=True)
class Accident:
    name: str  # a path, or a few words; it stays the same from one hand-in to the next
    what: str

    def __str__(self) -> str:
        return f"{self.name} ({self.what})"


class AccidentGate(Gate):
    def inspect(self, proposed: ProposedCommit) -> Reject | None:
        record = proposed.record
        if proposed.task_file.is_plain_revert:
            return None  # a plain revert only brings back what the project had
        inspection = Inspection(proposed.repo, proposed.parent, proposed.own_changes)
        found = inspection.accidents(proposed.resolved.settings, record.claim.worktree)
        accidents = [accident for accident in found if accident.name not in record.approvals.waived]
        if not accidents:
            return None
        return Reject(_send_back_or_ask(accidents, record))

    def remarks(self, proposed: ProposedCommit) -> list[str]:
        inspection = Inspection(proposed.repo, proposed.parent, proposed.changes)
        return list(inspection.remarks(proposed.resolved.settings))


def _send_back_or_ask(accidents: Sequence[Accident], record: Record) -> Transition:
    what = f"The work holds what should not land: {words.listing(map(str, accidents))}."
    items = "\n".join(f"- {markdown.inline(accident.name)}: {accident.what}" for accident in accidents[:30])
    was_sent_back = not set(record.work.doubted) <= set(record.approvals.waived)
    record = replace(
        record,
        work=replace(record.work, doubted=tuple(accident.name for accident in accidents)),
        attempts=replace(record.attempts, reminded=False),
    )
    if was_sent_back:
        question = Question(Block.LANDING, f"{what} {QUESTION}", options=("yes",))
        return Transition.block(record, question, markdown.quote(record.work.summary), items)
    how = "Undo that, or have git ignore it. If it is meant, hand in again and say why: a person then decides."
    return policy.send_back(record, what, "The work has not landed, since this looks like an accident:", items, how)


class Inspection:
    """Looks for accidents among the changes that one piece of work makes to the commit `parent`."""

    def __init__(self, repo: Repository, parent: str, changes: Sequence[Change]) -> None:
        self._repo = repo
        self._parent = parent
        self._deleted = [change for change in changes if change.deleted]
        self._written = [change for change in changes if change.is_blob]
        self._moved = {change.blob for change in self._written} & {change.old_blob for change in self._deleted}
        self._new = [change for change in self._written if not change.old_blob and change.blob not in self._moved]

    def accidents(self, settings: Settings, worktree: str | None) -> list[Accident]:
        folders = self._dependency_folders()
        found = [Accident(folder, "a dependency folder") for folder in folders]
        for change in self._written:
            if change.blob in self._moved or change.path.startswith(folders):
                continue
            what = self._what_is_wrong(change, settings, Path(worktree or self._repo.root))
            if what:
                found.append(Accident(change.path, what))
        count = len([change for change in self._new if not change.path.startswith(folders)])
        if settings.max_new_files is not None and count > settings.max_new_files:
            found.append(Accident("many new files", f"{count}, and max_new_files is {settings.max_new_files}"))
        return found + list(self._mass_deletion())

    def remarks(self, settings: Settings) -> Iterator[str]:
        """Lines for the evidence about large or many files, where the settings have no limit for them."""
        if settings.max_file_size is None:
            large = [change.path for change in self._written if self._grew_past(change, _NOTABLE_SIZE)]
            if large:
                names = words.listing(map(markdown.inline, large))
                yield f"- Large files: {names}; `max_file_size` would have held them back"
        if settings.max_new_files is None and len(self._new) > _NOTABLE_COUNT:
            yield f"- New files: {len(self._new)}; `max_new_files` would have held them back"

    def _dependency_folders(self) -> tuple[str, ...]:
        """The outermost new dependency folders. One that the project tracks already is no accident."""
        folders = set()
        for change in self._new:
            *parents, name = change.path.split("/")
            depths = [depth for depth, part in enumerate(parents, 1) if part in _DEPENDENCY_FOLDERS]
            if name in _DEPENDENCY_MARKERS and parents:
                depths.append(len(parents))
            if depths:
                folders.add("/".join(parents[: depths[0]]) + "/")
        outermost = (folder for folder in folders if not folder.startswith(tuple(folders - {folder})))
        return tuple(sorted(folder for folder in outermost if not self._repo.resolve(f"{self._parent}:{folder}")))

    def _what_is_wrong(self, change: Change, settings: Settings, worktree: Path) -> str | None:
        name = PurePosixPath(change.path).name
        if change.mode == _LINK:
            return self._stray_link(change, worktree)
        if not change.old_blob and _ENV_FILE.fullmatch(name) and not _ENV_EXAMPLE.search(name):
            return "an environment file, which may hold secrets"
        named_like_a_key = not change.old_blob and _KEY_FILE.fullmatch(name)
        if named_like_a_key or self._adds_private_key(change):
            return "a private key"
        if settings.max_file_size is not None and self._grew_past(change, settings.max_file_size):
            size = words.file_size(self._repo.size(change.blob))
            return f"{size}, and max_file_size is {words.file_size(settings.max_file_size)}"
        return None

    def _stray_link(self, change: Change, worktree: Path) -> str | None:
        """Describe a link that works only on this machine, and would lead a check to files outside the commit."""
        target = os.fsdecode(self._repo.contents(change.blob))
        within = os.path.normpath(os.path.join(os.path.dirname(change.path), target))
        if not os.path.isabs(within) and within.split("/")[0] != "..":
            return None
        place = Path(os.path.realpath(worktree / within))
        if place.is_relative_to(self._repo.root):
            return "a link into the main checkout"
        if os.path.isabs(within) and Path(within).is_relative_to(worktree):
            return "a link by the worktree's absolute path"
        return None

    def _adds_private_key(self, change: Change) -> bool:
        keys = set(_PRIVATE_KEY.findall(self._repo.contents(change.blob)))
        if keys and change.old_blob:
            keys -= set(_PRIVATE_KEY.findall(self._repo.contents(change.old_blob)))
        return bool(keys)

    def _grew_past(self, change: Change, limit: int) -> bool:
        """A file that was over the limit before has been accepted already."""
        if change.blob in self._moved or self._repo.size(change.blob) <= limit:
            return False
        return not change.old_blob or self._repo.size(change.old_blob) <= limit

    def _mass_deletion(self) -> Iterator[Accident]:
        gone = len([change for change in self._deleted if change.old_blob not in self._moved])
        if gone < 2:
            return
        tracked = len(self._repo.git.fields("ls-tree", "-r", "-z", "--name-only", self._parent))
        nearly_all = gone >= max(tracked - 1, 0.75 * tracked)  # `rm -r *` spares .gitignore
        if nearly_all or (gone >= _FEW_DELETIONS and gone > tracked / 2):
            yield Accident("a deleted tree", f"{gone} of the project's {tracked} files")
