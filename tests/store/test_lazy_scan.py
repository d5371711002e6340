"""Stubs and the task cache save reading files, and never change an answer."""

import os
import random
import time

import pytest

from mdfleet.config.loader import load_config
from mdfleet.model.record import Attempts
from mdfleet.model.states import State
from mdfleet.store import reader, task_cache, view
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.view import View
from mdfleet.system import files
from support.fleet import frontmatter, wait_for
from support.records import set_record


def uncached(store):
    board = Board(store.layout)
    return View(board, snapshot=BoardSnapshot(board))


def ready(store, limit=5):
    """The ready tasks, as a new process finds them. They must be the same as when every file is read."""
    store.let_the_clock_tick("todo")
    store.restart()
    found = [task_file.id for task_file in view.first_ready(store.board, limit)[1]]
    whole, cached = uncached(store), View(Board(store.layout))
    assert found == [task_file.id for task_file in whole.unfinished() if whole.is_ready(task_file)][:limit]
    assert cached.unfinished() == whole.unfinished()
    return found


@pytest.fixture
def long_queue(store):
    """Sixty tasks of priority 3, and their cache."""
    for number in range(60):
        store.write(f"todo/t{number:02}.md", "---\npriority: 3\n---\nDo it\n")
    assert ready(store)[0] == "t00" and store.path(".mdfleet/tasks").exists()
    return store


@pytest.fixture
def loaded(monkeypatch):
    """The names of the files that are read."""
    names = []
    load = reader.load_task_file

    def record_and_load(state, path, signature):
        names.append(path.name)
        return load(state, path, signature)

    monkeypatch.setattr(reader, "load_task_file", record_and_load)
    return names


def test_only_the_front_of_the_line_is_read(long_queue, loaded):
    long_queue.restart()
    view.first_ready(long_queue.board, 3)
    assert sorted(loaded) == [f"t0{number}.md" for number in range(3)]


def test_an_edit_is_seen_though_it_keeps_the_size_and_the_time(long_queue):
    path = long_queue.path("todo/t59.md")
    before = path.stat()
    path.write_text(path.read_text().replace("3", "0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ready(long_queue)[0] == "t59"


def test_two_edits_within_one_tick_of_the_clock_are_both_seen(store, monkeypatch):
    stopped = time.time_ns() // 10**9 * 10**9  # a file system that keeps whole seconds
    monkeypatch.setattr(files, "signature_of", lambda status: (status.st_ino, status.st_size, stopped, stopped))
    monkeypatch.setattr(time, "time_ns", lambda: stopped + 900_000_000)
    for priority in (3, 1):
        store.write("todo/a.md", f"---\npriority: {priority}\n---\n")
        task_file = store.board.require("a")
        assert task_file.task.priority == priority and task_file.stub is None


DAMAGE = {
    "deleted": lambda path: files.remove(path.parent),
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:500]),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"\x03\x90", b"\x04\x90", 30)),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "unwritable": lambda path: (files.remove(path.parent), path.parent.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_changes_nothing(long_queue, damage):
    cache = long_queue.path(".mdfleet/tasks")
    sound = cache.read_bytes()
    DAMAGE[damage](cache)
    assert not cache.is_file() or cache.read_bytes() != sound
    assert ready(long_queue)[0] == ready(long_queue)[0] == "t00"


def test_every_kind_of_task_comes_back_from_the_cache_as_it_was_read(long_queue, loaded):
    kinds = [
        {"budget": "$2", "timeout": "5m", "not_before": "22:00", "labels": ["é"], "check": "make test"},
        {"metric": "./score", "goal": "max", "paths": ["a"], "trials": 3, "budget": "5k"},
        {"kind": "spec", "auto": True},
        {"agent": ["claude", "codex"], "pick": "cheapest"},
    ]
    for number in range(60):
        long_queue.write(f"todo/t{number:02}.md", frontmatter(kinds[number % 4]) + "# Do it\n")
    ready(long_queue)
    loaded.clear()
    cached = View(Board(long_queue.layout)).unfinished()
    assert not loaded
    assert [(e, e.task.lines) for e in cached] == [(e, e.task.lines) for e in uncached(long_queue).unfinished()]


def test_the_cache_shrinks_with_the_queue(long_queue):
    for path in long_queue.path("todo").glob("*.md"):
        path.unlink()
    assert ready(long_queue) == ready(long_queue) == []
    assert b"t00" not in long_queue.path(".mdfleet/tasks").read_bytes()


@pytest.mark.parametrize(("name", "other"), [("__version__", "99"), ("_build_id", lambda: 1)])
@pytest.mark.parametrize("read", [lambda board: view.first_ready(board, 1), View], ids=["the front", "all"])
def test_another_mdfleets_cache_is_not_used(long_queue, loaded, monkeypatch, name, other, read):
    monkeypatch.setattr(task_cache, name, other)
    read(Board(long_queue.layout))
    assert len(loaded) == 60


@pytest.mark.slow
def test_whatever_happens_to_the_board_the_answers_are_those_of_a_full_reading(store, monkeypatch):
    monkeypatch.setattr(task_cache, "MIN_CHANGES", 1)
    chance, ids = random.Random(1), [f"t{number}" for number in range(30)]

    def write(task, folder="todo"):
        keys = {"priority": chance.randint(0, 4), "depends_on": chance.sample(ids, chance.choice([0, 0, 1]))}
        keys |= chance.choice([{}, {}, {"paths": chance.choice(["a", "b", "a/c"])}, {"lane": "unknown"}])
        store.write(f"{folder}/{task}.md", frontmatter(keys) + "Do it\n")

    for task in ids:
        write(task)
    steps = [
        write,
        lambda task: write(task, chance.choice(["done", "blocked"])),
        lambda task: store.path(f"todo/{task}.md").unlink(missing_ok=True),
        lambda task: set_record(store.board, task, attempts=Attempts(retry_at=time.time() + 600), filed=1.0),
        lambda task: [store.start(first) for first in ready(store, 1)],
    ]
    for _ in range(40):
        chance.choice(steps)(chance.choice(ids))
        ready(store, chance.choice([0, 1, 3, None]))
        whole = uncached(store)
        task_file = chance.choice(whole.unfinished())
        assert view.describe(store.board, task_file) == whole.describe(task_file)


@pytest.fixture
def chain(store):
    """`b` and `c` wait for a dependency, so the supervisor's scans skip them."""
    store.write("todo/a.md", "Do it\n")
    store.write("todo/b.md", "---\ndepends_on: a\n---\nDo it\n")
    store.write("todo/c.md", "---\ndepends_on: b\nlane: api\n---\nDo it\n")
    store.fleet.lane("api", "src/**")
    store.let_the_clock_tick("todo")
    wait_for(lambda: store.reconciler.reconcile(store.now).scan.unread.keys() == {"b", "c"})
    return store


def test_a_skipped_task_is_read_when_its_turn_comes_without_any_event(chain):
    chain.start("a")
    chain.finish("a")
    chain.write("todo/b.md", "---\ndepends_on: a\n---\nDo it differently\n")
    snapshot = chain.reconciler.reconcile(chain.now, touched=())
    assert snapshot.scan.unread.keys() == {"c"}
    assert snapshot.scan.task_files["b"].digest == files.digest(chain.path("todo/b.md").read_bytes())


def test_typing_into_a_skipped_task_must_settle_like_any_typing(chain):
    chain.reconcile(after=100)
    chain.write("todo/c.md", "Do it at o")
    assert chain.reconcile() == ["a"]
    assert chain.settle() == ["a", "c"]


def test_skipped_tasks_are_blocked_by_a_cycle_that_another_file_closes(chain):
    chain.write("todo/a.md", "---\ndepends_on: c\n---\nDo it\n")
    chain.settle()
    assert chain.files() == ["blocked/a.md", "blocked/b.md", "blocked/c.md"]


def test_a_skipped_task_is_blocked_when_its_lane_goes(chain):
    for lanes in (chain.layout.lanes, chain.layout.last_good / "lanes"):
        (lanes / "api.md").unlink(missing_ok=True)
    chain.reconciler.reconcile(chain.now, touched=())
    assert chain.board.require("c").state is State.BLOCKED


def test_a_waiting_task_follows_a_link_to_its_repository_when_that_changes(store):
    link = store.fleet.root / "current"
    link.symlink_to("one")
    store.write("todo/a.md", frontmatter({"repo": str(link)}) + "Do it\n")
    store.let_the_clock_tick("todo")
    wait_for(lambda: load_config(store.board.layout) is load_config(store.board.layout))
    store.reconcile()
    link.unlink()
    link.symlink_to("two")
    assert store.reconciler.reconcile(store.now).resolved["a"].repo == str(link.resolve())


def test_a_large_done_folder_is_not_listed(store):
    for name in ["A.MD", "e\u0301.md", *(f"old-{number}.md" for number in range(20))]:
        store.write(f"done/{name}", "Done\n")
    store.write("todo/next.md", "---\ndepends_on: [A, é]\n---\nDo it\n")
    done = store.board.scan().done
    assert done._listed is None and done["A"] == "A.MD" and "next" not in done
    assert ready(store) == ["next"] and len(done) == 22


def test_a_task_is_resolved_again_only_when_it_or_the_settings_change(store):
    def resolved():
        store.let_the_clock_tick("todo")
        wait_for(lambda: load_config(store.layout) is load_config(store.layout))
        return store.reconciler.reconcile(store.now).resolved["a"]

    store.write("todo/a.md", "Do it\n")
    assert resolved() is resolved()
    store.append("mdfleet.toml", "attempts = 7\n")
    assert resolved().attempts == 7
    store.write("todo/a.md", "---\nattempts: 9\n---\nDo it\n")
    assert resolved().attempts == 9
