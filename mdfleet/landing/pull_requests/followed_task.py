"""A task during one look at its pull request: its record, its branch and its forge.

The network is used without the board's lock. If the task changes meanwhile, saving or moving it raises Stale.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.forges.protocol import Forge, PullRequest
from mdfleet.forges.registry import forge_of
from mdfleet.git.pools import pool_of
from mdfleet.git.remote import RemoteBranch, remote_branch
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import PullRequestProgress, Record
from mdfleet.model.states import Move, Phase, State
from mdfleet.model.transition import Transition
from mdfleet.model.verbs import Verb
from mdfleet.runs import policy, published
from mdfleet.store import actions
from mdfleet.store.board import Board, Stale
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile


class FollowedTask:
    """`fetched` has the targets that other tasks have fetched a moment ago. This adds to it."""

    def __init__(self, board: Board, task_file: TaskFile, fetched: set[str]) -> None:
        self.board = board
        self.task_file = task_file
        self._fetched = fetched
        self.repo = pool_of(board.layout, task_file.record.claim.repo).repo
        self.settings = load_config(board.layout).settings.for_repo(task_file.record.claim.repo)

    @property
    def record(self) -> Record:
        return self.task_file.record

    @property
    def progress(self) -> PullRequestProgress:
        return self.record.pull_request

    @property
    def is_waiting(self) -> bool:
        task_file = self.task_file
        is_being_saved = task_file.writing or task_file.empty
        return task_file.state is State.DOING and self.record.phase is Phase.PULL_REQUEST and not is_being_saved

    @cached_property
    def base(self) -> RemoteBranch:
        target = self.record.claim.target
        base = remote_branch(self.repo, target)
        if base is None:
            raise MdfleetError(f"{target} is no longer the branch of a remote", "Add the remote again.")
        return base

    @cached_property
    def branch(self) -> RemoteBranch:
        return RemoteBranch(self.repo, self.base.remote, self.record.published.branch)

    @cached_property
    def forge(self) -> Forge:
        return forge_of(self.base, self.settings)

    def head(self, pull: PullRequest) -> str:
        """The forge may take a while to notice a push, so git decides if the two differ."""
        if pull.head == self.branch.last_known():
            return pull.head
        head = published.current_head(self.repo, self.record)
        return head or self.record.published.head or self.progress.commit

    def tip(self, must_fetch: bool = False) -> str:
        if must_fetch or self.base.name not in self._fetched:
            self.base.fetch()
            self._fetched.add(self.base.name)
        return self.repo.tip(self.base.name)

    def adopt(self, pull: PullRequest) -> None:
        progress = replace(self.progress, stage="open", number=pull.number, url=pull.url)
        with self.board.locked():
            self.save_progress(progress)
            self.board.note(self.task_file.id, Verb.OPENED_PULL_REQUEST, SUPERVISOR, pull.url)

    def check_again(self, head: str, why: str) -> None:
        """Send the work through the merge queue again, with all that the branch has. Only a conflict needs a run."""
        if head == self.record.published.head:
            self.apply(policy.check_again(self.record, why))
            return
        lock = RunFolder.of(self.board.layout, self.task_file.id, self.record.claim.ref).worktree_lock()
        if not lock.try_acquire():
            raise Stale(self.task_file.id)
        try:
            if self.board.record(self.task_file.id) != self.record:
                raise Stale(self.task_file.id)
            record, conflicts = published.take_in(self.board.layout, self.record, head)
            if record.published.head != head:
                raise MdfleetError(f"its worktree has work that git cannot save: {record.claim.worktree}", "Tidy it.")
            if not conflicts:
                self.apply(policy.check_again(record, why))
                return
            move = Move.RETURN if record.claim.person else Move.PASS_ON_FEEDBACK
            self.apply(Transition(move, why, record, (published.describe(record, conflicts),)))
        finally:
            lock.release()

    def apply(self, transition: Transition) -> None:
        self.task_file = actions.apply(self.board, self.task_file, transition, SUPERVISOR)

    def save_progress(self, progress: PullRequestProgress) -> None:
        self.save(replace(self.record, pull_request=progress))

    def save(self, record: Record) -> None:
        if record == self.record:
            return
        with self.board.locked():
            if self.board.record(self.task_file.id) != self.record:
                raise Stale(self.task_file.id)
            self.board.save_record(self.task_file.id, record)
        self.task_file = replace(self.task_file, record=record)
