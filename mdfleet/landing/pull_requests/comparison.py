"""How a pull request's branch stands to its base, as git sees it. A forge's own answer may be late or missing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from mdfleet.git import merged, shared_branch
from mdfleet.git.repository import Repository


@dataclass(frozen=True)
class Comparison:
    base: str  # the target's latest commit that the branch has
    merged_as: str | None
    conflicts: Sequence[str]  # the files that only an agent can merge
    has_shared_conflicts: bool  # the forge sees a conflict in a `shared` file, which the merge queue can resolve


@lru_cache(maxsize=256)  # Most polls find both commits as they were.
def compare(repo: Repository, head: str, tip: str, shared: tuple[str, ...]) -> Comparison:
    work = shared_branch.as_work(repo, head, tip)
    in_git = repo.apply(work, tip).conflicts
    conflicts = in_git
    if in_git and shared:
        conflicts = repo.apply(work, tip, shared).conflicts
    return Comparison(repo.object_id(f"{work}^"), merged.find(repo, head, tip), conflicts, in_git != conflicts)
