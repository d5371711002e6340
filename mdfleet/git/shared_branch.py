"""A branch that holds a task's work, and to which people may add commits too. It only ever grows."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.errors import MdfleetError
from mdfleet.git.merge import merge_commits
from mdfleet.git.repository import Repository


@dataclass(frozen=True)
class Combined:
    """A piece of work that has both sides' changes, and the files in which it has conflict markers."""

    work: str
    conflicts: list[str]


def as_work(repo: Repository, head: str, tip: str) -> str:
    """Return all that the branch at `head` changes, as one piece of work on its latest commit of the target."""
    base = repo.git.maybe("merge-base", head, tip)
    if not base:
        cause = f"the task's branch, at {head[:10]}, has no history in common with the target"
        raise MdfleetError(cause, "Reset the branch to a commit that has.")
    return repo.scratch_commit(f"{head}^{{tree}}", [base], "The branch")


def combine(repo: Repository, ours: str, theirs: str, common: str) -> Combined:
    """Merge two pieces of work that both grew from the piece `common`, which is empty if they began apart.

    Either may have moved to a later base since, by a merge or by a rebase. The result is on the later of their bases.
    """
    our_base = repo.object_id(f"{ours}^")
    their_base = repo.object_id(f"{theirs}^")
    # These stand-ins have the history that the two sides would have if nobody had squashed or rebased anything.
    ancestors = []
    if common:
        ancestors.append(repo.scratch_commit(f"{common}^{{tree}}", [f"{common}^"], "What both sides had"))
    our_side = repo.scratch_commit(f"{ours}^{{tree}}", [*ancestors, our_base], "The task's work")
    their_side = repo.scratch_commit(f"{theirs}^{{tree}}", [*ancestors, their_base], "The branch")
    merge = merge_commits(repo, our_side, their_side)

    base = our_base
    if repo.is_ancestor(our_base, their_base):
        base = their_base
    return Combined(repo.scratch_commit(merge.tree, [base], "Work saved by mdfleet"), merge.conflicts)


def extend(repo: Repository, head: str, checked: str, tip: str, target: str) -> str:
    """Return a descendant of both `head` and `tip` that has exactly the files of `checked`. That may be `head` itself.

    `checked` is the task's one commit on the target's `tip`, and lends its message.
    """
    tree = repo.object_id(f"{checked}^{{tree}}")
    sign = repo.signs_commits()
    message = repo.git("log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%B", checked) + "\n"
    if not repo.is_ancestor(tip, head):
        merge = merge_commits(repo, head, tip)
        if merge.conflicts:
            return repo.commit(tree, head, message, sign, merged=tip)
        # The merge gets a commit of its own, because merging the branch by a rebase drops all that a merge commit adds.
        head = repo.commit(merge.tree, head, f"Merge {target}\n", sign, merged=tip)
    if repo.object_id(f"{head}^{{tree}}") == tree:
        return head
    return repo.commit(tree, head, message, sign)
