"""What stops work before it is checked: files that are not the task's, conflict markers, and likely accidents."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.pools import pool_of
from mdfleet.landing.gates import accidents
from mdfleet.model import markdown, ownership
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.runs.edit_guard import protected_patterns
from mdfleet.store.board import Board
from mdfleet.store.reader import TaskFile


def objection(
    board: Board, task_file: TaskFile, resolved: ResolvedSettings, parent: str, tree: str
) -> Transition | None:
    """Where the task goes instead, if the step from `parent` to `tree` may not land."""
    record = task_file.record
    repo = pool_of(board.layout, record.claim.repo).repo
    changes = repo.changes(parent, tree)
    # First, since a stray dependency folder is also outside any lane, and that would say less.
    is_plain_revert = task_file.task.reverts and not record.runs
    if not is_plain_revert:
        found = accidents.Inspection(repo, parent, changes).accidents(resolved.settings, record.claim.worktree)
        transition = accidents.transition(found, record)
        if transition:
            return transition
    transition = _trespass(board, task_file, resolved, [change.path for change in changes])
    if transition:
        return transition
    marked = repo.conflict_markers(parent, tree)
    if marked:
        return policy.fail_attempt(record, resolved, f"Conflict markers are left in {words.listing(marked, 20)}.", "")
    return None


def _trespass(board: Board, task_file: TaskFile, resolved: ResolvedSettings, paths: Sequence[str]) -> Transition | None:
    record = task_file.record
    protected = protected_patterns(board, record.claim.repo, resolved.settings)
    wrong = ownership.violations(paths, record.claim.owns, resolved.settings.shared, protected)
    if not wrong:
        return None
    config = load_config(board.layout)
    lines = [f"- {markdown.inline(path)}: {config.owner_of(path, protected)}" for path in wrong[:30]]
    what = f"The work changes files that this task may not change: {words.listing(wrong)}."
    how = "Undo those changes. LANE.md says what you own, and how to ask an owner for a change."
    return policy.fail_attempt(record, resolved, what, "\n".join([*lines, "", how]))
