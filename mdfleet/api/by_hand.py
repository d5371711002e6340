"""Operations with which a user does a task by hand: claim, done, release and attach."""

from __future__ import annotations

from collections.abc import Callable

from mdfleet.api.arguments import require_flag, require_text
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, describe, describe_again
from mdfleet.runs import by_hand
from mdfleet.store.audit import history
from mdfleet.store.run_folder import AgentRequest


def claim(session: Session, task_id: str | None) -> TaskInfo | None:
    with session.changing("claim") as board:
        wanted = session.find(task_id).id if task_id else None
        claimed = by_hand.claim(board, wanted, session.by)
    if claimed is None:
        return None
    task_file, warning = claimed
    if warning:
        session.warn(warning)
    return describe(session, task_file)


def claimed_here(session: Session) -> str:
    """Return the id of the claimed task whose worktree holds the current directory."""
    return by_hand.claimed_here(session.board).id


def hand_in(session: Session, task_id: str, summary: str, subject: str, amend: bool) -> TaskInfo:
    summary = require_text("summary", summary)
    subject = require_text("subject", subject)
    request = AgentRequest("done", summary, subject=subject, amend=require_flag("amend", amend))
    with session.changing("done --task") as board:
        task_file = session.find(task_id)
        by_hand.hand_in(board, task_file, request, session.by)
    return describe_again(session, task_file.id)


def release(session: Session, task_id: str) -> TaskInfo:
    with session.changing("release") as board:
        task_file = session.find(task_id)
        by_hand.release(board, task_file, session.by)
    return describe_again(session, task_file.id)


def require_attachable(session: Session, task_id: str) -> str:
    """Return the task's whole id, or raise if its conversation cannot be opened."""
    from mdfleet.runs import attach as attaching

    task_file = session.find(task_id)
    attaching.require_attachable(session.board, task_file)
    return task_file.id


def attach(session: Session, task_id: str, show: Callable[[str], None]) -> str:
    """Give the terminal to the task's agent until the user leaves. Returns what became of the task."""
    from mdfleet.runs import attach as attaching

    with session.changing("attach") as board:
        return attaching.attach(board, task_id, session.by, show, lambda: history.commit(board))
