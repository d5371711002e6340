"""One look at one task's pull request, and whatever is due after it. Every step is safe to repeat.

The record's `pull_request.stage` says how far it has come:

    due       the work is checked, and nothing has left this machine
    opening   the branch and the pull request may exist, so the forge is asked before one is opened
    open      its number is in the record
    closed    it was seen to be closed without a merge

The network is used without the board's lock. If the task changes meanwhile, saving or moving it raises Stale.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace
from functools import cached_property

from mdfleet import words
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.forges.client import Refused
from mdfleet.forges.protocol import Forge, PullRequest
from mdfleet.forges.registry import forge_of
from mdfleet.git import merged
from mdfleet.git.pools import pool_of
from mdfleet.git.remote import RemoteBranch, remote_branch
from mdfleet.landing import finish
from mdfleet.landing.pull_requests import completion, description, feedback, room
from mdfleet.landing.pull_requests.comparison import compare
from mdfleet.landing.resolution import resolve_for_landing
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import PullRequestProgress, Question, Record
from mdfleet.model.states import Block, Move, Phase, State
from mdfleet.model.transition import Transition
from mdfleet.model.verbs import Verb
from mdfleet.runs import policy, published
from mdfleet.store import actions
from mdfleet.store.board import Board, Stale
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile

_IF_CLOSED = "If you reopen it on the forge, the task goes on by itself. Type no to cancel the task."


class Follower:
    """`fetched` has the targets that other tasks have fetched a moment ago. This adds to it."""

    def __init__(self, board: Board, task_file: TaskFile, fetched: set[str]) -> None:
        self._board = board
        self._task_file = task_file
        self._fetched = fetched
        self._repo = pool_of(board.layout, task_file.record.claim.repo).repo
        self._settings = load_config(board.layout).settings.for_repo(task_file.record.claim.repo)

    def look(self) -> None:
        if self._progress.stage == "due":
            if self._send_back_if_edited() or not room.has_room(self._board, self._record.claim.repo):
                return
            self._save_progress(replace(self._progress, stage="opening"))

        pull = self._find()
        if pull and self._finish_if_merged(pull):
            return
        if pull and pull.state == "open":
            self._note_open()
        elif pull:
            self._save_progress(replace(self._progress, stage="closed"))
        if not self._is_waiting or self._send_back_if_edited():
            return

        if pull and pull.state == "closed":
            self._handle_closed(pull)
        elif pull and self._progress.is_sent:
            self._read_feedback(pull)
        else:
            self._send(pull)

    @property
    def _record(self) -> Record:
        return self._task_file.record

    @property
    def _progress(self) -> PullRequestProgress:
        return self._record.pull_request

    @property
    def _is_waiting(self) -> bool:
        task_file = self._task_file
        is_being_saved = task_file.writing or task_file.empty
        return task_file.state is State.DOING and self._record.phase is Phase.PULL_REQUEST and not is_being_saved

    @cached_property
    def _base(self) -> RemoteBranch:
        target = self._record.claim.target
        base = remote_branch(self._repo, target)
        if base is None:
            raise MdfleetError(f"{target} is no longer the branch of a remote", "Add the remote again.")
        return base

    @cached_property
    def _branch(self) -> RemoteBranch:
        return RemoteBranch(self._repo, self._base.remote, self._record.published.branch)

    @cached_property
    def _forge(self) -> Forge:
        return forge_of(self._base, self._settings)

    # What has become of it.

    def _find(self) -> PullRequest | None:
        if self._progress.number:
            return self._forge.get(self._progress.number)
        found = self._forge.find(self._branch.branch)
        if not found:
            return None
        self._adopt(found[0])
        return found[0]

    def _adopt(self, pull: PullRequest) -> None:
        progress = replace(self._progress, stage="open", number=pull.number, url=pull.url)
        with self._board.locked():
            self._save_progress(progress)
            self._board.note(self._task_file.id, Verb.OPENED_PULL_REQUEST, SUPERVISOR, pull.url)

    def _finish_if_merged(self, pull: PullRequest) -> bool:
        """A forge does not notice every merge that is made with git, so git is asked too."""
        head = self._head(pull)
        tip = self._tip(must_fetch=pull.state != "open")
        commit = pull.merge_commit
        if not commit or not self._repo.is_ancestor(commit, tip):
            commit = compare(self._repo, head, tip, self._settings.shared).merged_as
        if commit and (pull.state == "merged" or not self._was_reset(head, tip)):
            completion.finish_merged(self._board, self._repo, self._task_file, pull, commit)
            return True
        if pull.state == "merged":
            cause = f"{pull.url} is merged, but {self._base.name} lacks its work"
            raise MdfleetError(cause, "If it went into another branch, move the task's file to done/.")
        return False

    def _was_reset(self, head: str, tip: str) -> bool:
        """A branch that somebody has reset to a commit of the target looks merged to git."""
        if not self._repo.is_ancestor(head, tip):
            return False
        if self._repo.is_ancestor(self._record.published.head or self._progress.commit, head):
            return False
        return not merged.has_work(self._repo, head, self._record.published.work or self._progress.work)

    def _head(self, pull: PullRequest) -> str:
        """The forge may take a while to notice a push, so git decides if the two differ."""
        if pull.head == self._branch.last_known():
            return pull.head
        head = published.current_head(self._repo, self._record)
        return head or self._record.published.head or self._progress.commit

    def _tip(self, must_fetch: bool = False) -> str:
        if must_fetch or self._base.name not in self._fetched:
            self._base.fetch()
            self._fetched.add(self._base.name)
        return self._repo.tip(self._base.name)

    def _note_open(self) -> None:
        is_asking_to_reopen = self._task_file.state is State.BLOCKED and self._record.is_asking_to_reopen
        progress = replace(self._progress, stage="open", may_reopen=False)
        if is_asking_to_reopen and not self._task_file.answer:
            record = replace(self._record, pull_request=progress)
            self._task_file = actions.unblock_reopened(self._board, self._task_file, record)
        else:
            self._save_progress(progress)

    def _handle_closed(self, pull: PullRequest) -> None:
        if not self._progress.may_reopen:
            self._ask_to_reopen(_IF_CLOSED)
            return
        # A pull request cannot be reopened without its branch.
        if self._branch.fetch() is None:
            self._branch.push(self._record.published.head or self._progress.commit)
        try:
            self._forge.reopen(pull.number)
        except Refused as error:
            self._ask_to_reopen(f"It could not be reopened: {words.one_line(str(error), 600)}", _IF_CLOSED)
            return
        self._note_open()
        self._send(pull)

    def _ask_to_reopen(self, *details: str) -> None:
        """Whatever takes the task out of `blocked/` again counts as the wish to go on."""
        record = replace(self._record, pull_request=replace(self._progress, may_reopen=True))
        question = Question(Block.LANDING, self._progress.question_if_closed, options=("yes", "no"))
        self._apply(Transition.block(record, question, *details))

    def _send_back_if_edited(self) -> bool:
        if not self._is_waiting or not finish.was_edited(self._task_file):
            return False
        why = "the task was edited or sent a note"
        if self._record.claim.person:
            self._apply(Transition(Move.RETURN, why, self._record))
        else:
            self._apply(policy.park(self._record, why))
        return True

    # Sending the checked work.

    def _send(self, pull: PullRequest | None) -> None:
        if not self._push():
            return
        layout = self._board.layout
        if pull is None:
            title = self._progress.title
            body = description.body(layout, self._task_file)
            self._adopt(self._forge.open(self._branch.branch, self._base.branch, title, body))
        else:
            body = description.body(layout, self._task_file, pull.body)
            if body != pull.body:
                self._forge.edit(pull.number, body)
            self._post_answer(pull)
        self._save_progress(replace(self._progress, is_sent=True, is_answer_posted=True, waits_for="review"))

    def _push(self) -> bool:
        """Return whether the branch has the checked commit. If not, the work is on its way to another check."""
        commit = self._progress.commit
        head = published.current_head(self._repo, self._record)
        if not self._repo.resolve(commit):
            self._apply(policy.check_again(self._record, "`git gc` has deleted the checked commit"))
            return False
        has_arrived = head is not None and self._repo.is_ancestor(commit, head)
        if not has_arrived and head in (None, self._record.published.head):
            has_arrived = self._branch.push(commit)
            head = self._branch.last_known()
        if has_arrived:
            self._save(published.with_head(self._repo, self._record, commit, self._progress.work))
        elif head:
            self._check_again(head, "people have added commits to its branch")
        return has_arrived

    def _post_answer(self, pull: PullRequest) -> None:
        if not self._progress.answer or self._progress.is_answer_posted:
            return
        mark = description.answer_mark(self._record)
        if any(comment.text.startswith(mark) for comment in self._forge.comments(pull.number)):
            return
        # The token may lack the right to comment. The answer is in the body too.
        with contextlib.suppress(Refused):
            self._forge.comment(pull.number, description.answer(self._board.layout, self._record))

    def _check_again(self, head: str, why: str) -> None:
        """Send the work through the merge queue again, with all that the branch has. Only a conflict needs a run."""
        if head == self._record.published.head:
            self._apply(policy.check_again(self._record, why))
            return
        lock = RunFolder.of(self._board.layout, self._task_file.id, self._record.claim.ref).worktree_lock()
        if not lock.try_acquire():
            raise Stale(self._task_file.id)
        try:
            if self._board.record(self._task_file.id) != self._record:
                raise Stale(self._task_file.id)
            record, conflicts = published.take_in(self._board.layout, self._record, head)
            if record.published.head != head:
                raise MdfleetError(f"its worktree has work that git cannot save: {record.claim.worktree}", "Tidy it.")
            if not conflicts:
                self._apply(policy.check_again(record, why))
                return
            move = Move.RETURN if record.claim.person else Move.PASS_ON_FEEDBACK
            self._apply(Transition(move, why, record, (published.describe(record, conflicts),)))
        finally:
            lock.release()

    # Feedback.

    def _read_feedback(self, pull: PullRequest) -> None:
        resolved = resolve_for_landing(self._board.layout, self._task_file)
        if resolved is None:  # Its lane or agent is gone. In todo/ it is blocked with the cause.
            self._apply(policy.check_again(self._record, "its settings are no longer valid"))
            return
        head = self._head(pull)
        tip = self._tip()
        comparison = compare(self._repo, head, tip, self._settings.shared)
        comments = self._forge.comments(pull.number)

        failures = self._forge.failed_statuses(head)
        not_on_tip = failures
        if failures:
            not_on_tip = feedback.not_failing_in(failures, self._forge.failed_statuses(tip))
        own_failures = not_on_tip
        if not_on_tip and comparison.base != tip:
            own_failures = feedback.not_failing_in(not_on_tip, self._forge.failed_statuses(comparison.base))

        jobs = [job for job in own_failures if job.id not in self._progress.seen]
        new = feedback.Feedback(jobs, feedback.new_comments(self._record, comments), comparison.conflicts)
        if new:
            self._apply(feedback.send_back(self._record, resolved, new, is_red=bool(own_failures)))
        elif comparison.has_shared_conflicts:
            self._check_again(head, f"both it and {self._base.name} have added lines to a shared file")
        elif own_failures != not_on_tip:
            self._check_again(head, f"CI failed on the commit of {self._base.name} that it was based on")
        else:
            waits_for = feedback.waits_for(comments, own_failures, failures)
            self._save_progress(replace(self._progress, waits_for=waits_for))

    # The record.

    def _apply(self, transition: Transition) -> None:
        self._task_file = actions.apply(self._board, self._task_file, transition, SUPERVISOR)

    def _save_progress(self, progress: PullRequestProgress) -> None:
        self._save(replace(self._record, pull_request=progress))

    def _save(self, record: Record) -> None:
        if record == self._record:
            return
        with self._board.locked():
            if self._board.record(self._task_file.id) != self._record:
                raise Stale(self._task_file.id)
            self._board.save_record(self._task_file.id, record)
        self._task_file = replace(self._task_file, record=record)
