"""What the agent of a follow-up is told: what its task has landed, and what is new."""

from __future__ import annotations

from mdfleet import words
from mdfleet.git.pools import pool_of
from mdfleet.model import markdown
from mdfleet.model.record import LandedCommit, Record
from mdfleet.store import follow_ups
from mdfleet.store.board import Board
from mdfleet.store.task_file import TaskFile

_MOST_LANDINGS = 30
_MOST_FILES = 30
_NOTHING_LANDED = "This task was done, and landed no commit."
_HOW = """\
Do only what is new, and do not redo what has landed. Your changes become a further commit, so summarize only them, \
and name that commit with `mdfleet done --subject '...' -`. If what is new needs no change, as a question does not, \
change nothing and give your answer as the summary."""


def describe(board: Board, task_file: TaskFile, text: str) -> str:
    """`text` is the task's text as it is now. The result is empty unless the task is being followed up."""
    if not task_file.record.follow_up:
        return ""
    new = follow_ups.describe_request(board, task_file, text)
    return "\n\n".join(["# Follow-up", _landings(board, task_file.record), "# What is new", new, "# What to do", _HOW])


def _landings(board: Board, record: Record) -> str:
    """A spec lands nothing itself, so the commits of the tasks that it filed are listed too."""
    lines = [f"- {_landing(board, landed)}" for landed in record.landings]
    for child in record.relations.children:
        lines += [f"- {_landing(board, landed)} From its task {child}." for landed in board.record(child).landings]
    if not lines:
        return _NOTHING_LANDED
    return "This task was done, and landed:\n\n" + "\n".join(lines[-_MOST_LANDINGS:])


def _landing(board: Board, landed: LandedCommit) -> str:
    repo = pool_of(board.layout, landed.repo).repo
    text = f"{landed.commit[:10]} on {landed.branch or landed.target}"
    subject = repo.git.maybe("log", "-1", "--no-show-signature", "--format=%s", landed.commit, "--")
    if subject is not None:  # After a rebase, `git gc` deletes the commit that landed.
        changes = repo.changes(landed.base or f"{landed.commit}^", landed.commit)
        paths = words.listing([markdown.inline(change.path) for change in changes], _MOST_FILES)
        text += f", “{words.one_line(subject)}”, which changed {paths}"
    if landed.undone_by:
        return f"{text}. The user has reverted it since, so the worktree does not have it."
    return f"{text}."
