"""Which passes of the supervisor file a task. Each pass is given its time, and no agent runs."""

import copy
import time
from datetime import datetime, timedelta

import pytest

from mdfleet import Fleet
from mdfleet.config.layout import Layout
from mdfleet.recurring import history, survey
from mdfleet.reports import needs
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.notices import Notices
from mdfleet.store.view import View
from mdfleet.supervisor.failures import Failures
from mdfleet.supervisor.recurring_filer import RecurringFiler
from mdfleet.supervisor.workers import Workers
from mdfleet.system import files
from support.crash import after_each_crash
from support.fleet import replace

HOUR = 3600
DAY = 24 * HOUR


class Queue:
    """Times are in seconds from the midnight after next, so every file was saved before them."""

    def __init__(self, fleet):
        self.root = fleet.queue
        self.midnight = datetime.combine(datetime.now().date() + timedelta(days=2), datetime.min.time()).timestamp()
        self.restart()

    def restart(self):
        self.board = Board(Layout(self.root))
        notices = Notices(print)
        self.filer = RecurringFiler(self.board, Workers(Failures(self.board, notices), print), notices, print, bool)

    def write(self, keys, name="job", text="# A job\n"):
        replace(self.root / "recurring" / f"{name}.md", f"---\n{keys}\n---\n{text}")

    def snapshot(self, seconds):
        with self.board.locked():
            return BoardSnapshot(self.board, time.time() if seconds is None else self.midnight + seconds)

    def unfinished(self):
        return sorted(path.stem for path in self.root.glob("todo/*.md"))

    def files_at(self, seconds, paused=False, finish=True):
        """Make two passes, and return how many tasks they filed."""
        before = len(self.unfinished())
        for _ in range(2):
            self.filer.take_turns(self.snapshot(seconds), (), paused)
        filed = len(self.unfinished()) - before
        if finish:
            self.finish()
        return filed

    def finish(self):
        for task_id in self.unfinished():
            (self.root / f"todo/{task_id}.md").rename(self.root / f"done/{task_id}.md")

    def needs(self, seconds=None):
        return [need.text for need in needs.collect(View(self.board, snapshot=self.snapshot(seconds)))]


@pytest.fixture
def queue(fleet, zone, monkeypatch):
    monkeypatch.setenv("MDFLEET_HOME", str(fleet.home))
    return Queue(fleet)


def test_downtime_and_a_pause_lead_to_one_task_and_not_the_backlog(queue):
    queue.write("every: 02:00")
    assert [queue.files_at(at) for at in (0, 2 * HOUR - 1, 2 * HOUR, 3 * HOUR, 9 * DAY)] == [1, 0, 1, 0, 1]
    assert queue.files_at(12 * DAY, paused=True) == 0
    assert queue.files_at(12 * DAY) == 1


def test_a_new_or_edited_calendar_counts_from_the_save_and_an_interval_starts_at_once(queue, fleet):
    fleet.configure(settle=0)
    earlier = (datetime.now() - timedelta(hours=1)).strftime("%H:%M")
    queue.write(f"every: {earlier}", "calendar")
    queue.write("every: 6h", "interval")
    assert queue.files_at(None) == 1
    queue.write(f"every: {earlier}", "interval")
    assert queue.files_at(None) == 0


def test_an_interval_keeps_its_rhythm_unless_a_turn_is_very_late(queue):
    queue.write("every: 1h")
    times = (0, HOUR + 5, 2 * HOUR + 1, 9.9 * HOUR, 10.1 * HOUR, 10.9 * HOUR)
    assert [queue.files_at(at) for at in times] == [1, 1, 1, 1, 0, 1]


def test_a_clock_that_is_set_back_repeats_no_turn_and_does_not_stop_them(queue):
    queue.write("every: 02:00")
    assert [queue.files_at(at) for at in (2 * HOUR, HOUR, 2 * HOUR)] == [1, 0, 0]
    assert [queue.files_at(at) for at in (400 * DAY, DAY, DAY + 2 * HOUR)] == [1, 0, 1]


@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-31"])
def test_a_skipped_or_repeated_hour_has_one_turn(queue, zone, day):
    zone("Europe/Berlin")
    queue.midnight = datetime.fromisoformat(day).timestamp()
    queue.write("every: 02:30")
    queue.files_at(0)
    assert sum(queue.files_at(quarter * HOUR / 4) for quarter in range(24)) == 1


def test_an_unfinished_task_holds_the_next_back_and_that_is_told(queue):
    queue.write("every: 10m")
    assert [queue.files_at(at, finish=False) for at in (0, 0.5 * HOUR, DAY)] == [1, 0, 0]
    [task_id] = queue.unfinished()
    assert not any("is not finished" in need for need in queue.needs(0.5 * HOUR))
    assert any(f"{task_id}, is not finished" in need for need in queue.needs(DAY))

    # An editor takes the file away while it saves it.
    path = queue.root / f"todo/{task_id}.md"
    path.rename(f"{path}~")
    assert queue.files_at(DAY, finish=False) == 0
    path.with_suffix(".md~").rename(path)
    queue.finish()
    assert queue.files_at(DAY) == 1


def test_a_turn_stays_taken_through_a_cancel_a_rename_and_a_lost_cache(queue):
    queue.write("every: 6h")
    assert queue.files_at(0, finish=False) == 1
    Fleet(queue.root).cancel("job")
    files.remove(queue.root / ".mdfleet")
    (queue.root / "recurring/job.md").rename(queue.root / "recurring/chore.md")
    queue.restart()
    assert queue.files_at(HOUR) == 0
    [listed] = Fleet(queue.root).recurring()
    assert (listed.name, listed.last_state) == ("chore", "cancelled")
    assert queue.files_at(6 * HOUR) == 1


def test_a_file_that_is_renamed_and_edited_at_once_waits_for_its_old_task(queue):
    queue.write("every: 6h")
    assert queue.files_at(0, finish=False) == 1
    (queue.root / "recurring/job.md").unlink()
    queue.write("every: 1h", "chore", "# A job\n\nWith more to it.\n")
    assert queue.files_at(DAY) == 0
    assert queue.files_at(DAY) == 1


def test_an_earlier_task_that_comes_back_is_not_ready_beside_a_later_one(queue):
    queue.write("every: 6h")
    queue.files_at(0)
    queue.files_at(DAY, finish=False)
    [earlier] = queue.root.glob("done/*.md")
    earlier.rename(queue.root / "todo" / earlier.name)
    [wait] = queue.snapshot(DAY).waits.values()
    assert "of the same recurring task" in wait.why


def test_a_cloned_queue_learns_the_last_turn_from_its_tasks(queue):
    queue.write("every: 6h")
    assert queue.files_at(0) == 1
    (queue.root / history.PLACE).unlink()
    assert [queue.files_at(at) for at in (HOUR, 6 * HOUR)] == [0, 1]


def test_a_crash_at_any_step_files_the_turn_once_even_if_its_task_is_then_deleted(queue):
    queue.write("every: 6h")
    crashes = 0
    for _ in after_each_crash(queue.root, lambda: queue.files_at(0, finish=False)):
        crashes += 1
        restarted = copy.copy(queue)
        restarted.restart()
        restarted.snapshot(0)
        filed = restarted.unfinished()
        for task_id in filed:
            (queue.root / f"todo/{task_id}.md").unlink()
        assert len(filed) + restarted.files_at(60) == 1
    assert crashes >= 6


def test_a_file_that_is_being_typed_waits_and_one_that_is_switched_off_files_nothing(queue, fleet):
    fleet.configure(settle=600)
    queue.write("every: 6")
    queue.write("every: 1h\nenabled: false", "off")
    assert queue.files_at(None) == 0
    queue.write("every: 6h")
    assert [queue.files_at(at) for at in (None, 0)] == [0, 1]
    assert Fleet(queue.root).recurring()[1].status == "switched off by `enabled: false`"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("evry: 6h", "line 2: unknown key evry. Did you mean every?"),
        ("priority: 1", "it has no schedule"),
        ("cron: 0 2 * * *", "Write the schedule under `every`"),
        ("every: weekdays\nat: 02:00", "line 3: the key at is not read"),
        ("every: 6h\nonly_if: make stale", "under `when`"),
        ("every: weekdays\nwhen: 02:00", "line 3: when: it takes a command"),
        ("every: 6h\nwhen: |\n  true\nlane: nowhere", "line 5: unknown lane nowhere"),
        ("every: 6h\nbudget: lots", "line 3: budget"),
        ("every: 6h\nmetric: ./score", "an experiment needs a goal"),
        ("every: 6h\ntarget: mian", "has no branch mian"),
    ],
)
def test_a_bad_file_is_named_and_holds_up_no_other(queue, keys, message):
    queue.write(keys, "bad")
    queue.write("every: 6h")
    assert queue.files_at(0) == 1
    [need] = queue.needs(0)
    assert need.startswith("recurring/bad.md files nothing") and message in need


def test_other_files_in_the_folder(queue):
    queue.write("every: */5 * * * *", text="See [the list](checklist.md).")
    for name in ("README.md", ".job.md.swp", "job.md~", "#job.md#", "4913", "checklist.md", "logo.png", "old.txt"):
        (queue.root / "recurring" / name).write_text("Some text")
    found = survey.take(queue.board, queue.snapshot(0)).recurrences
    assert {each.template.name: str(each.template.error) for each in found} == {
        "job": "None",
        "old.txt": "not a .md file. Rename it to old.md to run it.",
    }
