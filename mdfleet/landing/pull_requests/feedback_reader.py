"""Reading the comments, CI and conflicts of an open pull request, and sending its task back if it needs more work."""

from __future__ import annotations

from dataclasses import replace

from mdfleet.forges.protocol import PullRequest
from mdfleet.landing.pull_requests import feedback
from mdfleet.landing.pull_requests.comparison import compare
from mdfleet.landing.pull_requests.followed_task import FollowedTask
from mdfleet.landing.resolution import resolve_for_landing
from mdfleet.runs import policy


def read_feedback(task: FollowedTask, pull: PullRequest) -> None:
    resolved = resolve_for_landing(task.board.layout, task.task_file)
    if resolved is None:  # Its lane or agent is gone. In todo/ it is blocked with the cause.
        task.apply(policy.check_again(task.record, "its settings are no longer valid"))
        return
    head = task.head(pull)
    tip = task.tip()
    comparison = compare(task.repo, head, tip, task.settings.shared)
    comments = task.forge.comments(pull.number)

    failures = task.forge.failed_statuses(head)
    not_on_tip = failures
    if failures:
        not_on_tip = feedback.not_failing_in(failures, task.forge.failed_statuses(tip))
    own_failures = not_on_tip
    if not_on_tip and comparison.base != tip:
        own_failures = feedback.not_failing_in(not_on_tip, task.forge.failed_statuses(comparison.base))

    jobs = [job for job in own_failures if job.id not in task.progress.seen]
    new = feedback.Feedback(jobs, feedback.new_comments(task.record, comments), comparison.conflicts)
    if new:
        task.apply(feedback.send_back(task.record, resolved, new, is_red=bool(own_failures)))
    elif comparison.has_shared_conflicts:
        task.check_again(head, f"both it and {task.base.name} have added lines to a shared file")
    elif own_failures != not_on_tip:
        task.check_again(head, f"CI failed on the commit of {task.base.name} that it was based on")
    else:
        waits_for = feedback.waits_for(comments, own_failures, failures)
        task.save_progress(replace(task.progress, waits_for=waits_for))
