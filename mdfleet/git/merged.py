"""Finding where a branch went into the target, whether it was merged, squashed, rebased or fast-forwarded."""

from __future__ import annotations

from mdfleet.git import shared_branch
from mdfleet.git.merge import Merge
from mdfleet.git.repository import CLAIM_TRAILER, Repository

_MOST_COMMITS_TRIED = 50


def has_work(repo: Repository, commit: str, work: str) -> bool:
    """Whether applying a piece of work to the commit would change nothing."""
    return repo.apply(work, commit) == Merge(repo.object_id(f"{commit}^{{tree}}"), [])


def find(repo: Repository, head: str, tip: str) -> str | None:
    """Return the target's commit that completed the merge of the branch at `head`, if it has been merged."""
    if repo.is_ancestor(head, tip):
        return _first_descendant(repo, head, tip)

    work = shared_branch.as_work(repo, head, tip)
    since = f"{work}^..{tip}"
    paths = [change.path for change in repo.changes(f"{work}^", work)]
    if not paths:
        return None
    touching = repo.git("--literal-pathspecs", "rev-list", "--first-parent", "--reverse", since, "--", *paths[:100])
    for commit in touching.split()[-_MOST_COMMITS_TRIED:]:
        if has_work(repo, commit, work):
            return commit

    # Whoever squashed it may have altered it. The message then still has the trailer of the branch's last commit.
    on_target = repo.trailers(since, CLAIM_TRAILER)
    for trailer in repo.trailers(f"{head}^!", CLAIM_TRAILER):
        if trailer in on_target:
            return on_target[trailer]
    return None


def target_before(repo: Repository, commit: str, since: str, token: str) -> str:
    """Return the target as it was without the merge that ended in `commit`, which a rebase makes in many commits.

    The branch's own commits have the claim's `token` in a trailer, and are later than the commit `since`.
    """
    grep = f"--grep={CLAIM_TRAILER}: {token}-"
    own = repo.git("rev-list", "--topo-order", "--fixed-strings", grep, f"{since}..{commit}").split()
    if not own:
        return repo.object_id(f"{commit}^")
    first = own[-1]
    merged = {first, *repo.git("rev-list", "--ancestry-path", f"{first}..{commit}").split()}
    for other in repo.git("rev-list", "--topo-order", f"{first}^..{commit}").split():
        if other not in merged:
            return other
    return repo.object_id(f"{first}^")


def _first_descendant(repo: Repository, head: str, tip: str) -> str:
    """Return the oldest commit on the target's own line that has `head` in its history."""
    descendants = set(repo.git("rev-list", "--ancestry-path", f"{head}..{tip}").split())
    commit = tip
    while commit != head:
        parent = repo.object_id(f"{commit}^")
        if parent != head and parent not in descendants:
            break
        commit = parent
    return commit
