"""The files that a task links to reach its runs, and stay with it."""

import contextlib
import errno
import os
import re
import sys

import psutil
import pytest

from mdfleet.model.states import Block
from mdfleet.store import retries
from mdfleet.store.attachments import lookup
from mdfleet.store.audit import history, staging
from mdfleet.store.board import Board
from mdfleet.system import files
from mdfleet.system.locks import Lock
from support import crash, experiment
from support.fleet import AGENT

PICTURE = b"\x89PNG\r\n\x00\xff"
# Keeps the run's attachments, since the run folder goes when the task is done.
KEEP = 'cp -r "$MDFLEET_RUN/attachments" "$OUT/$MDFLEET_TASK.got"; cp "$MDFLEET_RUN/TASK.md" "$OUT/TASK.md"'


def put(root, place, data=PICTURE):
    (root / place).parent.mkdir(parents=True, exist_ok=True)
    (root / place).write_bytes(data)


def delivered(fleet, task):
    return {file.name: file.read_bytes() for file in (fleet.out / f"{task}.got").iterdir()}


def attached(store, task):
    task_file = store.board.require(task)
    return {
        found.link.path: found.file.read_bytes()
        for found in lookup.find_attachments(store.board, task_file, task_file.text())
    }


@pytest.mark.slow
def test_linked_files_reach_the_run_and_end_up_beside_the_finished_task(fleet):
    put(fleet.queue, "todo/shot.png")
    put(fleet.queue, "todo/logs/run 1.txt", b"log")
    put(fleet.queue, "assets/2027/Shot.png", b"another")
    put(fleet.queue, "assets/Design notes.md", b"notes")
    text = "![](shot.png) [log](logs/run%201.txt) ![[2027/shot.png|300]] [[design\u00a0notes]] [it](README.md)"
    written = fleet.drop("a", f"{KEEP}; touch a.txt", text).read_bytes()
    put(fleet.queue, "todo/unused.png")
    ignored = fleet.json("status")["ignored"]
    assert [(row["file"], "rename" in row["why"]) for row in ignored] == [("todo/unused.png", False)]
    (fleet.queue / "todo/unused.png").unlink()
    fleet.run()

    expected = {"shot.png": PICTURE, "run 1.txt": b"log", "Shot-2.png": b"another", "Design notes.md": b"notes"}
    assert (delivered(fleet, "a"), fleet.runs()) == (expected, ["a"])
    for read in (fleet.prompt("a"), (fleet.out / "TASK.md").read_text()):
        assert re.findall(rf"\]\(<?{fleet.home}/\S+/attachments/(.*?)>?\)", read) == list(expected)
        assert "[it](README.md)" in read
    assert fleet.file("a", "done").read_bytes().startswith(written)
    committed = fleet.git("ls-files", "todo", "doing", "done", ":!*.gitkeep", cwd=fleet.queue).splitlines()
    assert committed == ["done/a.md", "done/logs/run 1.txt", "done/shot.png"]
    assert fleet.git("status", "--porcelain", cwd=fleet.queue) == ""
    assert os.listdir(fleet.queue / "todo") == os.listdir(fleet.queue / "doing") == [".gitkeep"]


@pytest.mark.slow
def test_links_in_an_answer_and_in_a_note_reach_a_resumed_conversation(fleet):
    fleet.use_fake_claude()
    script = f"""
        if [ "$RUN" = 1 ]; then mdfleet ask "What does it look like?"; else
        await note; mdfleet inbox > "$OUT/inbox"; {KEEP}; touch a.txt; mdfleet done Done; fi
        """
    put(fleet.queue, "todo/first.png")
    fleet.drop("a", script, "![](first.png)")
    fleet.start()
    fleet.until("a", "blocked")
    assert (fleet.queue / "blocked/first.png").read_bytes() == PICTURE
    put(fleet.queue, "blocked/answer.png", b"answer")
    fleet.type_answer("a", "So: ![[answer.png]]")
    fleet.reached("note")
    put(fleet.queue, "todo/note.log", b"note")
    put(fleet.queue, "todo/huge.log", b"")
    os.truncate(fleet.queue / "todo/huge.log", lookup.MAX_BYTES + 1)
    fleet.cli("send", "a", "See [this](note.log) and [that](huge.log).")
    fleet.open("note")
    fleet.until("a", "done")

    assert (delivered(fleet, "a"), fleet.runs()) == (
        {"first.png": PICTURE, "answer.png": b"answer", "note.log": b"note"},
        ["a"] * 2,
    )
    assert "/attachments/answer.png)" in fleet.prompt("a", 2) and "was edited" not in fleet.prompt("a", 2)
    inbox = (fleet.out / "inbox").read_text()
    assert "/attachments/note.log)" in inbox and "`todo/huge.log` is over the limit" in inbox and "first" not in inbox


@pytest.mark.slow
def test_add_attaches_files_for_a_person_and_for_an_agent(fleet):
    put(fleet.root, "one/my shot.png")
    put(fleet.root, "two/my shot.png", b"another")
    script = (
        f'RUN: {KEEP}; echo out > "$OUT/t.log"; mdfleet add Child --attach "$OUT/t.log" -d \'RUN: {KEEP}\' > "$OUT/id"'
    )
    flags = ["--attach", "../one/my shot.png", "--attach", fleet.root / "two/my shot.png"]
    task = fleet.cli("add", "Look", "-d", script, *flags).stdout.strip()
    fleet.run()
    assert delivered(fleet, task) == {"my shot.png": PICTURE, "my shot-2.png": b"another"}
    assert delivered(fleet, (fleet.out / "id").read_text().strip()) == {"t.log": b"out\n"}
    assert f"![my shot.png](../notes/{task}/attachments/my%20shot.png)" in fleet.text(task)


@pytest.mark.slow
def test_a_file_over_the_limit_is_refused_until_it_is_fixed(fleet):
    put(fleet.queue, "todo/big.log", b"")
    os.truncate(fleet.queue / "todo/big.log", lookup.MAX_BYTES + 1)
    for file, cause in {
        "queue/todo/big.log": "limit of 25 MiB",
        "none": "does not exist",
        ".": "no plain file",
    }.items():
        assert cause in fleet.cli("add", "Look", "--attach", file, code=1).stderr
    fleet.drop("a", KEEP, "[log](big.log)")
    fleet.run(code=3)
    assert "`todo/big.log` is over the limit of 25 MiB. Make it smaller" in fleet.file("a", "blocked").read_text()
    put(fleet.queue, "todo/big.log", b"the end")
    fleet.run()
    assert (delivered(fleet, "a"), fleet.runs()) == ({"big.log": b"the end"}, ["a"])


def test_the_limit_for_a_task_counts_all_its_files(store):
    for number in range(5):
        put(store.layout.root, f"todo/{number}.log", b"")
        os.truncate(store.path(f"todo/{number}.log"), lookup.MAX_BYTES)
    with pytest.raises(lookup.BadAttachment, match=r"with `todo/4.log`, .* over the limit of 100 MiB"):
        store.start("a", " ".join(f"[[{number}.log]]" for number in range(5)))


@pytest.mark.slow
def test_the_runs_of_an_experiment_and_a_comparison_get_their_own_tasks_files(fleet):
    fleet.configure(agents={name: {"command": ["sh", str(AGENT)]} for name in ("one", "two")})
    put(fleet.queue, "todo/shot.png", b"for the race")
    fleet.drop("race", f"{KEEP}; touch race.txt", "![](shot.png)", agent=["one", "two"])
    fleet.run(code=3)
    put(fleet.queue, "todo/shot.png", b"for the experiment")
    experiment.drop(fleet, f"{KEEP}; gain 5", text="![](shot.png)")
    fleet.run(code=3)
    shots = {task: delivered(fleet, task)["shot.png"] for task in fleet.runs()}
    assert sorted(shots.values()) == [b"for the experiment", b"for the race", b"for the race"]
    assert [path.parent.name for path in sorted(fleet.queue.glob("*/shot.png"))] == ["blocked", "done"]


def test_tasks_share_a_file_and_a_later_file_of_that_name_overwrites_nothing(store):
    store.write("todo/shot.png", "old")
    store.write("todo/b.md", "![[shot.png]]".encode("utf-16"))
    store.start("a", "![](shot.png)")
    assert store.files() == ["doing/a.md", "doing/shot.png", "todo/b.md", "todo/shot.png"]
    store.start("b")
    store.finish("a")
    assert store.files() == ["doing/b.md", "doing/shot.png", "done/a.md", "done/shot.png"]

    store.write("todo/shot.png", "new")
    store.start("c", "![](shot.png)")
    assert [attached(store, task)["shot.png"] for task in "abc"] == [b"old", b"old", b"new"]
    store.ask("c")
    assert store.path("blocked/shot.png").read_text() == "new"
    store.finish("c")
    store.finish("b")
    assert store.files() == ["done/a.md", "done/b.md", "done/c.md", "done/shot.png"]
    assert [attached(store, task)["shot.png"] for task in "abc"] == [b"old", b"old", b"new"]
    assert "(../notes/c/attachments/shot.png)" in store.text("c")


def test_a_file_follows_a_task_that_a_person_moves_unless_they_bring_a_new_one(store):
    store.write("todo/shot.png", "old")
    store.start("a", "![](shot.png)")
    store.mv("doing/a.md", "blocked")
    store.settle()
    assert (store.files(), store.board.record("a").question.kind) == (
        ["blocked/a.md", "blocked/shot.png"],
        Block.PAUSED,
    )
    store.write("todo/shot.png", "new")
    store.mv("blocked/a.md", "todo")
    store.settle()
    store.start("a")
    assert store.path("doing/shot.png").read_text() == "new"


def test_only_the_queues_ordinary_files_are_attached(store):
    root = store.layout.root
    put(root.parent, "secret.txt")
    put(root.parent, "package.json")
    put(root, "done/package.json")  # another task's
    store.start("other", "Do it.")
    store.path("todo/out.txt").symlink_to(root.parent / "secret.txt")
    store.path("todo/up").symlink_to(root.parent)
    store.path("todo/config.txt").symlink_to("../.git/config")
    os.mkfifo(store.path("todo/pipe"))
    paths = ["../../secret.txt", root.parent / "secret.txt", "/../secret.txt", "out.txt", "up/secret.txt", "config.txt"]
    paths += ["../.git/HEAD", "../mdfleet.toml", "../notes/other/record.json", "../doing/other.md", "other.md", "pipe"]
    paths += ["package.json", "..", "x" * 400, "a%00b"]
    text = " ".join(f"[it]({path})" for path in paths) + " [[other]] [[mdfleet.toml]] [[record.json]] ![[out.txt]]"
    before = set(store.files())
    store.start("a", text)
    assert (attached(store, "a"), set(store.files()) - before) == ({}, {"doing/a.md"})


def test_a_crash_at_any_step_of_a_move_leaves_the_file_beside_its_task(store):
    store.write("todo/shot.png", "it")
    store.start("a", "![](shot.png)")
    history.commit(store.board)
    states = set()
    for _ in crash.after_each_crash(store.layout.root, lambda: (store.restart(), store.ask("a"))):
        store.restart()
        store.reconcile()
        task_file = store.board.require("a")
        assert task_file.path.with_name("shot.png").read_text() == "it"
        states.add(task_file.state)
    assert states == {"doing", "blocked"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts the bytes that a process reads and writes")
def test_a_large_attachment_is_neither_read_nor_written_under_the_boards_lock(store, monkeypatch):
    data = os.urandom(8 * 2**20)
    store.write("todo/video.mp4", data)
    store.write("done/video.mp4", "another task's")
    locked = store.board.locked
    traffic = []

    def bytes_so_far():
        counters = psutil.Process().io_counters()
        return counters.read_chars + counters.write_chars

    @contextlib.contextmanager
    def measured():
        with locked():
            before = bytes_so_far()
            yield
            traffic.append(bytes_so_far() - before)

    monkeypatch.setattr(store.board, "locked", measured)
    store.start("a", "[it](video.mp4)")
    store.ask("a")
    history.commit(store.board)
    store.finish("a")

    assert 0 < max(traffic) < len(data) / 2
    assert store.files() == ["done/a.md", "done/video.mp4"]
    assert attached(store, "a")["video.mp4"] == data
    assert store.fleet.git("rev-parse", "HEAD:blocked/video.mp4", cwd=store.layout.root) == files.digest(data)


def test_another_command_moves_a_task_while_its_large_attachment_is_staged_for_the_audit_trail(store, monkeypatch):
    data = os.urandom(2**20)
    store.write("todo/video.mp4", data)
    store.start("a", "[it](video.mp4)")
    stage = staging.stage

    def retry_then_stage(layout, found):
        if "doing/video.mp4" in found.large:
            assert not Lock(store.layout.private / "board.lock").is_held()
            other_board = Board(store.layout)
            retries.retry(other_board, other_board.require("a"), "ada")
        stage(layout, found)

    monkeypatch.setattr(staging, "stage", retry_then_stage)
    history.commit(store.board)
    assert store.files() == ["todo/a.md", "todo/video.mp4"]

    assert [line.split()[0] for line in store.history("a")] == ["added", "started", "retried"]
    assert store.fleet.git("rev-parse", "HEAD:todo/video.mp4", cwd=store.layout.root) == files.digest(data)
    assert store.fleet.git("status", "--porcelain", cwd=store.layout.root) == ""
    assert "edited by" not in store.fleet.audit()


def test_an_edit_of_a_file_that_stayed_behind_does_not_change_the_one_that_moved(store):
    store.write("todo/shared.png", "old")
    store.write("notes/original.png", "old")
    store.path("todo/symlink.png").symlink_to("../notes/original.png")
    store.write("todo/b.md", "![](shared.png)")
    store.start("a", "![](shared.png) ![](symlink.png)")
    store.write("todo/shared.png", "new")
    store.write("notes/original.png", "new")
    assert attached(store, "a") == {"shared.png": b"old", "symlink.png": b"old"}


def test_a_file_is_not_deleted_for_a_symlink_to_it_in_the_next_folder(store):
    store.write("todo/shot.png", PICTURE)
    store.start("a", "![](shot.png)")
    store.finish("a")
    store.path("todo/shot.png").symlink_to("../done/shot.png")
    retries.retry(store.board, store.board.require("a"), "ada")
    assert attached(store, "a") == {"shot.png": PICTURE}


def test_attachments_move_on_a_file_system_without_hard_links(store, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "link", refuse)
    store.write("todo/shot.png", PICTURE)
    store.start("a", "![](shot.png)")
    assert (store.files(), attached(store, "a")) == (["doing/a.md", "doing/shot.png"], {"shot.png": PICTURE})


def test_a_move_does_not_search_the_whole_queue_for_a_file_that_would_stay_where_it_is(store, monkeypatch):
    store.write("notes/mockup.png", PICTURE)
    store.start("a", "![[mockup.png]] [[No such page]]")
    with monkeypatch.context() as patch:
        patch.setattr(os, "walk", lambda folder: pytest.fail(f"{folder} was searched"))
        store.ask("a")
    assert attached(store, "a") == {"mockup.png": PICTURE}
