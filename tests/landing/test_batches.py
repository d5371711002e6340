"""Batching finished work, and bisecting a batch that fails its check."""

import pytest

from support.landing import GATED, NO_BAD_FILE, all_handed_in, checked, hand_in_behind_a_check, target_history


@pytest.mark.slow
def test_48_good_tasks_land_in_at_most_8_check_runs_and_the_check_delays_no_dispatch(fleet):
    tasks = [f"t{number:02}" for number in range(48)]
    fleet.configure(check=GATED, max_concurrent=6)
    for task in tasks:
        fleet.drop(task)
    supervisor = fleet.start("--until-idle")
    all_handed_in(fleet, tasks)
    fleet.open("check")

    assert supervisor.process.wait(200) == 0
    assert sorted(fleet.landed()) == tasks
    assert len(checked(fleet)) <= 8
    assert set(target_history(fleet)) <= set(checked(fleet))
    assert fleet.git("show", "--format=", "--name-only") == f"{fleet.landed()[-1]}.txt"


@pytest.mark.slow
def test_24_tasks_with_one_bad_take_at_most_16_runs_through_all_of_its_attempts(fleet):
    good = [f"t{number:02}" for number in range(23)]
    fleet.configure(check=f"{GATED}; {NO_BAD_FILE}", max_concurrent=1)
    for task in good[:-1]:
        fleet.drop(task, priority=1)
    # The bad task is second to last, which gives the longest bisection that still leaves work above the culprit.
    fleet.drop("bad", "echo $RUN > x.bad")
    fleet.drop(good[-1], priority=3)
    supervisor = fleet.start("--until-idle")
    all_handed_in(fleet, [*good, "bad"])
    fleet.open("check")

    assert supervisor.process.wait(200) == 3
    assert sorted(fleet.landed()) == good
    assert sorted(fleet.runs()) == ["bad"] * 3 + good
    assert len(checked(fleet)) <= 16
    assert "found x.bad" in fleet.prompt("bad", 2)
    assert "attempt 3 of 3" in fleet.file("bad", "blocked").read_text()


@pytest.mark.slow
def test_two_tasks_that_pass_alone_and_fail_together_never_both_land(fleet):
    fleet.configure(check=f"{GATED}; ! test -e left.txt -a -e right.txt", attempts=1)
    supervisor = hand_in_behind_a_check(fleet, left={}, right={})
    fleet.open("check")

    assert supervisor.process.wait(60) == 3
    assert sorted([fleet.state("left"), fleet.state("right")]) == ["blocked", "done"]
    assert len(fleet.landed()) == 2


@pytest.mark.slow
def test_each_task_in_a_stack_must_pass_its_own_check(fleet):
    fleet.configure(check=GATED, attempts=1)
    supervisor = hand_in_behind_a_check(
        fleet,
        keeps={"check": "test -e keeps.txt"},
        breaks={"check": "echo not what was asked; false"},
        named={"check": 'test -e "$MDFLEET_TASK.txt"'},
        also={"check": 'test -e "$MDFLEET_TASK.txt"', "script": "touch other.txt"},
    )
    fleet.open("check")

    assert supervisor.process.wait(60) == 3
    assert sorted(fleet.landed()) == ["first", "keeps", "named"]
    assert "`test -e keeps.txt` passed" in fleet.text("keeps")
    assert "not what was asked" in fleet.task("breaks")["question"]
    assert fleet.state("also") == "blocked"


def test_a_users_commit_during_the_check_is_kept_and_checked_with_the_work(fleet):
    fleet.configure(check=GATED)
    supervisor = hand_in_behind_a_check(fleet)
    fleet.commit({"mine.txt": "mine\n"})
    mine = fleet.git("rev-parse", "HEAD")
    fleet.open("check")

    assert supervisor.process.wait(60) == 0
    assert fleet.git("rev-parse", "HEAD^") == mine
    assert checked(fleet)[-1] == fleet.git("rev-parse", "HEAD")
    assert fleet.runs() == fleet.landed() == ["first"]


@pytest.mark.slow
def test_a_task_cancelled_while_its_stack_is_checked_does_not_land(fleet):
    fleet.configure(check=GATED)
    supervisor = hand_in_behind_a_check(fleet, other={})
    fleet.cli("cancel", "first")
    fleet.open("check")

    assert supervisor.process.wait(60) == 0
    assert fleet.git("ls-files").split() == ["README.md", "other.txt"]


@pytest.mark.slow
def test_a_task_that_is_edited_during_every_check_cannot_keep_the_others_from_landing(fleet):
    """Each run of the check edits the topmost task in the stack, if that task is one of the last four."""
    edit = f"for n in 8 7 6 5; do [ ! -e t$n.txt ] || {{ echo More. >> '{fleet.queue}'/doing/t$n.md; break; }}; done"
    fleet.configure(check=f'{GATED}; test -e "$OUT/calm" || {edit}', max_concurrent=1)
    hand_in_behind_a_check(fleet, **{f"t{number}": {} for number in range(1, 9)})
    fleet.open("check")

    fleet.until("t4", "done")
    assert len(checked(fleet)) >= 3 and fleet.landed()[:5] == ["first", "t1", "t2", "t3", "t4"]
    (fleet.out / "calm").touch()
    for number in range(5, 9):
        fleet.until(f"t{number}", "done")
