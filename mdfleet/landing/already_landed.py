"""Finding the commit of work that landed just before a crash."""

from __future__ import annotations

from mdfleet.git.repository import CLAIM_TRAILER, Merge, Repository
from mdfleet.landing import commit_message
from mdfleet.store.reader import TaskFile


class AlreadyLanded:
    """For one tip of the target."""

    def __init__(self, repo: Repository, tip: str) -> None:
        self._repo, self._tip = repo, tip
        self._since: dict[str, dict[str, str]] = {}  # the trailers since each base, with their commits

    def commit_of(self, task_file: TaskFile) -> str | None:
        repo, work = self._repo, task_file.record.work.commit
        trailers = self._trailers_since(repo.resolve(f"{work}^") or self._tip)
        commit = trailers.get(commit_message.claim_trailer(task_file.record))
        if commit:
            return commit
        # mdfleet 0.1.0 wrote no claim. A commit of that kind counts only if it is this very work.
        commit = trailers.get(commit_message.task_trailer(task_file.id))
        claimed = {claimer for line, claimer in trailers.items() if line.startswith(CLAIM_TRAILER)}
        parent = repo.resolve(f"{commit}^") if commit and commit not in claimed else None
        if parent and repo.apply(work, parent) == Merge(repo.resolve(f"{commit}^{{tree}}") or "", []):
            return commit
        return None

    def _trailers_since(self, base: str) -> dict[str, str]:
        if base not in self._since:
            self._since[base] = {} if base == self._tip else self._repo.trailers(f"{base}..{self._tip}", "Mdfleet-")
        return self._since[base]
