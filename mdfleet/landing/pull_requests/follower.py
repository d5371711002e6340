"""One look at one task's pull request, and whatever is due after it. Every step is safe to repeat.

The record's `pull_request.stage` says how far it has come:

    due       the work is checked, and nothing has left this machine
    opening   the branch and the pull request may exist, so the forge is asked before one is opened
    open      its number is in the record
    closed    it was seen to be closed without a merge
"""

from __future__ import annotations

from dataclasses import replace

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.forges.client import Refused
from mdfleet.forges.protocol import PullRequest
from mdfleet.git import merged
from mdfleet.landing import finish
from mdfleet.landing.pull_requests import completion, room
from mdfleet.landing.pull_requests.comparison import compare
from mdfleet.landing.pull_requests.feedback_reader import read_feedback
from mdfleet.landing.pull_requests.followed_task import FollowedTask
from mdfleet.landing.pull_requests.sender import send
from mdfleet.model.record import Question
from mdfleet.model.states import Block, Move, State
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.store import answers

_IF_CLOSED = "If you reopen it on the forge, the task goes on by itself.\n\nType no to cancel the task."


def look(task: FollowedTask) -> None:
    if task.progress.stage == "due":
        if _send_back_if_edited(task) or not room.has_room(task.board, task.record.claim.repo):
            return
        task.save_progress(replace(task.progress, stage="opening"))

    pull = _find(task)
    if pull and _finish_if_merged(task, pull):
        return
    if pull and pull.state == "open":
        _note_open(task)
    elif pull:
        task.save_progress(replace(task.progress, stage="closed"))
    if not task.is_waiting or _send_back_if_edited(task):
        return

    if pull and pull.state == "closed":
        _handle_closed(task, pull)
    elif pull and task.progress.is_sent:
        read_feedback(task, pull)
    else:
        send(task, pull)


def _find(task: FollowedTask) -> PullRequest | None:
    if task.progress.number:
        return task.forge.get(task.progress.number)
    found = task.forge.find(task.branch.branch)
    if not found:
        return None
    task.adopt(found[0])
    return found[0]


def _finish_if_merged(task: FollowedTask, pull: PullRequest) -> bool:
    """A forge does not notice every merge that is made with git, so git is asked too."""
    head = task.head(pull)
    tip = task.tip(must_fetch=pull.state != "open")
    commit = pull.merge_commit
    if not commit or not task.repo.is_ancestor(commit, tip):
        commit = compare(task.repo, head, tip, task.settings.shared).merged_as
    if commit and (pull.state == "merged" or not _was_reset(task, head, tip)):
        completion.finish_merged(task.board, task.repo, task.task_file, pull, commit)
        return True
    if pull.state == "merged":
        cause = f"{pull.url} is merged, but {task.base.name} lacks its work"
        raise MdfleetError(cause, "If it went into another branch, move the task's file to done/.")
    return False


def _was_reset(task: FollowedTask, head: str, tip: str) -> bool:
    """A branch that somebody has reset to a commit of the target looks merged to git."""
    if not task.repo.is_ancestor(head, tip):
        return False
    if task.repo.is_ancestor(task.record.published.head or task.progress.commit, head):
        return False
    return not merged.has_work(task.repo, head, task.record.published.work or task.progress.work)


def _note_open(task: FollowedTask) -> None:
    is_asking_to_reopen = task.task_file.state is State.BLOCKED and task.record.is_asking_to_reopen
    progress = replace(task.progress, stage="open", may_reopen=False)
    if is_asking_to_reopen and not task.task_file.answer:
        record = replace(task.record, pull_request=progress)
        task.task_file = answers.unblock_reopened(task.board, task.task_file, record)
    else:
        task.save_progress(progress)


def _handle_closed(task: FollowedTask, pull: PullRequest) -> None:
    if not task.progress.may_reopen:
        _ask_to_reopen(task, _IF_CLOSED)
        return
    # A pull request cannot be reopened without its branch.
    if task.branch.fetch() is None:
        task.branch.push(task.record.published.head or task.progress.commit)
    try:
        task.forge.reopen(pull.number)
    except Refused as error:
        _ask_to_reopen(task, f"It could not be reopened: {words.one_line(str(error), 600)}", _IF_CLOSED)
        return
    _note_open(task)
    send(task, pull)


def _ask_to_reopen(task: FollowedTask, *details: str) -> None:
    """Whatever takes the task out of `blocked/` again counts as the wish to go on."""
    record = replace(task.record, pull_request=replace(task.progress, may_reopen=True))
    question = Question(Block.LANDING, task.progress.question_if_closed, options=("yes", "no"))
    task.apply(Transition.block(record, question, *details))


def _send_back_if_edited(task: FollowedTask) -> bool:
    if not task.is_waiting or not finish.was_edited(task.task_file):
        return False
    why = "the task was edited or sent a note"
    if task.record.claim.person:
        task.apply(Transition(Move.RETURN, why, task.record))
    else:
        task.apply(policy.park(task.record, why))
    return True
