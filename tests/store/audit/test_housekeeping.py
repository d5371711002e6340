"""The queue's repository and mirror are packed as they grow, and its logs are bounded."""

import os
import shutil

import pytest

from mdfleet.config.layout import Layout
from mdfleet.store.audit import history, housekeeping, repository
from mdfleet.store.board import Board
from support.fleet import kill_all, wait_for


def grow(layout):
    """Make one commit that leaves many loose objects. Git stores them, since mdfleet would write a pack."""
    folder = layout.make(layout.root / "papers")
    for number in range(1500):
        (folder / f"{number}.txt").write_text(f"Paper {number}\n")
    repository.queue_git(layout)("add", "papers")
    history.commit(Board(layout))
    assert housekeeping.is_due(layout)


def loose_objects(layout):
    return len(list(layout.root.glob(".git/objects/??/*")))


def hold_repack(fleet):
    """Make `git repack` wait for the gate `repack`."""
    folder = fleet.root / "bin"
    folder.mkdir()
    wait = 'touch "$OUT/repack.reached"; until [ -e "$OUT/repack.open" ]; do sleep 0.03; done'
    (folder / "git").write_text(
        f'#!/bin/sh\ncase " $* " in *" repack "*) {wait};; esac\nexec {shutil.which("git")} "$@"\n'
    )
    (folder / "git").chmod(0o755)
    fleet.env["PATH"] = f"{folder}:{fleet.env['PATH']}"


@pytest.mark.slow
def test_a_supervisor_packs_the_history(fleet):
    layout = Layout(fleet.queue)
    grow(layout)
    fleet.run()

    assert loose_objects(layout) == 0
    assert not housekeeping.is_due(layout)
    fleet.git("fsck", "--strict", cwd=fleet.queue)


@pytest.mark.slow
def test_without_a_supervisor_it_is_packed_while_commands_go_on_and_also_after_a_crash(fleet):
    layout = Layout(fleet.queue)
    grow(layout)
    hold_repack(fleet)
    fleet.cli("add", "First")
    fleet.reached("repack")
    fleet.cli("add", "Second")
    assert "Second" in fleet.audit()

    wait_for(lambda: not kill_all(fleet.processes()), "the packing to be killed")
    fleet.open("repack")
    fleet.cli("add", "Third")
    wait_for(lambda: not fleet.processes(), "the packing to end")
    assert loose_objects(layout) == 0
    fleet.git("fsck", "--strict", cwd=fleet.queue)
    assert fleet.git("--git-dir", layout.mirror, "rev-parse", "main") == fleet.git("rev-parse", "HEAD", cwd=fleet.queue)


def test_the_oldest_logs_reflog_lines_and_partial_packs_are_deleted(store, monkeypatch):
    monkeypatch.setattr(housekeeping, "_MAX_MIRROR_PACKS", 0)
    monkeypatch.setattr(housekeeping, "_MAX_LOG_BYTES", 250)
    monkeypatch.setattr(housekeeping, "_MAX_REFLOG_LINES", 1)
    store.write("todo/a.md", "Do it")
    history.commit(store.board)
    layout = store.layout
    for age, task in enumerate(["new", "older", "oldest"]):
        layout.make(layout.logs).joinpath(f"{task}.log").write_text("x" * 100)
        os.utime(layout.log(task), (1000 - age, 1000 - age))
    packs = layout.mirror / "objects/pack"
    for name in ("tmp_pack_abandoned", "tmp_pack_in_use"):
        (packs / name).touch()
    os.utime(packs / "tmp_pack_abandoned", (0, 0))
    housekeeping.run_if_due(layout)

    assert sorted(os.listdir(layout.logs)) == ["new.log", "older.log"]
    assert [path.name for path in packs.glob("tmp_*")] == ["tmp_pack_in_use"]
    head = store.fleet.git("rev-parse", "HEAD", cwd=layout.root)
    assert store.fleet.git("reflog", "--format=%H", cwd=layout.root) == head
