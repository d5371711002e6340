"""The morning report: what it lists, and that text from agents stays text."""

import time
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from mdfleet.budgets.accounts import Accounts
from mdfleet.config.layout import Layout
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Question, Work
from mdfleet.model.states import Block, Move
from mdfleet.model.transition import Transition
from mdfleet.model.usage import RunRecord, Usage
from mdfleet.reports.markdown_report import as_markdown
from mdfleet.reports.morning_report import build
from mdfleet.reports.needs import questions
from mdfleet.store import actions, answers
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.store.view import View
from support import experiment, rich_queue
from support.records import set_record

HOUR = 3600


@pytest.fixture
def board(fleet):
    return Board(Layout(fleet.queue))


def ask(fleet, board, task, question="Which?", kind=Block.QUESTION, **fields):
    fleet.drop(task)
    task_file = board.require(task)
    transition = Transition.block(task_file.record, Question(kind, question, **fields))
    return actions.apply(board, task_file, transition, "agent script")


def by_id(items):
    return {item["id"]: item for item in items}


@pytest.mark.slow
def test_a_night_is_reported_as_it_happened(fleet):
    fleet.configure(check="test ! -f bad.txt || { echo found bad.txt; false; }", attempts=2)
    fleet.drop("good", 'echo hi > good.txt; mdfleet done "Said hi"')
    fleet.drop("regretted")
    fleet.drop("bad", "touch bad.txt")
    fleet.drop("study", 'mdfleet done "It is the cache"')
    fleet.drop("reviewed", land="review")
    fleet.drop("asks", '[ $RUN = 2 ] || mdfleet ask "Red or blue?"')
    fleet.run(code=3)
    fleet.type_answer("asks", "Blue")
    fleet.cli("answer", "reviewed", "yes")
    undo = by_id(fleet.json("report")["landed"])["regretted"]["undo"]
    revert = fleet.json(*undo.split()[1:])["id"]
    fleet.run(code=3)

    report = fleet.json("report")
    landed = by_id(report["landed"])
    assert list(landed) == fleet.landed()
    assert landed["good"]["commit"] == fleet.task("good")["commit"]
    assert (landed["good"]["summary"], landed["good"]["undo"]) == ("Said hi", "mdfleet undo good")
    assert "Files: `good.txt`" in landed["good"]["evidence"]
    assert (landed["regretted"]["undone_by"], landed["regretted"]["undo"]) == (revert, None)
    assert [(task["id"], task["undone_by"]) for task in report["undone"]] == [("regretted", revert)]
    assert by_id(report["finished"])["study"]["summary"] == "It is the cache"
    [failure] = report["failed"]
    assert [failure[key] for key in ("id", "failures", "state", "output")] == ["bad", 2, "blocked", "found bad.txt"]
    assert list(by_id(report["questions"])) == ["bad"]
    answers = {(task["id"], task["answer"], task["by"]) for task in report["answered"]}
    assert answers == {("asks", "Blue", "a person"), ("reviewed", "yes", "ada")}
    assert by_id(report["answered"])["asks"]["question"] == "Red or blue?"
    assert (report["spend"]["runs"], report["spend"]["cost_usd"]) == (len(fleet.runs()), None)
    assert (
        "1 thing needs you; 3 landed; 1 undone; 1 failed; tokens unknown, cost unknown." in fleet.cli("report").stdout
    )

    fleet.file("good").unlink()  # done/ may be tidied, and then `undo` no longer knows the task
    undo = by_id(fleet.json("report")["landed"])["good"]["undo"]
    assert undo == f"git revert {landed['good']['commit'][:10]}"


def test_the_history_of_the_first_release_gives_the_same_report(bare):
    rich_queue.restore(bare, Path(__file__).parents[1] / "data/format-1")
    report = build(Board(Layout(bare.queue)), 1)

    assert [(task["id"], task["commit"][:10], task["branch"]) for task in report["landed"]] == [
        ("regretted", "6dbb080802", "main"),
        ("landed", "0657b962b1", "main"),
        ("branched", "c5a02da1b0", "mdfleet/branched"),
        ("undo-regretted-fm9r", "4cc389b79e", "main"),
    ]
    assert [(task["id"], task["why"]) for task in report["finished"]] == [("study", "it changed no file")]
    assert [(task["id"], task["undone_by"]) for task in report["undone"]] == [("regretted", "undo-regretted-fm9r")]
    assert list(by_id(report["failed"])) == ["broken", "failed", "obstructed", "spent", "backs-off"]
    assert [(task["id"], task["answer"], task["by"]) for task in report["answered"]] == [("spec", "yes", "ada")]


def test_a_block_counts_as_a_failure_by_its_kind_and_not_by_its_words(fleet, board):
    ask(fleet, board, "asks", "Go on? That was attempt 1 of 1.")
    ask(fleet, board, "deleted", "Go on? That was attempt 1 of 1.")
    ask(fleet, board, "fails", "Why?", kind=Block.FAILED)
    history.commit(board)
    fleet.file("deleted").unlink()

    assert list(by_id(build(board, 0)["failed"])) == ["fails"]


@pytest.mark.slow
def test_an_experiment_shows_its_progress(fleet, board):
    experiment.drop(fleet, "gain 5", "gain -1")
    fleet.run()

    [reported] = build(board, 0)["experiments"]
    assert [reported[key] for key in ("baseline", "best", "trials", "kept", "trials_in_period")] == [100, 105, 2, 1, 2]
    assert [task["id"] for task in build(board, 0)["landed"]] == ["tune"]
    later = build(board, time.time() + 2)
    assert (later["experiments"], later["landed"], later["spend"]["runs"]) == ([], [], 0)


def test_questions_come_in_order_of_the_work_that_they_hold_up(fleet, board):
    for task in ("alone", "one", "chain"):
        ask(fleet, board, task)
    fleet.drop("a", depends_on=["one"])
    fleet.drop("b", depends_on=["chain"])
    fleet.drop("c", depends_on=["b"])

    assert [(task["id"], task["holds_up"]) for task in questions(View(board))] == [
        ("chain", 2),
        ("one", 1),
        ("alone", 0),
    ]


def test_what_needs_the_user_is_reported_however_old(fleet, board):
    ask(fleet, board, "asks")
    ask(fleet, board, "typed")
    fleet.type_answer("typed", "This one")
    fleet.drop("mine")
    fleet.cli("claim", "mine")
    returned = "## Message\n\nThe check failed.\n"
    handed_in = replace(board.record("mine"), work=Work(handed_in=time.time()))
    board.move(board.require("mine"), Move.HAND_IN, "ada", record=handed_in)
    board.move(board.require("mine"), Move.RETURN, SUPERVISOR, "", returned)
    Accounts(board.layout).cool_down("claude/work", "bad login", "", None, 0, 0)
    fleet.cli("pause")

    report = build(board, time.time() + 2)
    assert list(by_id(report["questions"])) == ["asks"]
    assert {notice["kind"]: notice["text"].split(". ")[0] for notice in report["notices"]} == {
        "pause": "Paused by ada; `mdfleet resume` lets it go on.",
        "account": "claude/work is set aside (bad login)",
        "claim": "mine, claimed by ada, did not land",
        "supervisor": "No supervisor is running; `mdfleet run` goes on with 1 task.",
    }


def test_a_held_landing_needs_the_user(fleet):
    (fleet.repo / "README.md").write_text("an edit in the way\n")
    fleet.drop("held", "echo more >> README.md")
    fleet.start().says("cannot land yet")
    fleet.drop("nudge", "await nudge")
    fleet.reached("nudge")

    [notice] = fleet.json("report")["notices"]
    assert (notice["kind"], notice["task"]) == ("landing", "held")
    assert "README.md" in notice["text"]


def test_an_answer_is_reported_once_with_who_gave_it_and_its_older_question(fleet, board):
    task_file = ask(fleet, board, "odd: by name", "Red or blue?")
    since = time.time()
    answers.answer(board, task_file, "Blue: by far", "ada (dashboard)")

    def reported():
        return [(task["id"], task["question"], task["answer"], task["by"]) for task in build(board, since)["answered"]]

    assert reported() == [("odd: by name", "Red or blue?", "Blue: by far", "ada (dashboard)")]  # from the journal
    history.commit(board)
    assert reported() == [("odd: by name", "Red or blue?", "Blue: by far", "ada (dashboard)")]


def test_time_lost_is_the_wait_after_a_limit_within_the_period(fleet, board):
    now = time.time()

    def run(hours_ago, fault=None, cost=None):
        return RunRecord("claude", None, now - hours_ago * HOUR, 0, Usage(input=10, cost_usd=cost), "work", fault=fault)

    runs_by_task = {
        "began-earlier": (run(20, "usage limit"), run(9, cost=2)),  # 1 hour of it is in the period
        "overlaps": (run(9.5, "usage limit"), run(8)),  # 1.5 hours
        "still-waits": (run(2, "throttled"),),
        "long-ago": (run(30, "usage limit"), run(25)),
        "its-own-fault": (run(5, "failed"), run(4)),
    }
    for task, runs in runs_by_task.items():
        fleet.drop(task)
        set_record(board, task, runs=runs)

    report = build(board, now - 10 * HOUR)
    hours = {row["cause"]: (row["seconds"] / HOUR, row["task_seconds"] / HOUR) for row in report["limits"]["by"]}
    assert hours == {"usage limit": (2, 2.5), "throttled": pytest.approx((2, 2), abs=0.05)}
    assert report["limits"]["waits"] == 3
    assert "until that task's next run" in as_markdown(report)


@pytest.mark.parametrize(
    "text",
    [
        "# Big",
        "1. One",
        "- [x](http://a.test) ![y](z) <script>z</script> **b** ~~s~~",
        "``<b>`",
        "\\`<b>`",
        "`a`` <i>`",
    ],
)
def test_an_agents_words_stay_text_in_markdown(fleet, board, text):
    ask(fleet, board, "asks", text)

    blocks = MarkdownIt("commonmark").enable("strikethrough").parse(as_markdown(build(board, 0)))
    lines = [block.children for block in blocks if block.type == "inline"]
    assert {span.type for line in lines for span in line} == {"text", "code_inline"}
    assert text in ["".join(span.content for span in line) for line in lines]


def test_an_agents_words_stay_text_in_the_terminal(fleet, board):
    ask(fleet, board, "asks", "[red]Wipe\x1b[2J it?[/red] :smile:")

    assert "    [red]Wipe it?[/red] :smile:\n" in fleet.cli("report").stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [("--since soon", "Use 12h"), ("--since 2999-01-01", "still to come"), ("--json --markdown", "not both")],
)
def test_wrong_usage_is_explained(fleet, args, message):
    assert message in fleet.cli("report", *args.split(), code=2).stderr
