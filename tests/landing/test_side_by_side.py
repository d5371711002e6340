"""`max_checks`: several checks of one merge queue at a time."""

import pytest

from support.fleet import wait_for
from support.landing import (
    GATED,
    LOGGED,
    NO_BAD_FILE,
    all_handed_in,
    checked,
    hand_in_behind_a_check,
    target_history,
)

# A commit's check is named after its tasks, and ends when the test opens the gate of that name or the gate "all".
BY_TASKS = f"""
ls *.txt || exit 0
{LOGGED}
name=$(echo *.txt | sed 's/.txt *//g')
pwd > "$OUT/$name.reached"
until [ -e "$OUT/$name.open" -o -e "$OUT/all.open" ]; do sleep 0.05; done
{NO_BAD_FILE}
"""


def line_up(fleet, tasks, **settings):
    """Start a supervisor that finds these tasks, with their scripts, in its merge queue."""
    check = settings.pop("check")
    fleet.configure(check=f'[ -e "$OUT/lined-up" ] || sleep 600; {check}', max_concurrent=1, attempts=1)
    for task, script in tasks.items():
        fleet.drop(task, script)
    supervisor = fleet.start()
    all_handed_in(fleet, tasks)
    supervisor.interrupt()
    (fleet.out / "lined-up").touch()
    fleet.configure(**settings)
    return fleet.start("--until-idle")


def test_work_is_checked_on_top_of_the_running_checks_up_to_the_limit(fleet):
    fleet.configure(check=BY_TASKS, max_checks=2)
    supervisor = fleet.start()
    for task, commit in {"a": "a", "b": "ab"}.items():
        fleet.drop(task)
        fleet.reached(commit)
    fleet.drop("c")
    wait_for(lambda: "3 of 3: waits for a check" in fleet.task("c")["status"], "c to get its place")
    assert len(checked(fleet)) == 2
    assert (fleet.out / "a.reached").read_text() != (fleet.out / "ab.reached").read_text()

    fleet.open("ab")  # This lands both, and the check of `a` alone is stopped.
    fleet.until("b", "done")
    fleet.open("abc")
    fleet.until("c", "done")
    supervisor.interrupt()
    assert fleet.landed() == ["a", "b", "c"]
    assert target_history(fleet) == checked(fleet)[1:]
    assert fleet.git("for-each-ref", "refs/mdfleet") == ""


def test_work_on_top_of_a_failure_goes_on_without_it_during_the_second_run(fleet):
    fleet.configure(check=BY_TASKS, max_checks=2, attempts=1)
    fleet.drop("a", "touch a.txt a.bad")
    supervisor = fleet.start("--until-idle")
    fleet.reached("a")
    fleet.drop("b")
    fleet.reached("ab")
    fleet.open("a")
    fleet.reached("b")
    fleet.open("b")

    assert supervisor.process.wait(60) == 3
    assert (fleet.landed(), fleet.state("a")) == (["b"], "blocked")
    assert "found a.bad" in fleet.text("a")


@pytest.mark.slow
@pytest.mark.parametrize("max_checks", [1, 4])
def test_only_culprits_are_blamed_and_the_target_only_moves_to_checked_commits(fleet, max_checks):
    tasks = dict.fromkeys((f"t{number:02}" for number in range(12)), "")
    tasks |= {"t02": "touch 2.bad", "t03": "touch 3.bad", "t09": "touch 9.bad"}
    check = f'{NO_BAD_FILE}; test ! -e t05.txt -o ! -e t06.txt && git rev-parse HEAD >> "$OUT/checked"'
    supervisor = line_up(fleet, tasks, check=check, max_checks=max_checks)

    assert supervisor.process.wait(120) == 3
    blocked = {task for task in tasks if fleet.state(task) == "blocked"}
    assert blocked in ({"t02", "t03", "t09", "t05"}, {"t02", "t03", "t09", "t06"})
    assert sorted(fleet.landed()) == sorted(tasks.keys() - blocked)
    assert set(target_history(fleet)) <= set(checked(fleet))
    assert "found 9.bad" in fleet.text("t09")


@pytest.mark.slow
@pytest.mark.parametrize("max_checks", [1, 3])
def test_a_check_that_fails_its_first_run_on_every_commit_blames_nobody(fleet, max_checks):
    tasks = dict.fromkeys("abcde", "")
    supervisor = line_up(fleet, tasks, check='! mkdir "$OUT/$(git rev-parse HEAD)"', max_checks=max_checks)
    assert supervisor.process.wait(120) == 0
    assert sorted(fleet.landed()) == sorted(fleet.runs()) == list(tasks)


def test_a_mended_task_keeps_its_place(fleet):
    fleet.configure(check=BY_TASKS)
    fleet.drop("a", "touch a.txt a.bad; [ $RUN = 1 ] || { await mend; rm a.bad; }")
    supervisor = fleet.start("--until-idle")
    fleet.open("a")
    fleet.reached("mend")
    fleet.drop("b")
    fleet.reached("b")
    fleet.drop("c")
    all_handed_in(fleet, ["c"])
    fleet.open("mend")
    all_handed_in(fleet, ["a"])
    fleet.open("all")

    assert supervisor.process.wait(60) == 0
    assert fleet.landed() == ["b", "a", "c"]


@pytest.mark.slow
def test_the_check_of_a_cancelled_task_is_stopped(fleet):
    fleet.configure(check=f"test -e other.txt || {{ {GATED}; }}")
    supervisor = hand_in_behind_a_check(fleet, other={})
    fleet.cli("cancel", "first")
    assert supervisor.process.wait(60) == 0
    assert fleet.landed() == ["other"]


@pytest.mark.slow
def test_a_task_that_changes_no_file_holds_up_no_check_behind_it(fleet):
    fleet.configure(check="true", max_checks=2)
    fleet.drop("audit", "true", check=GATED)
    supervisor = fleet.start("--until-idle")
    fleet.reached("check")
    fleet.drop("b")
    fleet.until("b", "done")
    fleet.open("check")
    assert supervisor.process.wait(60) == 0


@pytest.mark.slow
def test_work_that_cannot_be_stacked_gets_its_answer_although_the_line_never_empties(fleet):
    hook = fleet.repo / ".git/hooks/pre-commit"
    hook.write_text('#!/bin/sh\n[ ! -e ugly ] || { echo refused >> "$OUT/refusals"; exit 1; }\n')
    hook.chmod(0o755)
    fleet.configure(check=BY_TASKS, max_checks=3, hooks=True, attempts=1)
    fleet.drop("a")
    fleet.start()
    fleet.reached("a")
    fleet.drop("ugly", "touch ugly")
    wait_for((fleet.out / "refusals").exists, "the hook to refuse the work on top of a")
    fleet.drop("b")
    fleet.reached("ab")
    refusals = (fleet.out / "refusals").read_text()
    fleet.drop("c")
    fleet.reached("abc")
    assert (fleet.out / "refusals").read_text() == refusals

    fleet.open("a")
    fleet.until("ugly", "blocked")
    assert fleet.landed() == ["a"]
