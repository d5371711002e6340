"""The files that an experiment's measurements wrote, as they are kept under `$MDFLEET_HOME`.

artifacts/ID/
  incoming/NAME/          A set that is being written, or that waits for its trial's verdict, or is being deleted.
  COMMIT/                 The set of a kept commit. It appears whole, by a rename.
    manifest.json         What it holds, and what was left out.
    files/                The files, by their paths in the repository. This is deleted when room is needed.
  best                    A link to the best commit's `files/`.
"""

from __future__ import annotations

import json
import os
import stat
from dataclasses import asdict
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.store.run_folder import RunFolder
from mdfleet.system import files, folders
from mdfleet.system.written_files import Manifest

_MANIFEST = "manifest.json"
_FILES = "files"
_GIVEN = ".mdfleet/artifacts"  # In a run folder, this file names the commit whose set the run was given.


class ArtifactStore:
    """The sets of one experiment. The user may delete any of them at any time."""

    def __init__(self, layout: Layout, task_id: str) -> None:
        self.folder = layout.state_dir / "artifacts" / task_id
        self.best = self.folder / "best"
        self._incoming = self.folder / "incoming"

    # Adding a set.

    def new_incoming(self) -> Path:
        """Return an unused path for a measurement's files. The folder is not created."""
        return self._incoming / os.urandom(6).hex() / _FILES

    def drop_incoming(self, incoming: Path) -> None:
        files.remove(incoming.parent)

    def drop_all_incoming(self) -> None:
        files.remove(self._incoming)

    def keep(self, commit: str, incoming: Path, manifest: Manifest) -> None:
        """Make the files in `incoming` the commit's set, in place of any that it had."""
        incoming.mkdir(parents=True, exist_ok=True)
        for name in manifest.sizes:
            path = incoming / name
            path.chmod(stat.S_IMODE(path.stat().st_mode) & 0o777 | stat.S_IRUSR | stat.S_IWUSR)
            files.flush(path)
        for name, target in manifest.links.items():
            (incoming / name).parent.mkdir(parents=True, exist_ok=True)
            (incoming / name).symlink_to(target)
        files.atomic_write(incoming.parent / _MANIFEST, json.dumps(asdict(manifest)))
        self.delete(commit)
        files.rename(incoming.parent, self.folder / commit)

    def mark_best(self, commit: str) -> None:
        """Point `best` at the commit's files. If it has none, there is no `best`."""
        if not self.has_files(commit):
            self.best.unlink(missing_ok=True)
        elif self.best_commit() != commit:
            link = self.folder / "best.new"
            link.unlink(missing_ok=True)
            link.symlink_to(f"{commit}/{_FILES}")
            files.rename(link, self.best)

    # Reading.

    def commits(self) -> list[str]:
        return [name for name in files.list_folder(self.folder) if not name.startswith(("best", "incoming"))]

    def best_commit(self) -> str:
        try:
            return os.path.dirname(os.readlink(self.best))
        except OSError:
            return ""

    def files_of(self, commit: str) -> Path:
        return self.folder / commit / _FILES

    def has_files(self, commit: str) -> bool:
        return bool(commit) and self.files_of(commit).is_dir()

    def manifest(self, commit: str) -> Manifest | None:
        return files.read_typed_json(self.folder / commit / _MANIFEST, Manifest)

    # Deleting.

    def delete(self, commit: str) -> None:
        self._delete(self.folder / commit)

    def delete_files(self, commit: str) -> None:
        """Free a set's space. Its manifest stays, so that the report can say what is gone."""
        self._delete(self.files_of(commit))

    def _delete(self, path: Path) -> None:
        """The folder is first moved away, so that nobody sees half of it."""
        if os.path.lexists(path):
            files.remove(folders.move_into(path, self._incoming))

    # Giving a trial its copy.

    def give(self, run: RunFolder, commit: str) -> Manifest | None:
        """Copy the set of the commit on which a trial works to its run folder. Return None if there is no set."""
        while True:
            if run.read(_GIVEN) == commit and run.artifacts.is_dir():
                return self.manifest(commit)
            if not self.has_files(commit):
                # A gain that was kept a moment ago may have taken the room.
                if commit == self.best_commit() or not self.best_commit():
                    return None
                commit = self.best_commit()
            else:
                self._copy(commit, run)

    def _copy(self, commit: str, run: RunFolder) -> None:
        """Copy a set whole, or not at all if it is deleted meanwhile."""
        source = self.files_of(commit)
        copy = run.private / "artifacts.new"
        files.remove(copy)
        try:
            folders.clone(source, copy)
            if source.is_dir():
                files.remove(run.artifacts)
                copy.rename(run.artifacts)
                run.write(_GIVEN, commit)
        except OSError:
            if source.is_dir():
                raise
        finally:
            files.remove(copy)
