"""A second opinion: `reviewer`."""

import pytest

from support.fleet import FAKE_CLAUDE, wait_for
from support.reviews import CRITIC, reviewed_by, reviews, use_reviewer

APPEND = 'echo "round $RUN" >> "$MDFLEET_TASK.txt"'


@pytest.fixture
def fleet(fleet):
    return use_reviewer(fleet, check="true")


def nothing_is_left(fleet):
    assert fleet.git("for-each-ref", "refs/mdfleet") == ""
    assert not list(fleet.queue.glob("*/*.review-*"))


def test_a_rejection_goes_to_the_author_and_the_changed_work_is_reviewed_again(fleet):
    review = """
        echo "$MDFLEET_STAGE" > "$OUT/stage"
        if grep -q 'round 2' a.txt; then mdfleet approve It is whole; else mdfleet reject 'Add `round 2`'; fi
    """
    fleet.drop("a", APPEND, reviewed_by(review), attempts=1)
    fleet.run()

    assert fleet.landed() == ["a"]
    assert (fleet.runs(), reviews(fleet)) == (["a", "a"], ["a", "a"])
    assert (fleet.out / "stage").read_text() == "review\n"
    assert "> Add `round 2`" in fleet.prompt("a", 2)
    assert "> Add `round 2`" in fleet.prompt("a.review", 2)
    evidence = fleet.text("a").partition("## Evidence")[2]
    assert "- Review: critic rejected: Add `round 2`\n- Review: critic approved: It is whole\n" in evidence
    assert "- Agent: script\n" in evidence
    assert fleet.task("a")["agent"] == "script"
    assert "Mdfleet-Agent: script" in fleet.git("log", "-1")
    assert "a: handed back by reviewer critic" in fleet.audit()
    assert "a: approved by reviewer critic: It is whole" in fleet.audit()
    assert {row["name"]: row["runs"] for row in fleet.json("usage")["by"]["agent"]} == {"script": 2, "critic": 2}
    assert fleet.json("report")["needs"] == []
    nothing_is_left(fleet)


def test_the_reviewer_gets_the_task_the_evidence_and_the_diff_but_nothing_of_the_authors(fleet):
    fleet.commit({".gitignore": "*.log\n"})
    author = """
        echo new-line > a.txt; echo scratch > a.log
        echo "private-$((1 + 1))" | tee "$MDFLEET_RUN/PLAN.md"
        mdfleet done "My summary"
    """
    review = 'cat "$MDFLEET_RUN"/PLAN.md > "$OUT/plan"; ls > "$OUT/files"; mdfleet approve Fine'
    fleet.drop("a", author, "Write the line.\n" + reviewed_by(review))
    fleet.run()

    prompt = fleet.prompt("a.review")
    for expected in ("Write the line.", "> My summary", "- Check: `true` passed", "+new-line", "mdfleet reject"):
        assert expected in prompt
    assert "private-2" not in prompt + (fleet.out / "plan").read_text()
    assert (fleet.out / "files").read_text().split() == ["README.md", "a.txt"]


def test_a_reviewer_can_land_nothing(fleet):
    review = """
        echo mine > a.txt; echo mine > extra.txt; git add -A; git commit -qm Mine
        ! mdfleet done Mine 2> "$OUT/done"
        ! mdfleet add "More work" 2> "$OUT/add"
        ! mdfleet send a "Change it" 2> "$OUT/send"
        mdfleet approve Fine
    """
    fleet.drop("a", text=reviewed_by(review))
    fleet.run()

    assert (fleet.runs(), "mdfleet reject" in (fleet.out / "send").read_text()) == (["a"], True)
    assert fleet.git("show", "--format=", "--name-only") == "a.txt"
    assert (fleet.repo / "a.txt").read_text() == "a\n"
    assert "mdfleet approve" in (fleet.out / "done").read_text()
    assert "cannot file tasks" in (fleet.out / "add").read_text()


def test_an_author_cannot_approve_its_own_work(fleet):
    author = """
        echo a > a.txt
        ! mdfleet approve a 2> "$OUT/error"
        echo '{"kind": "approve", "text": "Mine"}' > "$MDFLEET_RUN/.mdfleet/outbox/1.json"
    """
    fleet.configure(review_rounds=1)
    fleet.drop("a", author, reviewed_by("mdfleet reject No"))
    fleet.run(code=3)

    assert "not for use inside a run" in (fleet.out / "error").read_text()
    assert fleet.landed() == []


@pytest.mark.parametrize("review", ["echo I approve", "exit 1", "mdfleet approve ' '", "kill -9 $$"])
def test_no_verdict_is_never_an_approval(fleet, review):
    fleet.drop("a", text=reviewed_by(review), attempts=1)
    fleet.run(code=3)

    assert fleet.landed() == []
    assert fleet.task("a")["question"].startswith("The reviewer gave no verdict.")
    assert [task["id"] for task in fleet.json("report")["questions"]] == ["a"]
    assert "+a" in fleet.text("a")

    fleet.cli("approve", "a")
    fleet.run()
    assert (fleet.landed(), fleet.runs(), reviews(fleet)) == (["a"], ["a"], ["a"])
    assert "- Review: a person approved" in fleet.text("a")


def test_a_reviewer_that_says_both_has_rejected(fleet):
    fleet.configure(review_rounds=1)
    fleet.drop("a", text=reviewed_by("mdfleet reject Wrong\nmdfleet approve Right"))
    fleet.run(code=3)

    assert "rejected" in fleet.task("a")["question"]


def test_a_conversing_reviewer_is_reminded_once(fleet):
    fleet.configure(reviewer="claude:big", agents={"claude": FAKE_CLAUDE})
    script = """
        if [ "$MDFLEET_STAGE" = work ]; then echo a > a.txt; exit; fi
        begin; reply 10
        if [ "$RUN" = 3 ]; then mdfleet approve Fine > /dev/null; fi
        finish 0.25
    """
    fleet.drop("a", script)
    fleet.run()

    assert fleet.landed() == ["a"]
    assert "--model big" in fleet.args("a", 2)
    assert "--resume" not in fleet.args("a", 2)
    assert fleet.prompt("a", 3).startswith("Go on with the review.")


def test_a_person_decides_after_the_last_round(fleet):
    fleet.configure(review_rounds=2)
    fleet.drop("a", APPEND, reviewed_by('mdfleet reject "Not in round $ROUND"'))
    fleet.run(code=3)
    assert (len(fleet.runs()), len(reviews(fleet))) == (2, 2)
    assert "That was round 2 of 2. Land this on main?" in fleet.task("a")["question"]

    fleet.cli("answer", "a", "Try harder")
    fleet.run(code=3)
    assert (len(fleet.runs()), len(reviews(fleet))) == (4, 4)

    fleet.type_answer("a", "yes")
    fleet.run()
    assert (fleet.landed(), len(reviews(fleet))) == (["a"], 4)


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize("answer", ["yes", "Only on Sundays"])
def test_the_answer_to_a_reviewers_question_goes_to_a_new_review(fleet, answer, typed):
    review = 'if [ "$ROUND" = 1 ]; then mdfleet ask "Is it meant?" --option yes; else mdfleet approve Fine; fi'
    fleet.drop("a", text=reviewed_by(review))
    fleet.run(code=3)
    assert (fleet.task("a")["question"], fleet.task("a")["options"]) == ("Is it meant?", ["yes"])

    if typed:
        fleet.type_answer("a", answer)
    else:
        fleet.cli("answer", "a", answer)
    fleet.run()

    assert (fleet.landed(), fleet.runs(), reviews(fleet)) == (["a"], ["a"], ["a", "a"])
    assert f"Their answer:\n\n> {answer}" in fleet.prompt("a.review", 2)
    assert "too late" not in fleet.text("a")


def test_an_edit_beside_the_answer_goes_to_the_author(fleet):
    review = 'if [ "$ROUND" = 1 ]; then mdfleet ask Why; else mdfleet approve Fine; fi'
    fleet.drop("a", text=reviewed_by(review))
    fleet.run(code=3)
    fleet.file("a").write_text(fleet.text("a").replace("# Task a", "# Task a, and more") + "Because\n")
    fleet.run()

    assert (fleet.landed(), fleet.runs()) == (["a"], ["a", "a"])


def test_default_answers_do_not_keep_reviews_going(fleet):
    fleet.configure(review_rounds=2)
    fleet.drop("a", text=reviewed_by("mdfleet ask Which --default This --after 0.01s"))
    fleet.run(code=3)

    assert (fleet.state("a"), fleet.runs(), reviews(fleet)) == ("blocked", ["a"], ["a", "a"])


def test_a_review_holds_up_no_other_landing(fleet):
    fleet.drop("slow", text=reviewed_by("await review\nmdfleet approve Fine"))
    fleet.start()
    fleet.reached("review")
    fleet.drop("quick")
    fleet.drop("plain", reviewer="none")
    fleet.until("quick", "done")
    fleet.until("plain", "done")
    assert fleet.task("slow")["status"] == "in review"

    fleet.open("review")
    fleet.until("slow", "done")
    assert sorted(reviews(fleet)) == ["quick", "slow"]


def test_a_review_goes_ahead_of_tasks_that_have_not_started(fleet):
    fleet.configure(max_concurrent=1, check='until [ -e "$OUT/b.reached" ]; do sleep 0.03; done')
    fleet.drop("a", text=reviewed_by('echo review >> "$OUT/runs"; mdfleet approve Fine'), priority=1)
    fleet.drop("b", "await b", reviewer="none", priority=1)
    fleet.drop("c", reviewer="none")
    fleet.start()
    fleet.reached("b")
    fleet.until("a.review-1", "todo")
    fleet.open("b")
    fleet.until("c", "done")

    assert fleet.runs() == ["a", "b", "review", "c"]


def test_work_that_is_sent_back_after_its_approval_is_reviewed_again(fleet):
    review = '[ "$ROUND" = 2 ] || await review\nmdfleet approve Fine'
    fleet.drop("a", 'echo "run $RUN" > README.md', reviewed_by(review))
    fleet.start()
    fleet.reached("review")
    fleet.commit({"README.md": "a conflict\n"})
    fleet.open("review")
    fleet.until("a", "done")

    assert reviews(fleet) == ["a", "a"]
    assert "+run 2" in fleet.prompt("a.review", 2)
    assert "- Review: critic approved an earlier version: Fine\n- Review: critic approved: Fine" in fleet.text("a")


def test_a_note_during_the_review_stops_it_and_reaches_the_author(fleet):
    fleet.drop("a", APPEND, reviewed_by('[ "$ROUND" = 2 ] || await review\nmdfleet approve Fine'))
    fleet.start()
    fleet.reached("review")
    fleet.cli("send", "a", "Also do this")
    fleet.until("a", "done")

    assert "Also do this" in fleet.prompt("a", 2)
    assert "Also do this" in fleet.prompt("a.review", 2)


@pytest.mark.parametrize(
    ("command", "state"),
    [(("cancel", "a"), None), (("pause", "a"), "blocked"), (("cancel", "a.review-1"), "blocked")],
)
def test_stopping_a_task_or_its_review_stops_the_reviewer_and_lands_nothing(fleet, command, state):
    fleet.drop("a", text=reviewed_by("mdfleet approve Fine\nawait review"))
    fleet.start()
    fleet.reached("review")
    fleet.cli(*command)

    wait_for(lambda: fleet.state("a") == state and fleet.state("a.review-1") is None, "the review to end")
    wait_for(lambda: not any(process.info["name"] == "sh" for process in fleet.processes()), "the reviewer to end")
    assert fleet.landed() == []


def test_a_review_that_died_with_its_supervisor_is_made_again(fleet):
    fleet.drop("a", text=reviewed_by('[ "$ROUND" = 2 ] || await review\nmdfleet approve Fine'))
    supervisor = fleet.start()
    fleet.reached("review")
    supervisor.kill()
    fleet.run()

    assert (fleet.landed(), fleet.runs(), reviews(fleet)) == (["a"], ["a"], ["a", "a"])
    nothing_is_left(fleet)


@pytest.mark.parametrize("raise_it", [("answer", "a", "$5"), ("config", "set", "budget=$5")])
def test_a_review_is_paid_from_the_tasks_budget(fleet, raise_it):
    fleet.use_fake_claude()
    fleet.configure(budget="$1")
    fleet.drop("a", "begin; work 1.5")
    fleet.run(code=3)
    assert "used up its budget" in fleet.task("a")["question"]
    assert reviews(fleet) == []

    fleet.cli(*raise_it)
    fleet.run()
    assert (fleet.landed(), fleet.runs(), reviews(fleet)) == (["a"], ["a"], ["a"])


def test_no_review_starts_once_the_days_budget_is_spent(fleet):
    fleet.use_fake_claude()
    fleet.configure(daily_budget="$1")
    fleet.drop("a", "begin; work 1.5")
    fleet.start()
    wait_for(lambda: fleet.state("a.review-1") and "budget" in fleet.task("a.review-1")["status"], "the review to wait")
    assert reviews(fleet) == []

    fleet.configure(daily_budget="$5")
    fleet.until("a", "done")


def test_a_reviewer_that_is_not_installed_is_reported_and_can_be_replaced(fleet):
    fleet.configure(reviewer="gone", agents={"gone": {"command": ["no-such-program"]}})
    fleet.drop("a")
    assert "a is waiting: in review, which waits: gone cannot run" in fleet.run(code=3)
    assert fleet.landed() == []
    assert "no-such-program is not installed" in fleet.cli("report").stdout

    fleet.configure(reviewer="critic")
    fleet.run()
    assert (fleet.landed(), fleet.runs()) == (["a"], ["a"])


def test_a_lane_or_a_task_names_its_own_reviewer(fleet):
    fleet.configure(reviewer="", agents={"other": CRITIC})
    fleet.lane("core", "in-lane.txt", reviewer="other")
    fleet.drop("in-lane", lane="core")
    own = fleet.json("add", "own", "--reviewer", "critic", "--description", "RUN: touch own.txt")["id"]
    fleet.drop("neither")
    fleet.run()

    assert "- Review: other approved" in fleet.text("in-lane")
    assert "- Review: critic approved" in fleet.text(own)
    assert "- Review:" not in fleet.text("neither")


def test_a_persons_name_is_no_reviewer_but_a_misspelt_agent_is_refused(fleet):
    fleet.configure(reviewer="")
    fleet.drop("note", reviewer="Ada Lovelace", reviewed="never", effort="2 days", escalate="to Bob")
    fleet.drop("people", reviewer=["Ada", "Bob"], tests_changed="yes")
    fleet.drop("typo", reviewer="critc")
    fleet.drop("model", reviewer="opus")
    fleet.drop("two", reviewer=["critic", "script"])
    fleet.run(code=3)

    assert sorted(fleet.landed()) == ["note", "people"]
    assert "it takes one agent, not 2" in fleet.task("two")["question"]
    assert "- Warning: `reviewer: Ada Lovelace` names no agent" in fleet.text("note")
    assert "like claude:opus" in fleet.task("model")["question"]
    assert "unknown agent critc. Did you mean critic?" in fleet.task("typo")["question"]
    assert "unknown agent" in fleet.cli("config", "set", "reviewer=Ada", code=1).stderr


def test_an_agent_cannot_drop_the_review_of_its_task_or_of_one_that_it_files(fleet):
    script = f"""
        touch a.txt
        [ "$RUN" = 1 ] || exit 0
        ! mdfleet add child --reviewer none 2> "$OUT/error"
        sed -i 's/^priority: .*/reviewer: none/' {fleet.queue}/doing/a.md
    """
    fleet.drop("a", script, priority=2)
    fleet.run()

    assert reviews(fleet) == ["a"]
    assert "takes `reviewer` from its parent" in (fleet.out / "error").read_text()


def test_a_task_that_leaves_its_lane_midway_keeps_the_lanes_reviewer(fleet):
    fleet.configure(reviewer="")
    fleet.lane("core", "a.txt", reviewer="critic")
    fleet.drop(
        "a", f"touch a.txt\n[ $RUN != 1 ] || sed -i '/^lane:/d' {fleet.queue}/doing/a.md", lane="core", priority=2
    )
    fleet.run()

    assert (fleet.landed(), reviews(fleet)) == (["a"], ["a"])


def test_with_land_review_a_person_is_asked_after_the_reviewer(fleet):
    fleet.drop("a", land="review")
    fleet.run(code=3)
    assert "- Review: critic approved: Fine" in fleet.text("a")

    fleet.cli("approve", "a")
    fleet.run()
    assert (fleet.landed(), reviews(fleet)) == (["a"], ["a"])


def test_a_branch_is_reviewed_but_an_undo_is_not(fleet):
    fleet.drop("a")
    fleet.drop("b", land="branch")
    fleet.run()
    fleet.cli("undo", "a")
    fleet.run()

    assert sorted(reviews(fleet)) == ["a", "b"]
    assert not (fleet.repo / "a.txt").exists()
    assert fleet.landed("mdfleet/b")[-1] == "b"


def test_work_done_by_hand_goes_back_to_its_person(fleet):
    fleet.drop("a", text=reviewed_by("mdfleet reject More"))
    worktree = fleet.json("claim", "a")["worktree"]
    fleet.call("touch", "a.txt", cwd=worktree)
    fleet.cli("done", "--task", "a", "Done")
    fleet.run(code=3)

    assert (fleet.task("a")["phase"], fleet.runs()) == ("by hand", [])
    assert "> More" in fleet.text("a")


def test_reject_outside_a_run_names_the_command_for_a_person(fleet):
    assert "mdfleet answer ID" in fleet.cli("reject", "a", code=1).stderr


def test_a_doubt_that_remains_puts_the_landing_among_those_to_read_first(fleet):
    fleet.drop("a", text=reviewed_by("mdfleet approve Fine --doubt 'It may be slow'"))
    fleet.drop("b")
    fleet.run()

    [landing] = fleet.json("report")["read_first"]
    assert (landing["id"], landing["reasons"]) == ("a", ["The reviewer approved it with a doubt: It may be slow"])
    assert "- Review: critic still doubts: It may be slow" in fleet.text("a")


def test_the_reviewer_gets_all_of_a_task_that_uses_mdfleets_headings(fleet):
    fleet.drop("a", text=f"## Evidence\n\nIt crashes.\n\n## Question\n\n{'Why? ' * 1000}Keep the old flag.\n")
    fleet.run()

    assert "It crashes." in fleet.prompt("a.review")
    assert "Keep the old flag." in fleet.prompt("a.review")


def test_a_person_decides_if_the_review_cannot_be_filed(fleet):
    long_id = "x" * 195
    fleet.drop(long_id)
    fleet.drop("a.review-1", reviewer="none")
    fleet.drop("a")
    fleet.run(code=3)
    assert "the task's id leaves no room" in fleet.task(long_id)["question"]
    assert "there is already a task a.review-1" in fleet.task("a")["question"]

    fleet.cli("approve", long_id)
    fleet.cli("answer", "a", "Again")
    fleet.run()
    assert (sorted(fleet.landed()), reviews(fleet)) == (["a", "a.review-1", long_id], ["a"])


def test_a_lanes_model_is_not_given_to_another_agent_that_reviews(fleet):
    fleet.lane("core", "a.txt", model="small")
    fleet.drop("a", text=reviewed_by('mdfleet approve "[$MDFLEET_MODEL]"'), lane="core")
    fleet.run()

    assert "- Review: critic approved: []\n- Agent: script (small)" in fleet.text("a")


def test_held_work_for_a_branch_is_not_said_to_land_on_the_target(fleet):
    fleet.configure(reviewer="", hold=["a.txt"])
    fleet.drop("a", land="branch")
    fleet.run(code=3)

    assert "Land this on a branch of its own?" in fleet.task("a")["question"]
