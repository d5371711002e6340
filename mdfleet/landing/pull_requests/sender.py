"""Pushing a task's checked work, and opening or updating its pull request."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from mdfleet.forges.client import Refused
from mdfleet.forges.protocol import PullRequest
from mdfleet.landing.pull_requests import description
from mdfleet.landing.pull_requests.followed_task import FollowedTask
from mdfleet.runs import policy, published


def send(task: FollowedTask, pull: PullRequest | None) -> None:
    if not _push(task):
        return
    layout = task.board.layout
    if pull is None:
        title = task.progress.title
        body = description.body(layout, task.task_file)
        task.adopt(task.forge.open(task.branch.branch, task.base.branch, title, body))
    else:
        body = description.body(layout, task.task_file, pull.body)
        if body != pull.body:
            task.forge.edit(pull.number, body)
        _post_answer(task, pull)
    task.save_progress(replace(task.progress, is_sent=True, is_answer_posted=True, waits_for="review"))


def _push(task: FollowedTask) -> bool:
    """Return whether the branch has the checked commit. If not, the work is on its way to another check."""
    commit = task.progress.commit
    head = published.current_head(task.repo, task.record)
    if not task.repo.resolve(commit):
        task.apply(policy.check_again(task.record, "`git gc` has deleted the checked commit"))
        return False
    has_arrived = head is not None and task.repo.is_ancestor(commit, head)
    if not has_arrived and head in (None, task.record.published.head):
        has_arrived = task.branch.push(commit)
        head = task.branch.last_known()
    if has_arrived:
        task.save(published.with_head(task.repo, task.record, commit, task.progress.work))
    elif head:
        task.check_again(head, "people have added commits to its branch")
    return has_arrived


def _post_answer(task: FollowedTask, pull: PullRequest) -> None:
    if not task.progress.answer or task.progress.is_answer_posted:
        return
    mark = description.answer_mark(task.record)
    if any(comment.text.startswith(mark) for comment in task.forge.comments(pull.number)):
        return
    # The token may lack the right to comment. The answer is in the body too.
    with contextlib.suppress(Refused):
        task.forge.comment(pull.number, description.answer(task.board.layout, task.record))
