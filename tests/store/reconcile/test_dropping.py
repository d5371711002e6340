"""When a file that appears in todo/ starts, and what becomes of one that cannot."""

import os
import sys
import time

import pytest

from mdfleet.store.board_snapshot import BoardSnapshot

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")


@on_linux
def test_a_whole_file_starts_at_the_first_look(desk):
    desk.write("todo/a.md", "Do it")
    assert desk.look() == ["a"]


@on_linux
def test_a_file_waits_for_its_writer_however_long_and_then_starts_at_once(desk):
    with desk.path("todo/a.md").open("w") as file:
        assert desk.look() == []
        file.write("---\npriority: ")
        file.flush()
        assert desk.look(1) == desk.look(3600) == []
        file.write("1\n---\nDo it\n")
    assert desk.look() == ["a"]


def test_autosave_starts_once_it_has_been_quiet_for_settle(desk):
    desk.write("todo/a.md", "")
    assert desk.look() == desk.look(3600) == []
    assert not desk.reconciler.pending
    for typed in ("---\n", "---\npriority: hi", "---\npriority: high\n---\nDo it"):
        desk.write("todo/a.md", typed)
        assert desk.look() == desk.look(9) == []
    assert desk.files() == ["todo/a.md"]
    assert desk.reconciler.next_due == pytest.approx(1)
    assert desk.look(1.1) == ["a"]


def test_a_file_seen_empty_only_once_is_still_known_to_be_typed_into(desk):
    desk.write("todo/a.md", "")
    os.utime(desk.path("todo/a.md"), (time.time() - 2,) * 2)
    desk.look()
    desk.write("todo/a.md", "Do i")
    assert desk.look(2) == []
    assert desk.look(11) == ["a"]


def test_a_save_by_renaming_is_neither_a_deletion_nor_a_new_file(desk):
    desk.write("todo/a.md", "Do")
    desk.settle()
    desk.path("todo/a.md").rename(desk.path("todo/a.md~"))
    assert desk.look() == []
    desk.write("todo/a.md", "Do it")
    desk.path("todo/a.md~").unlink()
    assert desk.look(0.1) == []
    assert desk.look(11) == ["a"]


def test_temp_files_and_conflict_copies_never_run_and_only_the_puzzling_ones_are_named(desk):
    silent = [".a.md.swp", "a.md~", "#a.md#", ".#a.md", "4913", "a.md.tmp", "a.md.crdownload", "~$a.md"]
    named = ["a.sync-conflict-20260101-101010-ABCDEFG.md", "a (Ada's conflicted copy 2026-01-01).md", "a.txt"]
    for name in silent + named:
        desk.write(f"todo/{name}", "Do it")
    desk.path("todo/folder.md").mkdir()
    desk.path("todo/link.md").symlink_to("nowhere")
    os.mkfifo(desk.path("todo/pipe.md"))

    assert desk.settle() == []
    assert set(desk.board.scan().ignored) == {f"todo/{name}" for name in [*named, "folder.md", "link.md", "pipe.md"]}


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
def test_a_bad_file_is_told_why_once_stops_no_other_and_comes_back_when_fixed(desk, bad, reason):
    desk.write("todo/a.md", bad)
    desk.write("todo/b.md", "Do it")
    assert desk.settle() == ["b"]
    blocked = desk.path("blocked/a.md").read_bytes()
    assert reason.encode() in blocked.partition(b"## Question")[2]

    desk.restart()
    desk.settle()
    assert desk.path("blocked/a.md").read_bytes() == blocked

    desk.write("blocked/a.md", b"Do it\n\n## Question" + blocked.partition(b"## Question")[2])
    assert desk.settle() == ["a", "b"]


def test_a_half_fixed_file_is_told_what_is_still_wrong(desk):
    desk.write("todo/a.md", "---\npriority: soon\nlane: api\n---\nDo it\n")
    desk.settle()
    desk.write("blocked/a.md", desk.text("a").replace("priority: soon\n", "", 1))
    assert desk.settle() == []
    assert "api" in desk.text("a").rpartition("## Question")[2]

    desk.fleet.lane("api", "src/**")
    assert desk.look() == ["a"]


def test_fixing_one_file_of_a_cycle_brings_back_all_of_them(desk):
    for task, need in ("ab", "bc", "ca", "da"):
        desk.write(f"todo/{task}.md", f"---\ndepends_on: {need}\n---\nDo it\n")
    desk.settle()
    assert desk.files() == ["blocked/a.md", "blocked/b.md", "blocked/c.md", "todo/d.md"]

    desk.write("blocked/c.md", desk.text("c").replace("depends_on: a\n", ""))
    assert desk.settle() == ["c"]
    assert desk.files() == [f"todo/{task}.md" for task in "abcd"]


def test_a_bad_file_that_was_deleted_leaves_its_id_free(desk):
    desk.write("todo/a.md", "---\npriority: soon\n---\n")
    desk.settle()
    desk.story("a")
    desk.path("blocked/a.md").unlink()
    desk.story("a")
    desk.write("todo/a.md", "Something else")
    assert desk.settle() == ["a"]
    assert desk.story("a")[-2:] == ["deleted by a person: from blocked/", "added by a person: dropped into todo/"]


def test_the_order_is_priority_then_most_dependents_then_oldest(desk):
    tasks = {"low": "priority: low", "z-old": "", "a-new": "", "needed": "", "urgent": "priority: P0"}
    for age, (task, key) in enumerate({**tasks, "user": "depends_on: needed"}.items()):
        desk.write(f"todo/{task}.md", f"---\n{key}\n---\nDo it\n")
        os.utime(desk.path(f"todo/{task}.md"), (1e9 + age,) * 2)
    assert desk.look() == ["urgent", "needed", "z-old", "a-new", "low"]


def test_a_missing_dependency_waits_in_todo_and_says_for_what(desk):
    desk.write("todo/b.md", "---\ndepends_on: a\n---\nDo it\n")
    assert desk.settle() == []
    assert desk.wait("b") == "needs a (no such task)"
    desk.start("a", "First")
    assert desk.wait("b") == "needs a (doing)"
    desk.finish("a")
    assert desk.look() == ["b"]


def test_dependencies_stay_met_when_done_is_tidied_however_they_got_there(desk):
    desk.start("landed", "Do it")
    desk.finish("landed")
    desk.write("done/by-hand.md", "I did it")
    desk.write("todo/broken.md", "---\npriority: soon\n---\n")
    desk.settle()
    desk.mv("blocked/broken.md", "done")
    desk.story("broken")

    for path in desk.path("done").iterdir():
        path.unlink()
    desk.path("done").rmdir()
    desk.story("broken")
    desk.write("todo/next.md", "---\ndepends_on: [landed, by-hand, broken]\n---\nDo it\n")
    desk.restart()
    assert desk.settle() == ["next"]


def test_not_before_holds_a_task_until_its_moment(desk):
    desk.write("todo/a.md", "---\nnot_before: 2099-01-31 09:00\n---\nDo it\n")
    assert desk.settle() == []
    wait = BoardSnapshot(desk.board).waits["a"]
    assert wait.why == "not before 2099-01-31 09:00:00"
    assert BoardSnapshot(desk.board, wait.until - 1).assign_paths().free == []
    assert BoardSnapshot(desk.board, wait.until).assign_paths().free == ["a"]
