"""What stops work before it is checked: files that are not the task's, conflict markers, and likely accidents."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.board.board import Board
from mdfleet.board.guard import protected_patterns
from mdfleet.board.reader import Entry
from mdfleet.supervisor import accidents, outcome
from mdfleet.supervisor.outcome import Verdict
from mdfleet.tasks import markdown, ownership
from mdfleet.tasks.terms import Terms


def objection(board: Board, entry: Entry, terms: Terms, parent: str, tree: str) -> Verdict | None:
    """Where the task goes instead, if the step from `parent` to `tree` may not land."""
    record = entry.record
    repo = board.pool(record.repo).repo
    changes = repo.changes(parent, tree)
    # First, since a stray dependency folder is also outside any lane, and that would say less.
    is_plain_revert = entry.task.reverts and not record.runs
    if not is_plain_revert:
        found = accidents.Inspection(repo, parent, changes).accidents(terms.settings, record.worktree)
        verdict = accidents.verdict(found, record)
        if verdict:
            return verdict
    verdict = _trespass(board, entry, terms, [change.path for change in changes])
    if verdict:
        return verdict
    marked = repo.conflict_markers(parent, tree)
    if marked:
        return outcome.setback(record, terms, f"Conflict markers are left in {words.listing(marked, 20)}.", "")
    return None


def _trespass(board: Board, entry: Entry, terms: Terms, paths: Sequence[str]) -> Verdict | None:
    record = entry.record
    protected = protected_patterns(board, record.repo, terms.settings)
    wrong = ownership.trespasses(paths, record.owns, terms.settings.shared, protected)
    if not wrong:
        return None
    config = board.config()
    lines = [f"- {markdown.inline(path)}: {config.owner_of(path, protected)}" for path in wrong[:30]]
    what = f"The work changes files that this task may not change: {words.listing(wrong)}."
    how = "Undo those changes. LANE.md says what you own, and how to ask an owner for a change."
    return outcome.setback(record, terms, what, "\n".join([*lines, "", how]))
