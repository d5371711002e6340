"""Decides which measurements' files are kept, and for how long. `store/artifacts.py` says how they are stored.

A set is kept before its trial's row is saved. So a crash may leave a set that no row names, which is deleted on the
next start, but it never leaves a gain without its set.
"""

from __future__ import annotations

from pathlib import Path

from mdfleet.checks.runner import Job, JobResult, Outputs
from mdfleet.model.experiment import Experiment
from mdfleet.store.artifacts import ArtifactStore
from mdfleet.system.written_files import Manifest
from mdfleet.workflows.context import WorkflowContext
from mdfleet.workflows.experiment.state import ExperimentState


def store_of(context: WorkflowContext) -> ArtifactStore:
    return ArtifactStore(context.board.layout, context.parent.id)


class PendingArtifacts:
    """The files of one measurer's measurements, until a verdict keeps them or `close` deletes them."""

    def __init__(self, context: WorkflowContext, keys: Experiment) -> None:
        self._store = store_of(context)
        self._keys = keys
        self._folders: list[Path] = []
        self._by_commit: dict[str, tuple[Path, Manifest]] = {}

    def new_outputs(self) -> Outputs | None:
        """Return what a job needs in order to bring back its files, or None if the experiment keeps no files."""
        if not self._keys.artifacts:
            return None
        folder = self._store.new_incoming()
        self._folders.append(folder)
        return Outputs(self._keys.artifacts, self._keys.artifacts_limit, folder)

    def add(self, job: Job, result: JobResult) -> None:
        if job.outputs and result.manifest:
            self._by_commit[job.commit] = (job.outputs.destination, result.manifest)

    def keep(self, commit: str) -> None:
        """Keep the files of a commit that is about to become the best."""
        if commit in self._by_commit:
            self._store.keep(commit, *self._by_commit.pop(commit))
        else:
            self._store.delete(commit)  # An earlier experiment with this id may have left some.

    def close(self) -> None:
        for folder in self._folders:
            self._store.drop_incoming(folder)


class KeptArtifacts:
    """Keeps the stored sets in step with the saved state. Only one of these exists for an experiment at a time."""

    def __init__(self, context: WorkflowContext) -> None:
        self._store = store_of(context)
        self._store.drop_all_incoming()  # A crash may have left some.
        self._commits: list[str] = []

    def update(self, state: ExperimentState, limit: int) -> None:
        """Point `best` at the best commit's set, and delete the sets that no row names or that no longer fit."""
        commits = [row.commit for row in state.kept]
        if not commits:
            return
        self._store.mark_best(commits[-1])
        # Between two changes of the best, a set that no row names may be that of the gain which is about to be saved.
        if commits == self._commits:
            return
        for commit in set(self._store.commits()).difference(commits):
            self._store.delete(commit)

        used = 0
        for commit in dict.fromkeys(reversed(commits)):
            used += self._size_of(commit)
            if used > limit and commit != commits[-1]:
                self._store.delete_files(commit)
        self._commits = commits

    def _size_of(self, commit: str) -> int:
        if not self._store.has_files(commit):
            return 0
        manifest = self._store.manifest(commit) or Manifest()
        return sum(manifest.sizes.values())
