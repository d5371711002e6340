"""Operations on cancelled tasks: listing them, reading their work, and filing one again."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from mdfleet import words
from mdfleet.api.arguments import require_limit, require_text
from mdfleet.api.errors import BadInput, MdfleetError, NoSuchTask
from mdfleet.api.session import Session
from mdfleet.api.tasks import TaskInfo, describe_again
from mdfleet.config.loader import load_config
from mdfleet.config.settings import real_path
from mdfleet.git.diff import Diff
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository, ref_name
from mdfleet.model import edit, markdown, task
from mdfleet.model.document import Document
from mdfleet.store import cancelled
from mdfleet.store.cancelled import Deletion
from mdfleet.system import files
from mdfleet.workflows.experiment.ending.archive import STATE_FILE
from mdfleet.workflows.experiment.state import ExperimentState


@dataclass(frozen=True)
class CancelledWork:
    """A task that was cancelled or deleted, with its last `text`.

    If it has any work, that is the difference between `base` and `ref` in `repo`. An experiment's work is its gains.
    """

    id: str
    title: str
    time: int
    by: str
    repo: str | None
    ref: str | None
    base: str | None
    text: str


@dataclass(frozen=True)
class CancelledDiff(CancelledWork):
    """A cancelled task with the diff of its work, which is empty if it has none."""

    diff: str


class _Saved(NamedTuple):
    ref: str | None = None
    base: str | None = None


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
    diff = diff_of(session, work)
    return CancelledDiff(**vars(work), diff=diff.patch() if diff else "")


def diff_of(session: Session, work: CancelledWork) -> Diff | None:
    if not work.repo or not work.ref or not work.base:
        return None
    repo = pool_of(session.layout, work.repo).repo
    return Diff(repo, work.base, repo.object_id(work.ref))


def refile(session: Session, task_id: str) -> TaskInfo:
    """The task gets its old id, so that the tasks that depend on it go on."""
    with session.changing("refile") as board:
        deletion = _find(session, task_id)
        [work] = describe(session, [deletion])
        data = cancelled.last_data(session.layout, deletion)
        diff = diff_of(session, work)
        if diff and diff.files():
            text = f"This task was cancelled once. To see its work until then, run `git diff {diff.old} {diff.new}`."
            data += edit.bytes_to_append(data, markdown.section("Message", text))
        board.file(work.id, data, session.by, f"{work.title}, again after it was cancelled")
    return describe_again(session, work.id)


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
    refs_by_repo: dict[str | None, dict[str, _Saved]] = {None: {}}
    found = []
    for deletion in deletions:
        text, parsed = _read(session, deletion)
        repo = project
        if parsed.repo:
            repo = real_path(parsed.repo, project or "")
        if repo and repo not in refs_by_repo:
            refs_by_repo[repo] = _work_refs(repo)
        saved = refs_by_repo[repo].get(ref_name(deletion.task), _Saved())
        if repo and parsed.experiment and not saved.ref:
            saved = _gains(session, repo, deletion.task)
        found.append(CancelledWork(deletion.task, parsed.title, int(deletion.time), deletion.by, repo, *saved, text))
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


def _work_refs(repo: str) -> dict[str, _Saved]:
    """The latest saved work of each task, by the task's part of the ref. The repository may be gone."""
    options = ("--sort=committerdate", "--format=%(refname) %(parent)")
    listing = Repository(repo).git.maybe("for-each-ref", *options, "refs/mdfleet") or ""
    found = re.findall(r"^(refs/mdfleet/([^/@][^/]*)/[0-9a-f]+) (\w+)", listing, re.M)
    return {name: _Saved(ref, base) for ref, name, base in found}


def _gains(session: Session, repo: str, task_id: str) -> _Saved:
    """Until an experiment hands its gains in, they are on the ref of its best trial."""
    stored = files.read_json(session.layout.notes / task_id / STATE_FILE)
    if not stored.get("rows"):
        return _Saved()
    state = ExperimentState.load(stored)
    options = ("--count=1", "--format=%(refname)", f"--points-at={state.best.commit}")
    ref = Repository(repo).git.maybe("for-each-ref", *options, f"refs/mdfleet/{ref_name(task_id)}")
    if not ref or not state.gains:
        return _Saved()
    return _Saved(ref, state.landing_base)
