"""Puts the result of a search into sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mdfleet import words
from mdfleet.regressions.origin import Origin
from mdfleet.regressions.search import Finding, Outcome
from mdfleet.regressions.tester import Run, Status


def describe(origin: Origin) -> str:
    """Name a commit and whoever made it."""
    commit = origin.commit
    if origin.task:
        return f"{commit.id[:10]} “{commit.subject}”, from task {origin.task}"
    return f"{commit.id[:10]} “{commit.subject}”, by {commit.author}"


def headline(finding: Finding, culprit: Origin | None, target: str, runs: Sequence[Run]) -> str:
    run = finding.run
    if culprit and culprit.task:
        return f"Task {culprit.task} made the command fail, with commit {run.commit[:10]} “{culprit.commit.subject}”."
    if culprit and culprit.named:
        return f"The command fails since {describe(culprit)}."
    if culprit:
        return f"A person's commit made the command fail, and no task did: {describe(culprit)}."

    if finding.outcome is Outcome.SEVERAL_SUSPECTS:
        count = len(finding.suspects)
        return f"Any of {count} commits may have made the command fail, because only the last could be tested."
    if finding.outcome is Outcome.FLAKY:
        on_commit = [other for other in runs if other.commit == run.commit]
        passed = sum(other.status is Status.PASSES for other in on_commit)
        if passed:
            results = f"it passed {passed} of {len(on_commit)} runs"
        else:
            results = f"it failed, but in another run {run.why}"
        return f"The command is flaky, so nothing is blamed: on {run.commit[:10]}, {results}."
    if finding.outcome is Outcome.PASSES:
        return f"The command passes at the tip of {target}, in a clean worktree, so there is nothing to find."
    if finding.outcome is Outcome.GOOD_FAILS:
        return f"The command also fails on the good commit, {run.commit[:10]}. Name an older one, or leave out --good."
    if finding.outcome is Outcome.COMMAND_NOT_FOUND:
        cause = f"The command was not found, or cannot be executed, in a clean worktree of {target}: {run.why}."
        return f"{cause} Correct it, or provide what it needs with `setup`, `copy` or `link`."
    if finding.outcome is Outcome.UNTESTABLE:
        return f"The tip of {target} cannot be tested, since {run.why}."
    tried = words.plural(len({other.commit for other in runs}), "commit")
    cause = f"The command never passed: it was tried on {tried} of {target}, back to the first."
    return f"{cause} If you know a commit on which it passes, name that with --good."


def culprit_notes(finding: Finding, culprit: Origin, at_tip: Run) -> Iterator[str]:
    """Yield what the reader should know before acting on the commit."""
    is_merge = len(culprit.commit.parents) > 1
    if finding.merge:
        yield f"It came in with the merge {finding.merge[:10]}."
    if is_merge:
        yield "It is a merge, and no commit of the merged branch was found to be at fault by itself."
    if culprit.amends:
        yield f"It is an amended or squashed copy of {culprit.amends}, on which the command passes."
    if finding.batch_end:
        end = finding.batch_end[:10]
        yield f"It arrived in one batch with the commits up to {end}, and the command does not pass there either."
    if finding.run.symptom != at_tip.symptom:
        last_line = words.one_line(finding.run.output.rpartition("\n")[2])
        yield f"A later commit may matter too, because on this one the output ends differently: “{last_line}”"

    if culprit.task_file:
        yield from _task_notes(culprit)
    elif culprit.task:
        yield f"This queue has no task {culprit.task}: it was deleted, or is in another queue."
    elif is_merge or len(culprit.named) > 1:
        if culprit.named:
            yield f"It holds the work of these tasks, among other changes: {words.listing(culprit.named, 20)}."
    elif culprit.named:
        yield f"A task named {culprit.named[0]} made it, but not the task that has that id in this queue."


def _task_notes(culprit: Origin) -> Iterator[str]:
    assert culprit.task_file
    reverted = culprit.task_file.task.reverts
    if reverted:
        yield f"That task reverted {reverted}."
    if culprit.landed and culprit.landed.follow_up:
        yield f"The commit is a follow-up to that task: “{culprit.landed.follow_up}”."
    latest = culprit.task_file.record.last_landing
    if culprit.landed and latest and culprit.landed != latest:
        how = "followed up" if latest.follow_up else "retried"
        yield f"That task was {how}, and has landed again since."
    if culprit.landed and culprit.landed.undone_by:
        yield f"It was undone by {culprit.landed.undone_by}, but the command still fails."
