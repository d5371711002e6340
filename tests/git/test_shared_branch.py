"""Combining a task's work with the commits that people have added to its branch, and extending that branch."""

import pytest

from mdfleet.git import shared_branch
from mdfleet.git.repository import Repository

LINES = [f"line {number}\n" for number in range(20)]


def text(**changed):
    lines = list(LINES)
    for name, line in changed.items():
        lines[int(name[1:])] = f"{line}\n"
    return "".join(lines)


class History:
    """`main`, and the branch `task` with the task's first round, which is the piece of work `first`."""

    def __init__(self, fleet):
        self.fleet = fleet.make_repo({"file": text()})
        self.repo = Repository(fleet.repo)
        self.first = self.commit("main", file=text(n0="first round"))
        fleet.git("branch", "task", self.first)

    def commit(self, parent, branch=None, **files):
        self.fleet.git("checkout", "-q", "--detach", parent)
        self.fleet.commit(files)
        if branch:
            self.fleet.git("branch", "-f", branch)
        return self.fleet.git("rev-parse", "HEAD")

    def on_task(self, *git):
        self.fleet.git("checkout", "-q", "task")
        self.fleet.git(*git)

    def combine(self, ours):
        theirs = shared_branch.as_work(self.repo, "task", "main")
        return shared_branch.combine(self.repo, ours, theirs, self.first)

    def changes(self, work):
        paths = [change.path for change in self.repo.changes(f"{work}^", work)]
        return {path: self.fleet.git("show", f"{work}:{path}") + "\n" for path in paths}


@pytest.fixture
def history(bare):
    return History(bare)


@pytest.mark.parametrize("update", [("merge", "--no-edit", "main"), ("rebase", "main")])
def test_both_sides_are_kept_and_the_targets_commits_do_not_count_as_work(history, update):
    second = history.commit("main", file=text(n0="second round"))
    tip = history.commit("main", "main", other="a colleague's\n")
    history.on_task(*update)
    history.commit("task", "task", file=text(n0="first round", n10="a person's"))

    combined = history.combine(second)

    assert combined.conflicts == []
    assert history.repo.resolve(f"{combined.work}^") == tip
    assert history.changes(combined.work) == {"file": text(n0="second round", n10="a person's")}


def test_work_that_is_on_a_later_base_than_the_branch_stays_there(history):
    tip = history.commit("main", "main", file=text(n19="a colleague's"))
    second = history.commit("main", file=text(n0="second round", n19="a colleague's"))
    history.commit("task", "task", added="a person's\n")

    combined = history.combine(second)

    assert history.repo.resolve(f"{combined.work}^") == tip
    assert history.changes(combined.work) == {
        "added": "a person's\n",
        "file": text(n0="second round", n19="a colleague's"),
    }


def test_a_persons_resolution_of_a_conflict_with_the_target_is_taken_as_it_is(history):
    history.commit("main", "main", file=text(n0="a colleague's"))
    history.on_task("merge", "--no-edit", "-X", "ours", "main")
    history.commit("task", "task", file=text(n0="resolved"))

    combined = history.combine(history.first)

    assert (combined.conflicts, history.changes(combined.work)) == ([], {"file": text(n0="resolved")})


def test_changes_to_one_line_conflict(history):
    second = history.commit("main", file=text(n0="second round"))
    history.commit("task", "task", file=text(n0="a person's"))
    assert history.combine(second).conflicts == ["file"]


def test_the_branch_is_extended_by_a_pure_merge_and_then_by_the_checked_files(history):
    repo = history.repo
    tip = history.commit("main", "main", other="a colleague's\n")
    checked = history.commit("main", file=text(n0="second round"))

    head = shared_branch.extend(repo, history.first, checked, tip, "origin/main")

    assert repo.changes(head, checked) == []
    assert [repo.resolve(f"{head}{path}") for path in ("^^1", "^^2", "^2")] == [history.first, tip, None]
    assert history.changes(head) == {"file": text(n0="second round")}
    assert shared_branch.extend(repo, head, checked, tip, "origin/main") == head


def test_a_conflict_is_resolved_in_the_merge_itself(history):
    repo = history.repo
    tip = history.commit("main", "main", file=text(n0="a colleague's"))
    checked = history.commit("main", file=text(n0="resolved"))

    head = shared_branch.extend(repo, history.first, checked, tip, "origin/main")

    assert repo.changes(head, checked) == []
    assert [repo.resolve(f"{head}^1"), repo.resolve(f"{head}^2")] == [history.first, tip]
