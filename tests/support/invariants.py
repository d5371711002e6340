"""The invariants of an idle fleet. They must hold whichever processes were killed before."""

from collections import Counter

from support.fleet import STATES, wait_for
from support.landing import checked


def assert_all(fleet, board, landed, uncommitted=""):
    """Assert every invariant.

    `board` maps each task to its expected folder, and `landed` lists the tasks that must be on the target branch.
    `uncommitted` is the user's own work, as `git status -s` prints it.
    """
    _no_task_is_lost_or_doubled(fleet, board, landed)
    _the_target_moved_only_to_checked_commits(fleet)
    _the_audit_trail_is_whole(fleet, board, landed)
    _nothing_is_left_behind(fleet, uncommitted)
    for repository in (fleet.repo, fleet.queue, _mirror(fleet)):
        assert fleet.call("git", "fsck", "--no-dangling", "--no-progress", cwd=repository).stderr == ""


def _no_task_is_lost_or_doubled(fleet, board, landed):
    found = []
    for state in STATES:
        found += [(file.stem, state) for file in (fleet.queue / state).glob("*.md")]
    assert sorted(found) == sorted(board.items())
    assert sorted(fleet.landed()) == sorted(landed)
    for task, state in board.items():
        assert fleet.text(task).count("## Evidence") == _finishes(task, state, landed), task


def _the_target_moved_only_to_checked_commits(fleet):
    moves = [line.split(" ", 1) for line in fleet.git("reflog", "--format=%H %gs", "main").splitlines()]
    moved_by_mdfleet = {commit for commit, reason in moves if not reason.startswith("commit")}
    if moved_by_mdfleet:
        assert moved_by_mdfleet <= set(checked(fleet))


def _the_audit_trail_is_whole(fleet, board, landed):
    events = Counter(line.partition(" by ")[0] for line in fleet.audit().splitlines())
    for task, state in board.items():
        assert events[f"{task}: added"] == 1, task
        assert events[f"{task}: finished"] == _finishes(task, state, landed), task
    assert fleet.git("status", "--porcelain", cwd=fleet.queue) == ""
    assert fleet.git("rev-parse", "main", cwd=_mirror(fleet)) == fleet.git("rev-parse", "HEAD", cwd=fleet.queue)


def _nothing_is_left_behind(fleet, uncommitted):
    wait_for(lambda: not fleet.processes(), "every process to end", timeout=5)
    assert fleet.call("git", "status", "--porcelain").stdout == uncommitted
    # A lock file in these folders does not block the user's own git commands.
    private = (fleet.queue / ".git/mdfleet", fleet.repo / ".git/worktrees")
    locks = [*(fleet.repo / ".git").rglob("*.lock"), *(fleet.queue / ".git").rglob("*.lock")]
    assert [lock for lock in locks if not any(map(lock.is_relative_to, private))] == []
    listed = fleet.git("worktree", "list", "--porcelain")
    assert "\nlocked" not in listed and "\nprunable" not in listed


def _finishes(task, state, landed):
    """How often the task has been finished. One with a follow-up is in `landed` twice."""
    return max(int(state == "done"), list(landed).count(task))


def _mirror(fleet):
    return next(fleet.home.glob("queues/*/mirror.git"))
