"""A person commits to the target while work is checked."""

import pytest

from support.fleet import wait_for
from support.landing import LOGGED, NO_BAD_FILE, all_handed_in, checked
from support.origin import Origin

# Run number N of this check ends when the test opens the gate "N", or the gate "all".
NUMBERED = (
    f'{LOGGED}; n=$(grep -c . "$OUT/checked"); touch "$OUT/$n.reached"; '
    'until [ -e "$OUT/$n.open" -o -e "$OUT/all.open" ]; do sleep 0.05; done'
)


def start(fleet, script="", check="true", **settings):
    fleet.configure(check=f"{NUMBERED}; {check}", **settings)
    fleet.drop("t", script)
    supervisor = fleet.start("--until-idle")
    fleet.reached("1")
    return supervisor


def test_two_lost_races_are_told_and_a_check_that_cannot_land_starts_again_at_once(fleet):
    supervisor = start(fleet)
    fleet.commit({"one.txt": "1\n"})
    fleet.open("1")
    fleet.reached("2")
    assert "keeps moving" not in fleet.cli("status").stdout
    fleet.commit({"two.txt": "2\n"})
    fleet.reached("3")
    supervisor.says("main keeps moving while work is checked, so it is checked again and again. Commit less often")
    assert 'recheck = "overlap"' in fleet.cli("status").stdout
    wait_for(lambda: "main keeps moving" in fleet.task("t")["status"], "the task to say why it waits")
    fleet.open("3")

    assert supervisor.process.wait(60) == 0
    assert checked(fleet)[-1] == fleet.git("rev-parse", "HEAD")
    assert "cannot land yet" not in supervisor.output
    assert "keeps moving" not in fleet.cli("status").stdout
    assert "Recheck" not in fleet.text("t")


@pytest.mark.slow
def test_a_culprit_is_found_although_the_target_moves_during_every_check(fleet):
    moves = f'[ -e "$OUT/calm" ] || (cd {fleet.repo}; env -u GIT_DIR git commit -q --allow-empty -m Mine)'
    start(fleet, check=f"[ ! -e t1.txt -a ! -e 3.bad ] || {moves}; {NO_BAD_FILE}", attempts=1, max_concurrent=1)
    for task, script in {"t1": "", "t2": "", "t3": "touch 3.bad", "t4": ""}.items():
        fleet.drop(task, script)
    all_handed_in(fleet, ["t1", "t2", "t3", "t4"])
    fleet.open("all")

    fleet.until("t3", "blocked")
    (fleet.out / "calm").touch()
    for task in ("t1", "t2", "t4"):
        fleet.until(task, "done")


def test_with_overlap_work_lands_over_other_files_and_is_done_once_the_result_is_checked(fleet):
    supervisor = start(fleet, recheck="overlap")
    fleet.commit({"mine.txt": "mine\n"})
    fleet.open("1")
    fleet.reached("2")
    assert (fleet.landed(), fleet.state("t")) == (["t"], "doing")
    wait_for(lambda: "landed; the result is being checked" in fleet.task("t")["status"], "its place to say so")
    assert "too late" in fleet.cli("cancel", "t", code=1).stderr
    fleet.open("2")

    assert supervisor.process.wait(60) == 0
    first, second = checked(fleet)
    assert second == fleet.git("rev-parse", "HEAD")
    assert fleet.git("ls-files").split() == ["README.md", "mine.txt", "t.txt"]
    assert f"the checks passed on {first[:10]}, not on this commit" in fleet.text("t")
    assert "the result passed" in fleet.text("t")


@pytest.mark.slow
def test_with_overlap_a_result_that_fails_is_told_until_the_target_passes_again(fleet):
    check = "test ! -e mine.txt -o ! -e t.txt || { echo they clash; false; }"
    supervisor = start(fleet, check=check, recheck="overlap")
    fleet.commit({"mine.txt": "mine\n"})
    fleet.open("all")

    supervisor.process.wait(60)
    assert "the result fails" in fleet.text("t") and "they clash" in fleet.text("t")
    assert "t landed over other commits" in fleet.cli("status").stdout

    fleet.drop("fix", "rm mine.txt")
    fleet.run()
    assert "t landed over other commits" not in fleet.cli("status").stdout


@pytest.mark.slow
def test_with_overlap_work_with_a_new_test_lands_over_a_push_that_is_only_found_at_the_end(fleet):
    origin = Origin(fleet)
    colleague_pushes = f'[ -e "$OUT/pushed" ] || {{ touch "$OUT/pushed"; git -C {origin.clone} push -q; }}'
    fleet.git("commit", "-q", "--allow-empty", "-m", "Theirs", cwd=origin.clone)
    fleet.configure(check=colleague_pushes, target="origin/main", recheck="overlap")
    fleet.drop("t", "mkdir tests; touch t.txt tests/test_t.py")
    fleet.run()
    assert origin.landed() == ["t"]
    assert "the result passed" in fleet.text("t")


@pytest.mark.slow
def test_a_check_that_cannot_land_starts_again_after_a_push_to_a_remote_target(fleet):
    origin = Origin(fleet)
    supervisor = start(fleet, target="origin/main")
    origin.colleague_pushes({"one.txt": "1\n"})
    fleet.open("1")
    fleet.reached("2")
    origin.colleague_pushes({"two.txt": "2\n"})
    fleet.reached("3")
    fleet.open("3")
    assert supervisor.process.wait(60) == 0
    assert origin.tip() == checked(fleet)[-1]


@pytest.mark.slow
def test_a_red_target_is_told_although_it_moves_during_every_check(fleet):
    fleet.configure(check=f"git -C {fleet.repo} commit -q --allow-empty -m Mine; false")
    fleet.drop("t")
    fleet.start().says("already fails on main, so no task is blamed")
    assert fleet.runs() == ["t"]


@pytest.mark.slow
@pytest.mark.parametrize("move", ["same file", "another task", "rewritten"])
def test_with_overlap_some_commits_still_call_for_a_new_check(fleet, move):
    fleet.commit({"list.txt": "a\n\n\n\nb\n"})
    supervisor = start(fleet, "sed -i.old s/a/A/ list.txt; rm list.txt.old", recheck="overlap")
    if move == "same file":
        fleet.commit({"list.txt": "a\n\n\n\nB\n"})
    elif move == "another task":
        fleet.commit({"theirs.txt": "x\n"}, "Theirs\n\nMdfleet-Claim: 1234-5678")
    else:
        fleet.git("commit", "--amend", "-m", "Reworded")
    fleet.open("1")
    fleet.reached("2")
    assert fleet.landed() == []
    fleet.open("2")

    assert supervisor.process.wait(60) == 0
    assert "Recheck" not in fleet.text("t")


@pytest.mark.slow
@pytest.mark.parametrize("end", ["kill", "interrupt"])
def test_with_overlap_the_evidence_is_true_if_the_result_is_never_checked(fleet, end):
    supervisor = start(fleet, recheck="overlap")
    fleet.commit({"mine.txt": "mine\n"})
    fleet.open("1")
    fleet.reached("2")
    getattr(supervisor, end)()
    fleet.open("all")
    fleet.cli("run", "--until-idle", code=None)

    assert (fleet.landed(), fleet.state("t")) == (["t"], "done")
    assert "not on this commit" in fleet.text("t") and "the result was not checked" in fleet.text("t")


@pytest.mark.slow
def test_with_overlap_a_push_that_comes_first_at_the_last_moment_costs_no_check(fleet):
    origin = Origin(fleet)
    supervisor = start(fleet, target="origin/main", recheck="overlap")
    origin.colleague_pushes({"one.txt": "1\n"})
    fleet.git("commit", "-q", "--allow-empty", "-m", "Two", cwd=origin.clone)
    origin.hook("pre-receive", f'rm "$0"; env -i PATH="$PATH" git -C {origin.clone} push -q')
    fleet.open("all")

    assert supervisor.process.wait(60) == 0
    assert origin.git("log", "-1", "--format=%s", "main^") == "Two"
    assert len(checked(fleet)) == 2 and "the result passed" in fleet.text("t")
