"""The wall clock starts out wrong by two days, and jumps when it is corrected."""

import os
import time
from collections import Counter

import pytest

from mdfleet.budgets.admission import Admission
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.model.usage import RunRecord, Usage
from mdfleet.store import control
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from support.fleet import AGENT, replace
from support.records import set_record

TWO_DAYS = 2 * 86400
JUMPS = {"forwards": TWO_DAYS, "backwards": -TWO_DAYS}


def set_wrong_clock(fleet, jump):
    replace(fleet.out / "clock", str(-jump))
    fleet.env["PYTHONPATH"] = str(AGENT.with_name("clock"))


def correct_clock(fleet):
    """Correct the clock, and give existing files the times that the wrong clock would have given them."""
    error = int((fleet.out / "clock").read_text())
    for path in [*fleet.queue.glob("[!.]*/**/*.*"), *fleet.home.glob("queues/*/runs/*/*.md")]:
        os.utime(path, (moment := path.stat().st_mtime + error, moment))
    replace(fleet.out / "clock", "0")


@pytest.mark.slow
@pytest.mark.parametrize("jump", JUMPS.values(), ids=JUMPS)
def test_a_run_survives_a_clock_jump_and_its_notes_are_kept(fleet, jump):
    set_wrong_clock(fleet, jump)
    fleet.configure(attempts=1, timeout="1h")
    fleet.drop(
        "runs",
        """
        [ $RUN != 1 ] || { echo old > "$MDFLEET_RUN/PLAN.md"; exec mdfleet ask "Well?"; }
        await gate; echo new > "$MDFLEET_RUN/PLAN.md"; touch work
        """,
    )
    fleet.start()
    fleet.until("runs", "blocked")
    fleet.type_answer("runs", "Go on")
    fleet.reached("gate")
    correct_clock(fleet)
    fleet.drop("new")
    fleet.until("new", "done")
    fleet.open("gate")
    fleet.until("runs", "done")

    assert fleet.runs() == ["runs", "runs", "new"]
    assert (fleet.queue / "notes/runs/PLAN.md").read_text() == "new\n"
    assert 0 <= fleet.task("runs")["elapsed_seconds"] < 600


@pytest.mark.slow
def test_a_backoff_is_not_extended_by_a_jump_back(fleet):
    set_wrong_clock(fleet, -TWO_DAYS)
    fleet.drop("fails", "[ -e $OUT/mended ] || { await gate; exit 1; }")
    supervisor = fleet.start()
    fleet.reached("gate")
    fleet.cli("pause")
    fleet.open("gate")
    supervisor.says("fails: handed back")
    correct_clock(fleet)
    (fleet.out / "mended").touch()
    fleet.cli("resume")
    fleet.until("fails", "done")


@pytest.mark.slow
def test_resume_still_reenables_an_account_after_a_jump_back(fleet):
    set_wrong_clock(fleet, -TWO_DAYS)
    fleet.use_fake_claude()
    fleet.drop("waits", "[ $RUN != 1 ] || { play no-credit; exit 1; }; begin; work")
    fleet.start().says("no credit")
    correct_clock(fleet)
    fleet.cli("resume")
    fleet.until("waits", "done")


def test_a_clock_jump_neither_extends_a_cooldown_nor_loses_the_days_spending(fleet):
    fleet.configure(daily_budget="$1")
    board, now = Board(Layout(fleet.queue)), time.time()
    admission = Admission(board, Notices(print))
    fleet.drop("task")
    task_file = board.require("task")
    resolved = load_config(board.layout).resolve(task_file.task)

    admission.accounts.cool_down("script", "throttled", "", None, now + TWO_DAYS, now + TWO_DAYS)
    assert admission.assign(task_file, resolved, Counter(), now).agent.name == "script"

    set_record(board, "task", runs=(RunRecord("script", None, now, usage=Usage(cost_usd=2)),))
    admission.start(now)
    assert [bool(admission.shared.day_is_spent(moment)) for moment in (now, now + TWO_DAYS, now)] == [True, False, True]


def test_the_audit_trail_keeps_its_order_across_a_jump_back(fleet, monkeypatch):
    board, real_time_ns = Board(Layout(fleet.queue)), time.time_ns
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: real_time_ns() + TWO_DAYS * 10**9)
        control.pause(board, "ada")
    control.resume(Board(board.layout), "ada")
    assert [entry.intent.event.verb for entry in board.journal.pending().values()] == ["paused", "resumed"]
