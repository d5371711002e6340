"""When a file that appears in todo/ starts, and what becomes of one that cannot."""

import os
import sys
import time

import pytest

from mdfleet.git.command import Git
from mdfleet.model.record import Landing
from mdfleet.store.board_snapshot import BoardSnapshot
from support.records import set_record

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")


@on_linux
def test_a_whole_file_starts_at_the_first_scan(store):
    store.write("todo/a.md", "Do it")
    assert store.reconcile() == ["a"]


@on_linux
def test_a_file_waits_for_its_writer_however_long_and_then_starts_at_once(store):
    with store.path("todo/a.md").open("w") as file:
        assert store.reconcile() == []
        file.write("---\npriority: ")
        file.flush()
        assert store.reconcile(1) == store.reconcile(3600) == []
        file.write("1\n---\nDo it\n")
    assert store.reconcile() == ["a"]


def test_autosave_starts_once_it_has_been_quiet_for_settle(store):
    store.write("todo/a.md", "")
    assert store.reconcile() == store.reconcile(3600) == []
    assert not store.reconciler.pending
    for typed in ("---\n", "---\npriority: hi", "---\npriority: high\n---\nDo it"):
        store.write("todo/a.md", typed)
        assert store.reconcile() == store.reconcile(9) == []
    assert store.files() == ["todo/a.md"]
    assert store.reconciler.next_due == pytest.approx(1)
    assert store.reconcile(1.1) == ["a"]


def test_a_file_seen_empty_only_once_is_still_known_to_be_typed_into(store):
    store.write("todo/a.md", "")
    os.utime(store.path("todo/a.md"), (time.time() - 2,) * 2)
    store.reconcile()
    store.write("todo/a.md", "Do i")
    assert store.reconcile(2) == []
    assert store.reconcile(11) == ["a"]


def test_a_save_by_renaming_is_neither_a_deletion_nor_a_new_file(store):
    store.write("todo/a.md", "Do")
    store.settle()
    store.path("todo/a.md").rename(store.path("todo/a.md~"))
    assert store.reconcile() == []
    store.write("todo/a.md", "Do it")
    store.path("todo/a.md~").unlink()
    assert store.reconcile(0.1) == []
    assert store.reconcile(11) == ["a"]


def test_temp_files_and_conflict_copies_never_run_and_only_the_puzzling_ones_are_named(store):
    silent = [".a.md.swp", "a.md~", "#a.md#", ".#a.md", "4913", "a.md.tmp", "a.md.crdownload", "~$a.md"]
    named = ["a.sync-conflict-20260101-101010-ABCDEFG.md", "a (Ada's conflicted copy 2026-01-01).md", "a.txt"]
    for name in silent + named:
        store.write(f"todo/{name}", "Do it")
    store.path("todo/folder.md").mkdir()
    store.path("todo/link.md").symlink_to("nowhere")
    os.mkfifo(store.path("todo/pipe.md"))

    assert store.settle() == []
    assert set(store.board.scan().ignored) == {f"todo/{name}" for name in [*named, "folder.md", "link.md", "pipe.md"]}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("---\nlabels: [x]\npriority: soon\n---\nDo it\n", "line 3"),
        ("---\nlane: nowhere\n---\nDo it\n", "nowhere"),
        ("---\nagent: clyde\n---\nDo it\n", "claude"),
        ("---\ndepends_on: a\n---\nDo it\n", "a → a"),
        (b"\x89PNG\0\0\0\x01" + b"\xff" * 99, "not text"),
        ("x" * (2**20 + 1), "1 MiB"),
        ("x" * 2**22, "1 MiB"),
    ],
    ids=["value", "lane", "agent", "cycle", "binary", "large", "huge"],
)
def test_a_bad_file_is_told_why_once_stops_no_other_and_comes_back_when_fixed(store, bad, reason):
    store.write("todo/a.md", bad)
    store.write("todo/b.md", "Do it")
    assert store.settle() == ["b"]
    blocked = store.path("blocked/a.md").read_bytes()
    assert reason.encode() in blocked.partition(b"## Question")[2]

    store.restart()
    store.settle()
    assert store.path("blocked/a.md").read_bytes() == blocked

    store.write("blocked/a.md", b"Do it\n\n## Question" + blocked.partition(b"## Question")[2])
    assert store.settle() == ["a", "b"]


def test_a_half_fixed_file_is_told_what_is_still_wrong(store):
    store.write("todo/a.md", "---\npriority: soon\nlane: api\n---\nDo it\n")
    store.settle()
    store.write("blocked/a.md", store.text("a").replace("priority: soon\n", "", 1))
    assert store.settle() == []
    assert "api" in store.text("a").rpartition("## Question")[2]

    store.fleet.lane("api", "src/**")
    assert store.reconcile() == ["a"]


def test_fixing_one_file_of_a_cycle_brings_back_all_of_them(store):
    for task, need in ("ab", "bc", "ca", "da"):
        store.write(f"todo/{task}.md", f"---\ndepends_on: {need}\n---\nDo it\n")
    store.settle()
    assert store.files() == ["blocked/a.md", "blocked/b.md", "blocked/c.md", "todo/d.md"]

    store.write("blocked/c.md", store.text("c").replace("depends_on: a\n", ""))
    assert store.settle() == ["c"]
    assert store.files() == [f"todo/{task}.md" for task in "abcd"]


def test_a_bad_file_that_was_deleted_leaves_its_id_free(store):
    store.write("todo/a.md", "---\npriority: soon\n---\n")
    store.settle()
    store.history("a")
    store.path("blocked/a.md").unlink()
    store.history("a")
    store.write("todo/a.md", "Something else")
    assert store.settle() == ["a"]
    assert store.history("a")[-2:] == ["deleted by a person: from blocked/", "added by a person: dropped into todo/"]


def test_the_order_is_priority_then_most_dependents_then_oldest(store):
    tasks = {"low": "priority: low", "z-old": "", "a-new": "", "needed": "", "urgent": "priority: P0"}
    for age, (task, key) in enumerate({**tasks, "user": "depends_on: needed"}.items()):
        store.write(f"todo/{task}.md", f"---\n{key}\n---\nDo it\n")
        os.utime(store.path(f"todo/{task}.md"), (1e9 + age,) * 2)
    assert store.reconcile() == ["urgent", "needed", "z-old", "a-new", "low"]


def test_a_missing_dependency_waits_in_todo_and_says_for_what(store):
    store.write("todo/b.md", "---\ndepends_on: a\n---\nDo it\n")
    assert store.settle() == []
    assert store.wait("b") == "needs a (no such task)"
    store.start("a", "First")
    assert store.wait("b") == "needs a (doing)"
    store.finish("a")
    assert store.reconcile() == ["b"]


def test_dependencies_stay_met_when_done_is_tidied_however_they_got_there(store):
    store.start("landed", "Do it")
    store.finish("landed")
    store.write("done/by-hand.md", "I did it")
    store.write("todo/broken.md", "---\npriority: soon\n---\n")
    store.settle()
    store.mv("blocked/broken.md", "done")
    store.history("broken")

    for path in store.path("done").iterdir():
        path.unlink()
    store.path("done").rmdir()
    store.history("broken")
    store.write("todo/next.md", "---\ndepends_on: [landed, by-hand, broken]\n---\nDo it\n")
    store.restart()
    assert store.settle() == ["next"]


def test_not_before_holds_a_task_until_its_moment(store):
    store.write("todo/a.md", "---\nnot_before: 2099-01-31 09:00\n---\nDo it\n")
    assert store.settle() == []
    wait = BoardSnapshot(store.board).waits["a"]
    assert wait.why == "not before 2099-01-31 09:00:00"
    assert BoardSnapshot(store.board, wait.until - 1).assign_paths().free == []
    assert BoardSnapshot(store.board, wait.until).assign_paths().free == ["a"]


def test_whether_a_dependency_is_merged_is_found_out_before_the_lock_is_taken(store, monkeypatch):
    git = store.fleet.git
    store.start("base", "Do it")
    store.finish("base")
    git("switch", "-c", "side")
    store.fleet.commit({"base.txt": "done"})
    set_record(store.board, "base", landing=Landing(commit=git("rev-parse", "HEAD"), branch="side"))
    git("switch", "main")
    store.write("todo/next.md", "---\ndepends_on: base\n---\nDo it")
    assert store.reconcile() == []

    git("merge", "side")
    store.reconciler.prefetch()
    monkeypatch.setattr(Git, "attempt", lambda _, *args, **options: pytest.fail(f"git {args} ran under the lock"))
    assert store.reconcile() == ["next"]
