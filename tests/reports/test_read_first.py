"""What the report puts first: the reasons to read a landing, their ranking, and the one-line form of the rest."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from mdfleet.config.layout import Layout
from mdfleet.model import markdown
from mdfleet.model import record as parts
from mdfleet.model.events import SUPERVISOR
from mdfleet.model.record import Approvals, Attempts, Claim, Landing, Question, Review, Verdict, Work
from mdfleet.model.states import Block, Move
from mdfleet.model.transition import Transition
from mdfleet.model.usage import RunRecord
from mdfleet.notify.news import NewsReader
from mdfleet.reports import outline
from mdfleet.reports.markdown_report import as_markdown
from mdfleet.reports.morning_report import build
from mdfleet.store import actions, answers, retries
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from support import rich_queue
from support.browser import Dashboard
from support.records import set_record

BROKEN = parts.TestFindings(changed=("test_a.py",), old_tests_pass=False)
UNPROVED = parts.TestFindings(proved=False)
CHECKED = "- Check: `true` passed in 0s"


@pytest.fixture
def board(fleet):
    return Board(Layout(fleet.queue))


@pytest.fixture
def land(fleet, board):
    """Commit some files, and finish a task with that commit, these lines of evidence and these parts of a record."""

    def land(task, files=None, evidence=CHECKED, **record_parts):
        if not fleet.state(task):
            fleet.drop(task)
        fleet.commit(files or {f"{task}.txt": str(time.time())})
        commit = fleet.git("rev-parse", "HEAD")
        task_file = board.require(task)
        record = replace(
            task_file.record,
            claim=Claim(repo=str(fleet.repo), target="main"),
            work=Work(handed_in=time.time()),
            landing=Landing(commit=commit),
            **record_parts,
        )
        section = markdown.section("Evidence", "> Did it", f"- Commit: {commit} on main\n{evidence}")
        board.move(task_file, Move.FINISH, SUPERVISOR, "landed", section, record)
        return commit

    return land


def kinds(report):
    return {task["id"]: task["kinds"] for task in report["read_first"]}


def verdicts(*names):
    return Review(tuple(Verdict(name, f"said {name}", "codex", "c0ffee") for name in names))


def fail(fleet, board, task):
    """Use up the task's one attempt."""
    if not fleet.state(task):
        fleet.drop(task)
    task_file = board.require(task)
    record = replace(task_file.record, attempts=Attempts(failures=1), runs=(RunRecord("script", None, 1),))
    return actions.apply(board, task_file, Transition.block(record, Question(Block.FAILED, "It failed.")), SUPERVISOR)


def test_five_landings_are_ranked_and_the_rest_take_a_line_after_the_failures(fleet, board, land):
    land("plain")
    land("retried", attempts=Attempts(failures=1))
    land("seen", tests=BROKEN, approvals=Approvals(review=True))
    land("large", {"large.txt": "line\n" * 400})
    land("denied", evidence="- Denied: 3 tool calls")
    land("unproved", tests=UNPROVED)
    land("depends", {"requirements.txt": "requests\n"})
    commit = land("cheat", tests=BROKEN, review=verdicts("approve"))
    fail(fleet, board, "stuck")

    report = fleet.json("report")
    assert list(kinds(report).items()) == [
        ("cheat", ["broken_tests"]),
        ("depends", ["dependencies"]),
        ("unproved", ["no_proof"]),
        ("denied", ["denials"]),
        ("large", ["size"]),
    ]
    assert (report["more_to_read"], len(report["landed"])) == (2, 8)
    assert report["read_first"][0]["commit"] == commit

    text = fleet.cli("report").stdout
    assert [line for line in text.splitlines()[2:] if line[:1].isupper()][:4] == [
        "Needs you",
        "Read first",
        "Failed",
        "Landed",
    ]
    assert "    Why: Changed tests: the old tests fail on the new code. It changed `test_a.py`.\n" in text
    assert f"    Diff: git show {commit[:10]}\n    Undo: mdfleet undo cheat\n" in text
    assert "2 more had reasons" in text
    retried, seen, plain = text.partition("\nLanded\n")[2].partition("\n\n")[0].splitlines()
    assert plain.startswith("  plain  Task plain  (") and plain.endswith(" on main)")
    assert retried.endswith("; retries)") and seen.endswith("; the old tests fail)")


def test_broken_tests_are_in_the_headline_on_the_dashboard_and_on_the_phone_until_undone(fleet, board, land):
    land("unproved", tests=UNPROVED)
    assert outline.headline(build(board, 0)).startswith("Nothing needs you; 1 to read first; 1 landed")
    land("cheat", tests=replace(BROKEN, changed=("<b>test.py",)))
    headline = "2 to read first; the old tests fail on 1 landing; 2 landed; no runs."
    assert outline.headline(build(board, 0)) == headline
    [news] = NewsReader(board, since=0).read([])
    assert news.title == "Read first: cheat changed tests and landed" and "the old tests fail" in news.text
    assert NewsReader(board, since=time.time() + 1).read([]) == []

    with Dashboard(fleet) as dashboard:
        page = dashboard.get("/report").text
        assert headline in page and "<code>&lt;b&gt;test.py</code>" in page and "git show" in page
        page = dashboard.get("/").text
        assert "cheat changed tests" in page and "Nothing needs you" not in page

    set_record(board, "cheat", landing=replace(board.record("cheat").landing, undone_by="revert"))
    report = build(board, 0)
    assert list(kinds(report)) == ["unproved"]
    assert outline.headline(report).startswith("Nothing needs you")
    assert NewsReader(board, since=0).read([]) == []


def test_broken_tests_that_a_person_approved_do_not_need_them_again(board, land):
    land("seen", tests=BROKEN, approvals=Approvals(review=True))
    assert outline.headline(build(board, 0)) == "Nothing needs you; 1 to read first; 1 landed; no runs."


def test_two_reasons_of_one_kind_have_one_label(board, land):
    doubtful = Verdict("approve", "Fine", "codex", "c0ffee", doubt="Is it fast?")
    land("work", review=Review((*verdicts("reject").verdicts, doubtful)))
    report = build(board, 0)
    assert report["read_first"][0]["reasons"][0] == "The reviewer approved it with a doubt: Is it fast?"
    [line] = outline.sections(report | {"read_first": []})["Landed"]
    assert line.aside.endswith("on main; a reviewer's doubts")


def test_a_reviewers_doubts(board, land):
    approved = Approvals(review=True)
    land("at-once", review=verdicts("none", "approve"))
    land("later", review=verdicts("reject", "ask", "reject", "approve"))
    land("overruled", review=verdicts("reject"), approvals=approved)
    land("silent", review=verdicts("none"), approvals=approved)

    assert {task["id"]: task["reasons"] for task in build(board, 0)["read_first"]} == {
        "later": ["The reviewer approved it only after 2 rejections and 1 question. codex said: said reject"],
        "overruled": ["A person approved it over the reviewer's rejection. codex said: said reject"],
        "silent": ["A person approved it with no verdict from the reviewer."],
    }


def test_a_reviewers_words_stay_text_in_markdown(board, land):
    text = "[x](http://a.test) <script>z</script>\n# *b*"
    land("work", review=Review((Verdict("reject", text, "codex", "c0ffee"),)))

    blocks = MarkdownIt("commonmark").parse(as_markdown(build(board, 0)))
    spans = [span for block in blocks if block.type == "inline" for span in block.children]
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    assert any(span.content.endswith(text.replace("\n", " ")) for span in spans)


def test_each_landing_of_a_retried_task_has_its_own_reasons(board, land):
    first = land("twice", tests=BROKEN)
    retries.retry(board, board.require("twice"), "ada")
    land("twice")

    report = build(board, 0)
    assert [task["kinds"] for task in report["landed"]] == [["broken_tests"], []]
    assert [task["commit"] for task in report["read_first"]] == [first]


def test_failed_attempts_count_from_before_the_period_and_before_an_answer(fleet, board, land):
    answers.answer(board, fail(fleet, board, "slow"), "Try harder", "ada")
    for entry in list(board.layout.journal.iterdir()):  # An entry is named for its time, in nanoseconds.
        entry.rename(entry.with_stem(f"{int(entry.stem) - 7200 * 10**9:020}"))
    history.commit(board)
    answers.answer(board, fail(fleet, board, "slow"), "Once more", "ada")
    land("slow")

    report = build(board, time.time() - 3600)
    assert len(report["answered"]) == 1
    assert report["read_first"][0]["reasons"] == ["Retries: it landed after 2 failed attempts."]


def test_a_failed_runs_output_is_shown_and_is_not_taken_for_facts(board, land):
    output = "> assert 1 == 2\n- Denied: 9 tool calls\n- Commit: none\n- Install: this"
    land("cheat", evidence=f"- Old tests: they fail\n\n{markdown.code(output)}", tests=BROKEN)

    [task] = build(board, 0)["read_first"]
    assert (task["evidence"], task["summary"], task["denials"]) == (["Old tests: they fail"], "Did it", 0)
    assert task["output"] == output


def test_the_one_line_form_loses_no_reminder(board, land):
    install = "Install: `uv.lock` changed, so install again"
    flaky = "Check: `make` passed in 2s (flaky: it failed once first)"
    land("a", evidence=f"{CHECKED}\n- {install}\n- Review: approved\n- Escalated: from a to b")
    land("b", evidence=f"- {flaky}\n- {install}")
    land("c", evidence="- Check: none was set")

    sections = outline.sections(build(board, 0))
    assert [(item.head, *item.lines) for item in sections["Warnings"]] == [(install, "From a, b"), (flaky, "From b")]
    assert sections["Landed"][2].aside.endswith("; no check")


def test_lock_files_and_renames_are_small(fleet, board, land):
    land("many", {f"old/{number}.txt": f"file {number}\n" * 3 for number in range(20)})
    fleet.git("mv", "old", "new")
    land("renames")
    land("locks", dict.fromkeys(("uv.lock", "web/package-lock.json", "go.sum", "pnpm-lock.yaml"), "line\n" * 999))
    land("odd", {"a\tb\n.bin": "\0" * 999, "z.txt": "line\n" * 300})

    assert {task["id"]: task["reasons"] for task in build(board, 0)["read_first"]} == {
        "many": ["Large size: 60 lines in 20 files."],
        "odd": ["Large size: 300 lines in 2 files."],
    }


def test_a_commit_or_repository_that_is_gone_leaves_the_other_reasons(fleet, board, land):
    land("kept", {"kept.txt": "line\n" * 400})
    land("pruned", {"large.txt": "line\n" * 400}, tests=UNPROVED)
    fleet.git("reset", "-q", "--hard", "HEAD^")
    fleet.git("reflog", "expire", "--expire=now", "--all")
    fleet.git("update-ref", "-d", "ORIG_HEAD")
    fleet.git("prune")
    report = build(board, 0)
    assert kinds(report) == {"pruned": ["no_proof"], "kept": ["size"]}
    assert report["read_first"][0]["diff"] is None

    shutil.rmtree(fleet.repo / "queue/notes/kept")
    assert kinds(build(board, 0))["kept"] == ["size"]
    shutil.rmtree(fleet.repo / ".git")
    assert kinds(build(board, 0)) == {"pruned": ["no_proof"]}


def test_the_first_releases_landings_have_their_diffs(bare):
    rich_queue.restore(bare, Path(__file__).parents[1] / "data/format-1")
    report = build(Board(Layout(bare.queue)), 1)

    assert report["read_first"] == []
    assert [task["diff"] for task in report["landed"]] == [
        f"git show {task['commit'][:10]}" for task in report["landed"]
    ]
