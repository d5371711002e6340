"""Finding the commit of work that landed just before a crash, so that it does not land twice."""

from __future__ import annotations

from mdfleet.config.layout import Layout
from mdfleet.git.merge import Merge
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import CLAIM_TRAILER, Repository
from mdfleet.landing import commit_message
from mdfleet.model.record import Record
from mdfleet.model.states import Phase
from mdfleet.store import landing_marks


def fetch_interrupted_targets(layout: Layout) -> None:
    """After a crash during a push, only the remote knows whether the work landed. Hold no lock while calling this."""
    marks = [landing_marks.read(layout, task_id) for task_id in landing_marks.task_ids(layout)]
    for repo, target in {(mark.repo, mark.target) for mark in marks if mark}:
        pool_of(layout, repo).repo.fetch(target)


def landed_commit(layout: Layout, task_id: str, record: Record) -> str | None:
    """The commit of a task that is still in the merge queue, although its work is on the target."""
    if record.phase is not Phase.LANDING:
        return None
    repo = pool_of(layout, record.claim.repo).repo
    tip = repo.find_tip(record.claim.target)
    if not tip:
        return None
    return AlreadyLanded(repo, tip).commit_of(task_id, record)


class AlreadyLanded:
    """Searches the history below one tip of the target."""

    def __init__(self, repo: Repository, tip: str) -> None:
        self._repo = repo
        self._tip = tip
        self._trailers: dict[str, dict[str, str]] = {}  # for each base, the trailers since then with their commits

    def commit_of(self, task_id: str, record: Record) -> str | None:
        work = record.work.commit
        claim = commit_message.claim_trailer(record)
        base = self._repo.resolve(f"{work}^")
        if not base:  # Once work has landed, nothing leads to its saved commit, and `git gc` may delete that.
            return self._repo.trailers(self._tip, claim).get(claim)

        trailers = self._trailers_since(base)
        commit = trailers.get(claim)
        if commit:
            return commit

        # mdfleet 0.1.0 wrote only the task's id. Such a commit counts only if it holds this very work.
        commit = trailers.get(commit_message.task_trailer(task_id))
        with_claims = {other for line, other in trailers.items() if line.startswith(CLAIM_TRAILER)}
        if commit and commit not in with_claims and self._is_made_from(commit, work):
            return commit
        return None

    def _is_made_from(self, commit: str, work: str) -> bool:
        parent = self._repo.resolve(f"{commit}^")
        tree = self._repo.resolve(f"{commit}^{{tree}}")
        if not parent or not tree:
            return False
        return self._repo.apply(work, parent) == Merge(tree, [])

    def _trailers_since(self, base: str) -> dict[str, str]:
        if base == self._tip:
            return {}
        if base not in self._trailers:
            self._trailers[base] = self._repo.trailers(f"{base}..{self._tip}", "Mdfleet-")
        return self._trailers[base]
