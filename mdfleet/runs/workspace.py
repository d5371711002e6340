"""Getting a claimed task's worktree ready, and saving what was done in it, for agents and people alike."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.executors.preparation import prepare_worktree
from mdfleet.executors.protocol import Executor
from mdfleet.executors.shell import Shell
from mdfleet.git import ignored
from mdfleet.git.command import GitError
from mdfleet.git.pools import pool_of
from mdfleet.git.private_git import PrivateGit
from mdfleet.git.provision import invalidate_stale_setup
from mdfleet.git.remote import RemoteUnavailable
from mdfleet.git.repository import Repository
from mdfleet.git.worktree import Worktree
from mdfleet.isolation.protocol import Isolation
from mdfleet.model import globs, markdown
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Published, Record
from mdfleet.model.verbs import Verb
from mdfleet.runs import kept_conversations, own_branch, prompt, published, trial_outputs, trial_run
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile
from mdfleet.system import folders
from mdfleet.system.process import ProcessResult

logger = logging.getLogger(__name__)

_MAX_TAKEN = 2000
_REPO_KEY = re.compile(r"(?im)^(---\s*\n(?:(?!---).*\n){0,200}?[ \t]*repo[ \t]*:).*")
_REBUILT = "The worktree was rebuilt from your work. Any build output and dependencies that you added are gone."
_UNSAVED = (
    "This cannot land: {what}. "
    "Undo work in a submodule, remove a nested repository's .git, or finish or abort a rebase."
)
_ONLY_SET_ASIDE = (
    "Only the worktree's files land, and none has changed. The work was left in the stash or on another branch, and is "
    "kept as {refs}. To bring it back, use `git restore --source=REF -- FILES`, or `git stash apply REF` for a stash "
    "entry. It need not be dropped. If it was only a trial, hand in again."
)
_RESOLVE_FIRST = (
    "The project's setup has not run, because of the conflict in {files}. Resolve that first. Do not merge a lock file "
    "by hand: take either side, and regenerate the lock file with the package manager. Then run {setup}."
)


@dataclass(frozen=True)
class Workspace:
    """All that is made ready for whoever works on a task."""

    worktree: Worktree
    folder: RunFolder
    isolation: Isolation
    executor: Executor  # This starts processes in the worktree's sandbox, if it has one.
    port: int
    news: str  # what has happened to the worktree since the last run
    failed_setup: ProcessResult | None

    def starting_folder(self, subfolder: str) -> Path:
        """The folder that the task's `dir` names. It is created if need be."""
        folder = Path(os.path.realpath(self.worktree.path / subfolder))
        if not folder.is_relative_to(self.worktree.path) or folder.is_file():
            raise MdfleetError(f"dir: {subfolder} is not a folder in the repository", "Correct it.")
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def prepare_workspace(
    board: Board,
    task_file: TaskFile,
    resolved: ResolvedSettings,
    executor: Executor,
    port: int,
    should_stop: Callable[[], bool],
) -> Workspace:
    prepare = partial(_prepare, board, task_file, resolved, executor, port, should_stop)
    try:
        return prepare()
    except GitError as error:
        if is_transient(error):
            raise
        # A `git gc` may have pruned an object that was just written. Opening the worktree again repairs that.
        logger.debug("the worktree of %s is prepared again", task_file.id, exc_info=True)
        return prepare()


def _prepare(
    board: Board,
    task_file: TaskFile,
    resolved: ResolvedSettings,
    executor: Executor,
    port: int,
    should_stop: Callable[[], bool],
) -> Workspace:
    layout, record = board.layout, task_file.record
    worktree = pool_of(layout, record.claim.repo).lease(record.claim.ref)
    news = _fill_worktree(board, task_file, resolved, worktree)
    with board.locked():
        current = board.record(task_file.id)
        claim = replace(current.claim, worktree=str(worktree.path), rebase=False)
        board.save_record(task_file.id, replace(current, claim=claim))

    folder = RunFolder.of(layout, task_file.id, record.claim.ref)
    folder.relay.unlink(missing_ok=True)  # A sandboxed run may have died with its supervisor.
    if record.follow_up and not folder.received_text:
        kept_conversations.restore(layout, folder, record.conversation)
    if resolved.settings.sandbox is True or worktree.slot.sandboxed:
        folders.remove_links(folder.scratch)  # The adapter writes there from outside the sandbox.
    if record.step and record.is_trial:
        trial_run.deliver(board, record.step, folder)
    folder.load_notes(layout.notes / task_file.id)
    folder.write("LANE.md", prompt.lane_file(board, task_file, resolved))

    settings = resolved.settings
    unresolved = _unresolved_inputs(worktree, settings) if record.work.commit else []
    if unresolved:  # `setup` could only fail on the conflict markers
        news.append(_RESOLVE_FIRST.format(files=words.listing(unresolved), setup=markdown.inline(settings.setup or "")))
        settings = replace(settings, setup=None)
    env = {"MDFLEET_PORT": str(port)}
    shell = Shell(layout, executor, [task_file.id], worktree.path, env, resolved.timeout, should_stop)
    prepared = prepare_worktree(worktree, settings, shell, strict=False)
    executor = prepared.shell.executor
    return Workspace(worktree, folder, prepared.isolation, executor, port, " ".join(news), prepared.failed_setup)


def _fill_worktree(board: Board, task_file: TaskFile, resolved: ResolvedSettings, worktree: Worktree) -> list[str]:
    """Give the worktree the task's work so far, rebased if the record asks for that. Returns news for the agent."""
    record = task_file.record
    if not record.step:
        worktree.repo.fetch(record.claim.target)
    tip = record.step.base if record.step else worktree.repo.tip(record.claim.target)
    news = []
    if record.work.commit and record.claim.worktree and not worktree.slot.base:
        news.append(_REBUILT)
    rescued = worktree.open(tip)
    if rescued:
        board.note(task_file.id, Verb.RESCUED, SUPERVISOR, f"git had forgotten its worktree; see {rescued}")
        news.append(f"The worktree was rebuilt from the work last saved. Its earlier files are in {rescued}.")
    if resolved.land == "branch" and not record.step:
        task_file = _with_earlier_round(worktree.repo, task_file, tip)
    if task_file.record.published.branch:
        news += _take_in_commits(board, task_file, worktree)
        tip = worktree.repo.tip(record.claim.target)
    if record.claim.rebase and worktree.slot.base != tip:
        conflicts = worktree.rebase(tip, task_file.task.title, resolved.settings.shared)
        if worktree.slot.base == tip:
            news.append(f"Your work so far now sits on the latest {record.claim.target}.")
        if conflicts:
            news.append(f"Resolve the conflicts in {words.listing(conflicts, 30)}, and leave no markers.")
    return news


def _with_earlier_round(repo: Repository, task_file: TaskFile, tip: str) -> TaskFile:
    """A task that has left work on its own branch goes on from there, unless the target has that work by now."""
    record = task_file.record
    branch = own_branch.name_for(repo, task_file.id, record, tip)
    if record.published.branch or not own_branch.has_more(repo, record, own_branch.head_of(repo, branch), tip):
        return task_file
    return replace(task_file, record=replace(record, published=Published(branch)))


def _take_in_commits(board: Board, task_file: TaskFile, worktree: Worktree) -> list[str]:
    """Give the worktree what people have added to the task's own branch. Returns news for the agent."""
    record = task_file.record
    try:
        head = published.current_head(worktree.repo, record)
    except RemoteUnavailable:
        logger.debug("new commits on %s are taken in before it is pushed to", record.published.branch, exc_info=True)
        return []
    if head is None or head == record.published.head:
        return []
    updated, conflicts = published.take_in(board.layout, record, head)
    with board.locked():
        current = board.record(task_file.id)
        if current.claim.ref == record.claim.ref:  # It has not been cancelled.
            board.save_record(task_file.id, replace(current, work=updated.work, published=updated.published))
    if updated == record:
        return []
    return [published.describe(record, conflicts)]


def _unresolved_inputs(worktree: Worktree, settings: Settings) -> list[str]:
    """The files with conflict markers that `setup` may read."""
    if not settings.setup:
        return []
    snapshot = worktree.snapshot(None)
    marked = worktree.repo.conflict_markers(snapshot.base, snapshot.tree)
    return [path for path in marked if not settings.setup_inputs or globs.matches(settings.setup_inputs, path)]


def hide_repo_path(text: str) -> str:
    """Hide the path in a task's `repo` key, or the agent would go and edit the user's checkout.

    The text may be a whole prompt, with the task somewhere inside it.
    """
    return _REPO_KEY.sub(r"\1 .", text, count=1)


@dataclass(frozen=True)
class SavedWork:
    """What was in a task's worktree. `commit` is empty if the task has no worktree."""

    commit: str = ""
    taken: tuple[str, ...] = ()  # the files that a task with no declared paths has changed
    ignored: tuple[str, ...] = ()
    stranded: str = ""  # why some of the work cannot land
    set_aside: tuple[str, ...] = ()

    def added_to(self, record: Record) -> Record:
        if not self.commit:
            return record
        return replace(
            record,
            work=replace(record.work, commit=self.commit, ignored=self.ignored, set_aside=self.set_aside),
            claim=replace(record.claim, taken=self.taken),
        )


def save(layout: Layout, task_id: str, record: Record, settings: Settings) -> SavedWork:
    """Commit the worktree to the task's ref, and copy the run's notes into the queue."""
    worktree = pool_of(layout, record.claim.repo).find(record.claim.ref)
    saved = SavedWork()
    if worktree and worktree.slot.base:
        saved = _save_worktree(worktree, record, settings)
    folder = RunFolder.of(layout, task_id, record.claim.ref)
    if layout.present and record.step and record.is_trial:
        trial_run.collect(layout, record.step, folder)
        folder.save_notes(layout, leave_out=trial_run.SHARED_FILES)
    elif layout.present:
        folder.save_notes(layout)
    return saved


def _save_worktree(worktree: Worktree, record: Record, settings: Settings) -> SavedWork:
    private_git = PrivateGit(worktree)
    private_git.leave()  # a run that died with its supervisor has not done this
    target = record.claim.target
    # If the agent checked out the target, its worktree would pass for the user's own, with changes in the way.
    worktree.detach(only_from=f"refs/heads/{target}")
    tip = None
    if not record.step:
        # Commits that were pulled from a remote target would count as the task's work if they were not known here.
        if worktree.head != worktree.slot.base or worktree.is_merging:
            worktree.repo.fetch(target)
        tip = worktree.repo.find_tip(target)
    elif record.step.outputs:
        worktree.with_repairs(partial(trial_outputs.remove, worktree, record.step.outputs, record.claim.owns))
    commit, snapshot = worktree.save(tip)
    invalidate_stale_setup(worktree, settings)

    taken = []
    if not record.claim.owns:
        taken = [path for path in snapshot.paths if not globs.matches(settings.shared, path)]
    unsaved = list(snapshot.stranded)
    if worktree.interrupted_rebase:
        unsaved.append("an unfinished rebase")
    stranded = _UNSAVED.format(what=words.listing(unsaved)) if unsaved else ""
    set_aside = private_git.set_aside()
    # It would pass for a task that had nothing to change. An agent that has been asked once may mean just that.
    was_asked = record.attempts.failures > 0 and set(set_aside).issubset(record.work.set_aside)
    if set_aside and not (stranded or snapshot.paths or record.step or was_asked):
        stranded = _ONLY_SET_ASIDE.format(refs=words.listing(set_aside))
    written = ignored.written_by_agent(worktree, snapshot)
    return SavedWork(commit, tuple(taken[:_MAX_TAKEN]), tuple(written), stranded, tuple(set_aside))
