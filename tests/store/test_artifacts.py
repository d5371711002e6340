"""A trial's copy of the kept files, when they change under it."""

import pytest

from mdfleet.config.layout import Layout
from mdfleet.store.artifacts import ArtifactStore
from mdfleet.store.run_folder import RunFolder
from mdfleet.system.written_files import Manifest


@pytest.fixture
def store(fleet):
    store = ArtifactStore(Layout(fleet.queue), "tune")
    for commit in ("old", "new"):
        incoming = store.new_incoming()
        incoming.mkdir(parents=True)
        (incoming / "model").write_text(commit)
        store.keep(commit, incoming, Manifest({"model": 3}))
    store.mark_best("new")
    return store


@pytest.fixture
def run(tmp_path):
    run = RunFolder(tmp_path / "run")
    run.private.mkdir(parents=True)
    return run


def test_a_resumed_run_keeps_its_copy_unless_its_commit_has_changed(store, run):
    store.give(run, "old")
    (run.artifacts / "model").write_text("edited")
    store.give(run, "old")
    assert (run.artifacts / "model").read_text() == "edited"
    assert (store.files_of("old") / "model").read_text() == "old"

    store.give(run, "new")
    assert (run.artifacts / "model").read_text() == "new"


def test_the_bests_files_stand_in_for_those_that_made_room_for_them(store, run):
    store.delete_files("old")
    assert store.give(run, "old")
    assert (run.artifacts / "model").read_text() == "new"


def test_nothing_is_given_once_the_user_has_deleted_the_files(store, run):
    store.delete("new")
    assert store.give(run, "new") is None and not run.artifacts.exists()


def test_nothing_is_written_through_a_link_that_an_agent_left(store, run, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    run.artifacts.symlink_to(tmp_path / "elsewhere")
    store.give(run, "new")
    assert (run.artifacts / "model").exists() and not list((tmp_path / "elsewhere").iterdir())
