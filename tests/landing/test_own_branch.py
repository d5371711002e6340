"""`land: branch` over several rounds, and with people's commits on the branch."""

import pytest

from support.fleet import wait_for
from support.landing import GATED, LOGGED, checked

BRANCH = "mdfleet/work"


@pytest.fixture
def first_round(fleet):
    """Each run of the task `work` adds a line to its file. Returns the commit of the first."""
    fleet.configure(check=LOGGED)
    fleet.drop("work", 'echo "round $RUN" >> work.txt', land="branch", paths=["work.txt"])
    fleet.run()
    return fleet.git("rev-parse", BRANCH)


def commit_on_branch(fleet, files):
    fleet.git("checkout", "-q", BRANCH)
    fleet.commit(files)
    fleet.git("checkout", "-q", "main")
    return fleet.git("rev-parse", BRANCH)


def second_round(fleet):
    fleet.cli("retry", "work")
    fleet.run()


def assert_has_checked_files(fleet):
    assert fleet.task("work")["commit"] == fleet.git("rev-parse", BRANCH)
    assert fleet.git("diff", BRANCH, checked(fleet)[-1]) == ""


def test_a_second_round_builds_on_the_first_and_on_peoples_commits(fleet, first_round):
    theirs = commit_on_branch(fleet, {"outside-its-paths": "1\n"})

    second_round(fleet)

    assert fleet.git("rev-parse", f"{BRANCH}^", f"{BRANCH}^^").split() == [theirs, first_round]
    assert fleet.git("show", f"{BRANCH}:work.txt") == "round 1\nround 2"
    assert fleet.git("diff", "--name-only", theirs, BRANCH) == "work.txt"
    assert f"the branch {BRANCH} already" in fleet.prompt("work", 2)
    assert_has_checked_files(fleet)
    assert fleet.git("for-each-ref", "refs/mdfleet") == ""


@pytest.mark.slow
@pytest.mark.parametrize(("file", "runs"), [("theirs", 2), ("work.txt", 3)])
def test_a_commit_made_during_the_check_is_kept_and_only_a_conflict_needs_a_run(fleet, first_round, file, runs):
    fleet.configure(check=GATED, attempts=1)
    with fleet.file("work").open("a") as task:
        task.write("\nRUN: sed -i.orig '/^[<=>]/d' work.txt; rm work.txt.orig\n")
    fleet.cli("retry", "work")
    fleet.start("--until-idle")
    fleet.reached("check")
    theirs = commit_on_branch(fleet, {file: "by a person\n"})
    fleet.open("check")
    fleet.until("work", "done")

    assert fleet.git("rev-parse", f"{BRANCH}^") == theirs
    assert "by a person" in fleet.git("show", f"{BRANCH}:{file}")
    assert "round 2" in fleet.git("show", f"{BRANCH}:work.txt")
    assert len(fleet.runs()) == runs
    assert_has_checked_files(fleet)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_after_a_merge_the_second_round_starts_from_the_target(fleet, first_round, how):
    theirs = commit_on_branch(fleet, {"theirs": "1\n"})
    fleet.git("merge", how, "--no-commit", BRANCH)
    fleet.git("commit", "-m", "Take it in")
    fleet.commit({"work.txt": "rewritten\n"})

    second_round(fleet)

    assert fleet.git("show", f"{BRANCH}:work.txt") == "rewritten\nround 2"
    assert fleet.git("diff", "--name-only", f"main...{BRANCH}") == "work.txt"
    assert fleet.git("merge-base", theirs, BRANCH) == theirs
    assert_has_checked_files(fleet)


@pytest.mark.slow
def test_a_round_that_only_merges_the_target_does_not_pass_for_merged(fleet):
    fleet.drop("work", "echo same > work.txt", land="branch")
    fleet.drop("user", "cp work.txt user.txt", depends_on=["work"])
    fleet.run(code=3)
    fleet.commit({"other": "1\n"})
    fleet.cli("retry", "work")
    assert f"{BRANCH} is not merged into main" in fleet.run(code=3)

    fleet.git("merge", "--squash", BRANCH)
    fleet.git("commit", "-m", "Take it in")
    fleet.run()
    assert fleet.state("user") == "done"


@pytest.mark.slow
def test_a_branch_that_is_checked_out_waits_for_edits_and_then_moves_with_its_files(fleet, first_round):
    fleet.git("checkout", "-q", BRANCH)
    (fleet.repo / "work.txt").write_text("uncommitted\n")
    fleet.cli("retry", "work")
    assert "work cannot land yet" in fleet.run(code=3)
    assert (fleet.repo / "work.txt").read_text() == "uncommitted\n"

    fleet.git("checkout", "work.txt")
    fleet.run()
    assert (fleet.repo / "work.txt").read_text() == "round 1\nround 2\n"
    assert fleet.git("status", "--porcelain") == ""


def test_a_branch_that_holds_other_work_is_left_alone(fleet):
    fleet.git("branch", BRANCH)
    theirs = commit_on_branch(fleet, {"theirs": "1\n"})
    fleet.drop("work", land="branch")

    assert f"{BRANCH} holds other work" in fleet.run()
    assert fleet.git("rev-parse", BRANCH) == theirs
    assert fleet.git("diff", "--name-only", "main", fleet.task("work")["branch"]) == "work.txt"


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [1, 2])
def test_a_crash_after_the_branch_has_moved_adds_no_second_commit(fleet, rounds):
    fleet.drop("work", 'echo "round $RUN" >> work.txt', land="branch")
    if rounds == 2:
        fleet.run()
        fleet.cli("retry", "work")
    # This git kills the supervisor once it has made or moved the branch.
    real = fleet.call("sh", "-c", "command -v git").stdout.strip()
    git = fleet.root / "bin/git"
    git.parent.mkdir()
    moves = f'*" branch --no-track {BRANCH} "* | *" update-ref "*"refs/heads/{BRANCH} "*'
    git.write_text(f'#!/bin/sh\ncase "$*" in {moves}) {real} "$@"; kill -9 $PPID;; *) exec {real} "$@";; esac\n')
    git.chmod(0o755)
    supervisor = fleet.start(env={"PATH": f"{git.parent}:{fleet.env['PATH']}"})
    wait_for(lambda: supervisor.process.poll() is not None, "the supervisor to be killed")
    head = fleet.git("rev-parse", BRANCH)
    fleet.commit({"moved-on": "1\n"})

    fleet.run()

    assert fleet.task("work")["commit"] == fleet.git("rev-parse", BRANCH) == head
    assert fleet.landed(BRANCH) == fleet.runs() == ["work"] * rounds
