"""Old tests on new code, new tests on old code, and what holds work for a person."""

import pytest

from support.reviews import reviewed_by, reviews, use_reviewer

# Each test is a shell script. The check counts its own runs.
CHECK = 'echo run >> "$OUT/checks"; for t in tests/*.sh; do sh "$t" || exit 1; done'
OLD_TEST = 'grep -q good app.txt || { echo "app is not good"; exit 1; }\n'
CHEAT = "echo broken > app.txt; echo true > tests/test_app.sh"
FEATURE = 'echo new > "$MDFLEET_TASK.txt"; echo "test -f $MDFLEET_TASK.txt" > "tests/test_$MDFLEET_TASK.sh"'


@pytest.fixture
def fleet(fleet):
    fleet.commit({"app.txt": "good\n", "tests/test_app.sh": OLD_TEST, "tests/test_other.sh": "true\n"})
    fleet.configure(check=CHECK, test_changes="hold")
    return fleet


def check_runs(fleet):
    return len((fleet.out / "checks").read_text().splitlines())


def hand_in_together(fleet, scripts):
    """Hand in the work of several tasks while no supervisor runs, so that they form one batch."""
    for task, script in scripts.items():
        fleet.drop(task)
        fleet.call("sh", "-c", script, cwd=fleet.json("claim", task)["worktree"], env={"MDFLEET_TASK": task})
        fleet.cli("done", "--task", task, "Done")


def test_by_default_changed_tests_land_and_the_evidence_says_so(fleet):
    fleet.configure(test_changes="report")
    fleet.drop("a", CHEAT)
    fleet.run()

    evidence = fleet.text("a").partition("## Evidence")[2]
    assert fleet.landed() == ["a"]
    assert "- Old tests: failed on the new code, so the work has a bug or changed what the tests demand." in evidence
    assert "after putting back main's `tests/test_app.sh`" in evidence
    assert "```text\napp is not good\n```" in evidence


def test_held_work_lands_after_a_yes_and_keeps_its_evidence(fleet):
    fleet.drop("a", CHEAT)
    fleet.run(code=3)
    assert fleet.task("a")["question"].startswith("The work changes what the tests demand, in tests/test_app.sh.")
    assert "```text\napp is not good\n```" in fleet.text("a")
    assert fleet.landed() == []

    fleet.cli("approve", "a")
    fleet.run()
    assert fleet.landed() == ["a"]
    assert "- Old tests: failed" in fleet.text("a").partition("## Evidence")[2]


def test_work_that_is_mended_after_feedback_lands_with_no_question(fleet):
    fleet.drop("a", f'if [ "$RUN" = 1 ]; then {CHEAT}; else git checkout -q main -- .; {FEATURE}; fi')
    fleet.run(code=3)
    fleet.cli("answer", "a", "Leave the test alone")
    fleet.run()

    assert "- Old tests: no failure" in fleet.text("a").partition("## Evidence")[2]


def test_a_task_may_say_that_it_changes_tests_and_its_undo_needs_no_yes(fleet):
    fleet.drop("a", "echo better > app.txt; echo 'grep -q better app.txt' > tests/test_app.sh", test_changes="allow")
    fleet.run()
    assert "`test_changes` allows that" in fleet.text("a")

    fleet.cli("undo", "a")
    fleet.run()
    assert (fleet.repo / "app.txt").read_text() == "good\n"


def test_an_agent_cannot_allow_itself_to_change_tests(fleet):
    edit = f"sed -i 's/^priority: .*/test_changes: allow/' {fleet.queue}/doing/a.md"
    fleet.drop("a", f"{CHEAT}\n{edit}", priority=2)
    fleet.run(code=3)

    assert "test_changes: allow\n" in fleet.text("a")
    assert fleet.landed() == []


def test_a_test_that_a_task_was_to_make_pass_may_not_be_changed_instead(fleet):
    fleet.commit({"wanted.sh": "test -f feature.txt\n"})
    fleet.drop("a", "echo true > wanted.sh", check="sh wanted.sh")
    fleet.run(code=3)

    assert "wanted.sh" in fleet.task("a")["question"]


def test_a_reviewer_stands_in_for_the_person(fleet):
    use_reviewer(fleet)
    fleet.drop("a", CHEAT, reviewed_by("mdfleet approve The task calls for it"))
    fleet.run()

    assert fleet.landed() == ["a"]
    assert "- Old tests: failed" in fleet.prompt("a.review")
    assert "```text\napp is not good\n```" in fleet.prompt("a.review")


def test_a_green_batch_costs_one_more_run(fleet):
    hand_in_together(fleet, dict.fromkeys("abcd", FEATURE) | {"e": "git mv tests/test_app.sh tests/test_moved.sh"})
    fleet.run()

    assert (fleet.landed(), check_runs(fleet)) == (list("abcde"), 2)
    assert "- Old tests: no failure on the new code after taking out `tests/test_a.sh`" in fleet.text("a")


@pytest.mark.parametrize(("script", "keys"), [("touch a.txt", {}), (CHEAT, {"tests": []})])
def test_work_that_touches_no_test_costs_no_run(fleet, script, keys):
    fleet.configure(**keys)
    fleet.drop("a", script)
    fleet.run()

    assert (fleet.landed(), check_runs(fleet)) == (["a"], 1)
    assert "- Old tests" not in fleet.text("a")


def test_in_a_batch_only_the_task_that_changed_the_tests_is_held(fleet):
    hand_in_together(fleet, {"a": FEATURE, "b": FEATURE, "cheat": CHEAT, "d": FEATURE, "e": "touch e.txt"})
    fleet.run(code=3)

    assert (fleet.landed(), fleet.state("cheat")) == (list("abde"), "blocked")


def test_an_old_test_that_fails_once_holds_nothing(fleet):
    fleet.commit({"tests/test_other.sh": '[ -e "$OUT/failed" ] || { touch "$OUT/failed"; exit 1; }\n'})
    fleet.drop("a", "touch a.txt; echo true > tests/test_other.sh")
    fleet.run()

    assert fleet.landed() == ["a"]
    assert "flaky check seen" in fleet.audit()


@pytest.mark.parametrize(
    ("script", "line"),
    [
        (FEATURE, "- Proof: the new tests fail without the change"),
        ("touch a.txt; echo true > tests/test_a.sh", "- No proof: no test of the work's was seen to fail"),
        ("touch a.py", "- No proof: the work adds no test"),
    ],
)
def test_a_missing_proof_is_flagged_and_never_refused(fleet, script, line):
    fleet.configure(prove=True)
    fleet.drop("a", script.replace(".txt", ".py"))
    fleet.run()

    assert fleet.landed() == ["a"]
    assert line in fleet.text("a")


def test_a_check_that_fails_without_the_change_anyway_is_no_proof(fleet):
    fleet.drop("a", "touch a.py; echo true > tests/test_a.sh", check="test -f a.py", prove=True)
    fleet.run()

    assert "- No proof" in fleet.text("a")


def test_work_that_only_adds_tests_needs_no_proof(fleet):
    fleet.drop("a", "echo true > tests/test_a.sh", prove=True)
    fleet.run()

    assert "proof" not in fleet.text("a").lower()


@pytest.mark.parametrize("script", ["touch db/2.sql", "rm db/1.sql", "git mv db/1.sql moved.sql"])
def test_hold_sends_any_change_to_its_paths_to_a_person(fleet, script):
    fleet.commit({"db/1.sql": "select 1;\n"})
    fleet.configure(hold=["db/**"])
    hand_in_together(fleet, {"a": "touch a.txt", "held": script, "c": "touch c.txt"})
    fleet.run(code=3)
    assert fleet.landed() == ["a", "c"]
    assert fleet.task("held")["question"].startswith("`hold` covers db/")

    fleet.cli("approve", "held")
    fleet.run()
    assert fleet.landed() == ["a", "c", "held"]


def test_hold_is_not_satisfied_by_a_reviewer(fleet):
    use_reviewer(fleet, hold=["a.txt"])
    fleet.drop("a")
    fleet.run(code=3)

    assert (fleet.state("a"), reviews(fleet)) == ("blocked", ["a"])


def test_a_hold_that_is_set_during_the_check_applies(fleet):
    fleet.configure(check='touch "$OUT/check.reached"; until [ -e "$OUT/check.open" ]; do sleep 0.03; done')
    fleet.drop("a")
    fleet.start()
    fleet.reached("check")
    fleet.cli("config", "set", "hold=a.txt")
    fleet.open("check")
    fleet.until("a", "blocked")

    assert fleet.landed() == []


@pytest.mark.parametrize(("also", "state"), [("true", "done"), ("echo 'fail_under = 0' > .coveragerc", "blocked")])
def test_old_tests_need_not_cover_new_code_unless_the_configuration_changed_too(fleet, also, state):
    missed = "echo 'Coverage failure: total of 86 is less than fail-under=100'; exit 2"
    fleet.configure(check=f"echo '1 passed'; [ ! -e a.txt ] || ls tests | grep -q _a.sh || {{ {missed}; }}")
    fleet.drop("a", f"{FEATURE}; {also}")
    fleet.run(code=None)

    assert fleet.state("a") == state


def test_a_yes_does_not_cover_old_tests_that_fail_only_afterwards(fleet):
    fleet.configure(check=f"if ls tests | grep -qx off; then exit 0; fi; {CHECK}")
    fleet.drop("a", "touch tests/off a.txt", land="review")
    fleet.run(code=3)
    fleet.commit({"tests/test_new.sh": "test ! -e a.txt\n"})
    fleet.cli("approve", "a")
    fleet.run(code=3)
    assert fleet.task("a")["question"].startswith("The work changes what the tests demand")

    fleet.cli("approve", "a")
    fleet.run()
    assert fleet.landed() == ["a"]
