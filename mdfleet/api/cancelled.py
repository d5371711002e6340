"""Operations on cancelled tasks: listing them, reading their work, and filing one again."""

from __future__ import annotations

import re
from dataclasses import dataclass

from mdfleet import words
from mdfleet.api.arguments import require_limit, require_text
from mdfleet.api.errors import BadInput, MdfleetError, NoSuchTask
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, describe_again
from mdfleet.config.loader import load_config
from mdfleet.config.settings import real_path
from mdfleet.git.repository import Repository, ref_name
from mdfleet.model import edit, markdown, task
from mdfleet.model.document import Document
from mdfleet.store import cancelled
from mdfleet.store.cancelled import Deletion


@dataclass(frozen=True)
class CancelledWork:
    """A task that was cancelled or deleted, with its last `text`. `ref` keeps its work in `repo`, if it has any."""

    id: str
    title: str
    time: int
    by: str
    repo: str | None
    ref: str | None
    text: str


@dataclass(frozen=True)
class CancelledDiff(CancelledWork):
    """A cancelled task with the diff of its work, which is empty if it has none."""

    diff: str


def list_cancelled(session: Session, limit: int | None) -> list[CancelledWork]:
    require_limit(limit)
    return describe(session, find_all(session)[:limit])


def find_all(session: Session, only: str | None = None) -> list[Deletion]:
    session.require_user("cancelled")  # The text may name the user's checkout, or hold a holdout's result.
    session.require_queue()
    session.catch_up_history()
    return cancelled.find_all(session.board, only)


def with_diff(session: Session, task_id: str) -> CancelledDiff:
    [work] = describe(session, [_find(session, task_id)])
    diff = ""
    if work.repo and work.ref:
        diff = Repository(work.repo).diff(f"{work.ref}^", work.ref)
    return CancelledDiff(**vars(work), diff=diff)


def refile(session: Session, task_id: str) -> TaskInfo:
    """The task gets its old id, so that the tasks that depend on it go on."""
    with session.changing("refile") as board:
        deletion = _find(session, task_id)
        [work] = describe(session, [deletion])
        data = cancelled.last_data(session.layout, deletion)
        if work.repo and work.ref:
            data += edit.bytes_to_append(data, _earlier_work_section(Repository(work.repo), work.ref))
        board.file(work.id, data, session.by, f"{work.title}, again after it was cancelled")
    return describe_again(session, work.id)


def _earlier_work_section(repo: Repository, ref: str) -> str:
    commit = repo.object_id(ref)
    if not repo.changes(f"{commit}^", commit):
        return ""
    text = f"This task was cancelled once. To see the work that was done until then, run `git diff {commit}^ {commit}`."
    return markdown.section("Message", text)


def _find(session: Session, typed: str) -> Deletion:
    """Find a cancelled task by its id or, where the session allows that, by a unique prefix."""
    matches = find_all(session, only=require_text("id", typed))
    if not matches and typed and session.accepts_prefixes:
        matches = [deletion for deletion in find_all(session) if deletion.task.startswith(typed)]
    if not matches:
        raise NoSuchTask(f"no task {typed} has been cancelled", "`mdfleet cancelled` lists those that have.")
    if len(matches) > 1:
        ids = words.listing((deletion.task for deletion in matches), 8)
        raise MdfleetError(f"{typed} could be {ids}", "Type more of the id.")
    return matches[0]


def describe(session: Session, deletions: list[Deletion]) -> list[CancelledWork]:
    project = load_config(session.layout).project
    refs_by_repo: dict[str | None, dict[str, str]] = {None: {}}
    found = []
    for deletion in deletions:
        text, parsed = _read(session, deletion)
        repo = project
        if parsed.repo:
            repo = real_path(parsed.repo, project or "")
        if repo and repo not in refs_by_repo:
            refs_by_repo[repo] = _work_refs(repo)
        ref = refs_by_repo[repo].get(ref_name(deletion.task))
        found.append(CancelledWork(deletion.task, parsed.title, int(deletion.time), deletion.by, repo, ref, text))
    return found


def _read(session: Session, deletion: Deletion) -> tuple[str, task.Task]:
    """A task may have been cancelled because its file was invalid."""
    data = cancelled.last_data(session.layout, deletion)
    text = data.decode(errors="replace")
    try:
        text = Document.decode(data).text
        return text, task.parse(deletion.task, text)
    except BadInput:
        return text, task.Task(deletion.task, title=deletion.task)


def _work_refs(repo: str) -> dict[str, str]:
    """The latest ref with saved work for each task, by the task's part of the ref. The repository may be gone."""
    listing = Repository(repo).git.maybe("for-each-ref", "--sort=committerdate", "--format=%(refname)", "refs/mdfleet")
    refs = {}
    for ref in (listing or "").split("\n"):
        match = re.fullmatch(r"refs/mdfleet/([^/@][^/]*)/[0-9a-f]+", ref)
        if match:
            refs[match[1]] = ref
    return refs
