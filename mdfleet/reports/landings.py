"""The one rule by which the report, `usage` and `daily` count landings.

A landing is a commit that a task has put on its target, or on a branch of its own. Each further commit of a follow-up
or a retry is another. A revert is none, and the landing that it takes back still counts.
"""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet.model.verbs import Verb
from mdfleet.store.audit.reader import AuditEntry


def in_trail(trail: Sequence[AuditEntry]) -> list[AuditEntry]:
    """The events that are landings, oldest first."""
    reverts = revert_ids(trail)
    finished = [entry for entry in trail if entry.event.verb == Verb.FINISHED and entry.event.commit]
    return [entry for entry in finished if entry.event.task not in reverts]


def revert_ids(trail: Sequence[AuditEntry]) -> set[str | None]:
    """The tasks that have landed a revert. The trail knows them even after their files are deleted."""
    return {entry.event.undone_by for entry in trail if entry.event.verb == Verb.UNDONE}
