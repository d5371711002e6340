"""Stubs and caches spare reading files, and never change an answer."""

import os
import random
import time

import pytest

from mdfleet.config.loader import load_config
from mdfleet.model.record import Attempts
from mdfleet.model.states import State
from mdfleet.store import caches, reader, view
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.view import View
from mdfleet.system import files
from support.fleet import frontmatter, wait_for
from support.records import set_record


def let_the_clock_tick(desk):
    found = [files.signature(path) for path in desk.path("todo").iterdir()]
    wait_for(lambda: all(map(files.is_reliable, found)))


def uncached(desk):
    board = Board(desk.layout)
    return View(board, snapshot=BoardSnapshot(board))


def ready(desk, limit=5):
    """As a new process would find it. It must be what reading every file gives."""
    let_the_clock_tick(desk)
    desk.restart()
    found = [entry.id for entry in view.first_ready(desk.board, limit)[1]]
    whole, cached = uncached(desk), View(Board(desk.layout))
    assert found == [entry.id for entry in whole.unfinished() if whole.is_ready(entry)][:limit]
    assert cached.unfinished() == whole.unfinished()
    return found


@pytest.fixture
def long(desk):
    """Sixty tasks of priority 3, and their cache."""
    for number in range(60):
        desk.write(f"todo/t{number:02}.md", "---\npriority: 3\n---\nDo it\n")
    assert ready(desk)[0] == "t00" and desk.path(".mdfleet/stubs").exists()
    return desk


@pytest.fixture
def loaded(monkeypatch):
    """The names of the files that are read."""
    names, load = [], reader._load
    monkeypatch.setattr(reader, "_load", lambda state, path, *rest: names.append(path.name) or load(state, path, *rest))
    return names


def test_only_the_front_of_the_line_is_read(long, loaded):
    long.restart()
    view.first_ready(long.board, 3)
    assert sorted(loaded) == [f"t0{number}.md" for number in range(3)]


def test_an_edit_is_seen_though_it_keeps_the_size_and_the_time(long):
    path = long.path("todo/t59.md")
    before = path.stat()
    path.write_text(path.read_text().replace("3", "0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ready(long)[0] == "t59"


def test_two_edits_within_one_tick_of_the_clock_are_both_seen(desk, monkeypatch):
    stopped = time.time_ns() // 10**9 * 10**9  # a file system that keeps whole seconds
    monkeypatch.setattr(files, "signature_of", lambda status: (status.st_ino, status.st_size, stopped, stopped))
    monkeypatch.setattr(time, "time_ns", lambda: stopped + 900_000_000)
    for priority in (3, 1):
        desk.write("todo/a.md", f"---\npriority: {priority}\n---\n")
        entry = desk.board.require("a")
        assert entry.task.priority == priority and entry.stub is None


DAMAGE = {
    "deleted": lambda path: files.remove(path.parent),
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:500]),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"[3,3,", b"[4,4,").replace(b"y\x03", b"y\x04")),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "unwritable": lambda path: (files.remove(path.parent), path.parent.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_caches_change_nothing(long, damage):
    for name in ("stubs", "tasks"):
        DAMAGE[damage](long.path(f".mdfleet/{name}"))
    assert ready(long)[0] == ready(long)[0] == "t00"


def test_every_kind_of_task_comes_back_from_the_cache_as_it_was_read(long, loaded):
    kinds = [
        {"budget": "$2", "timeout": "5m", "not_before": "22:00", "labels": ["é"], "check": "make test"},
        {"metric": "./score", "goal": "max", "paths": ["a"], "trials": 3, "budget": "5k"},
        {"kind": "spec", "auto": True},
        {"agent": ["claude", "codex"], "pick": "cheapest"},
    ]
    for number in range(60):
        long.write(f"todo/t{number:02}.md", frontmatter(kinds[number % 4]) + "# Do it\n")
    ready(long)
    loaded.clear()
    cached = View(Board(long.layout)).unfinished()
    assert not loaded
    assert [(e, e.task.lines) for e in cached] == [(e, e.task.lines) for e in uncached(long).unfinished()]


def test_the_cache_shrinks_with_the_queue(long):
    for path in long.path("todo").glob("*.md"):
        path.unlink()
    assert ready(long) == ready(long) == []
    assert not any(b"t00" in long.path(f".mdfleet/{name}").read_bytes() for name in ("stubs", "tasks"))


@pytest.mark.parametrize(("name", "other"), [("__version__", "99"), ("_build", lambda: 1)])
def test_another_mdfleets_caches_are_not_used(long, loaded, monkeypatch, name, other):
    monkeypatch.setattr(caches, name, other)
    long.restart()
    view.first_ready(long.board, 1)
    View(Board(long.layout))
    assert len(loaded) == 2 * 60


@pytest.mark.slow
def test_whatever_happens_to_the_board_the_answers_are_those_of_a_full_reading(desk, monkeypatch):
    monkeypatch.setattr(caches, "WORTH_SAVING", 1)
    chance, ids = random.Random(1), [f"t{number}" for number in range(30)]

    def write(task, folder="todo"):
        keys = {"priority": chance.randint(0, 4), "depends_on": chance.sample(ids, chance.choice([0, 0, 1]))}
        keys |= chance.choice([{}, {}, {"paths": chance.choice(["a", "b", "a/c"])}, {"lane": "unknown"}])
        desk.write(f"{folder}/{task}.md", frontmatter(keys) + "Do it\n")

    for task in ids:
        write(task)
    steps = [
        write,
        lambda task: write(task, chance.choice(["done", "blocked"])),
        lambda task: desk.path(f"todo/{task}.md").unlink(missing_ok=True),
        lambda task: set_record(desk.board, task, attempts=Attempts(retry_at=time.time() + 600), filed=1.0),
        lambda task: [desk.start(first) for first in ready(desk, 1)],
    ]
    for _ in range(40):
        chance.choice(steps)(chance.choice(ids))
        ready(desk, chance.choice([0, 1, 3, None]))
        whole = uncached(desk)
        entry = chance.choice(whole.unfinished())
        assert view.describe(desk.board, entry) == whole.describe(entry)


@pytest.fixture
def chain(desk):
    """`b` and `c` are asleep."""
    desk.write("todo/a.md", "Do it\n")
    desk.write("todo/b.md", "---\ndepends_on: a\n---\nDo it\n")
    desk.write("todo/c.md", "---\ndepends_on: b\nlane: api\n---\nDo it\n")
    desk.fleet.lane("api", "src/**")
    let_the_clock_tick(desk)
    wait_for(lambda: desk.intake.snapshot(desk.now).scan.unread.keys() == {"b", "c"})
    return desk


def test_a_sleeper_wakes_when_its_turn_comes_without_any_event(chain):
    chain.start("a")
    chain.finish("a")
    chain.write("todo/b.md", "---\ndepends_on: a\n---\nDo it differently\n")
    snapshot = chain.intake.snapshot(chain.now, touched=())
    assert snapshot.scan.unread.keys() == {"c"}
    assert snapshot.scan.entries["b"].digest == files.digest(chain.path("todo/b.md").read_bytes())


def test_typing_into_a_sleeper_must_settle_like_any_typing(chain):
    chain.look(after=100)
    chain.write("todo/c.md", "Do it at o")
    assert chain.look() == ["a"]
    assert chain.settle() == ["a", "c"]


def test_sleepers_are_blocked_by_a_cycle_that_another_file_closes(chain):
    chain.write("todo/a.md", "---\ndepends_on: c\n---\nDo it\n")
    chain.settle()
    assert chain.files() == ["blocked/a.md", "blocked/b.md", "blocked/c.md"]


def test_a_sleeper_is_blocked_when_its_lane_goes(chain):
    for lanes in (chain.layout.lanes, chain.layout.last_good / "lanes"):
        (lanes / "api.md").unlink(missing_ok=True)
    chain.intake.snapshot(chain.now, touched=())
    assert chain.board.require("c").state is State.BLOCKED


def test_a_waiting_task_follows_a_link_to_its_repository_when_that_changes(desk):
    (link := desk.fleet.root / "current").symlink_to("one")
    desk.write("todo/a.md", frontmatter({"repo": str(link)}) + "Do it\n")
    let_the_clock_tick(desk)
    wait_for(lambda: load_config(desk.board.layout) is load_config(desk.board.layout))
    desk.look()
    link.unlink()
    link.symlink_to("two")
    assert desk.intake.snapshot(desk.now).resolved["a"].repo == str(link.resolve())


def test_a_long_done_folder_is_asked_rather_than_listed(desk):
    for name in ["A.MD", "e\u0301.md", *(f"old-{number}.md" for number in range(20))]:
        desk.write(f"done/{name}", "Done\n")
    desk.write("todo/next.md", "---\ndepends_on: [A, é]\n---\nDo it\n")
    done = desk.board.scan().done
    assert done._listed is None and done["A"] == "A.MD" and "next" not in done
    assert ready(desk) == ["next"] and len(done) == 22
