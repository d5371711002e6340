"""An audit commit whose process died, but whose git may still be running."""

import subprocess
import threading
from unittest.mock import Mock

import pytest

from mdfleet.git import index
from mdfleet.git.command import Git
from mdfleet.store.audit import history, recovery
from mdfleet.store.audit.repository import git_dir_option
from support.fleet import wait_for

EVENTS = ["added by a person: dropped into todo/", "started by the supervisor (todo → doing)"]


class Died(Exception):
    pass


@pytest.fixture
def late_update_ref(store, monkeypatch):
    """Interrupts a commit just before it moves HEAD, and returns the arguments of the git that would have moved it."""
    run_git = Git.attempt

    def die_at_update_ref(git, *args, **options):
        if args[0] == "update-ref":
            raise Died(*args)
        return run_git(git, *args, **options)

    store.start("a", "Do it")
    with monkeypatch.context() as patch, pytest.raises(Died) as died:
        patch.setattr(Git, "attempt", die_at_update_ref)
        history.commit(store.board)
    return died.value.args


def test_a_git_that_moves_head_after_the_recovery_neither_fails_the_commit_nor_repeats_its_events(
    store, late_update_ref, monkeypatch
):
    run_git = Git.attempt

    def run_late_git_first(git, *args, **options):
        if args[0] == "diff":
            run_git(git, *late_update_ref)
        return run_git(git, *args, **options)

    monkeypatch.setattr(Git, "attempt", run_late_git_first)
    store.write("todo/b.md", "Another")
    assert store.history("a") == EVENTS


def test_the_lock_of_a_git_that_is_still_running_is_not_removed(store, late_update_ref, monkeypatch):
    monkeypatch.setattr(recovery, "_LOCK_TIMEOUT", 0)
    looks = []
    is_git_running = recovery._is_git_running
    monkeypatch.setattr(recovery, "_is_git_running", lambda layout: looks.append(1) or is_git_running(layout))
    index_lock = store.path(".git/index.lock")
    committer = threading.Thread(target=history.commit, args=[store.board])

    # This git holds the index's lock until its input ends.
    command = ["git", git_dir_option(store.layout), "update-index", "--stdin"]
    with subprocess.Popen(command, cwd=store.layout.root, env=store.fleet.env, stdin=subprocess.PIPE):
        wait_for(index_lock.exists)
        committer.start()
        wait_for(lambda: len(looks) > 2, "the recovery to wait for git")
        assert index_lock.exists()
    committer.join()

    assert not recovery.marker_path(store.layout).exists()
    assert store.history("a") == EVENTS


def test_the_locks_of_a_git_that_was_killed_are_removed(store, late_update_ref, monkeypatch):
    monkeypatch.setattr(recovery, "_LOCK_TIMEOUT", 0)
    for name in ("HEAD.lock", "index.lock", "refs/heads/main.lock"):
        store.path(f".git/{name}").touch()
    assert store.history("a") == EVENTS


def test_a_pack_that_a_killed_git_left_locked_can_be_written_again(store, monkeypatch):
    monkeypatch.setattr(recovery, "_LOCK_TIMEOUT", 0)
    for number in range(9):  # Fewer files would not be stored in a pack.
        store.write(f"todo/t{number}.md", f"Task {number}")
    with monkeypatch.context() as patch, pytest.raises(Died):
        patch.setattr(index, "set_entries", Mock(side_effect=Died))
        history.commit(store.board)
    (pack,) = store.path(".git/objects/pack").glob("*.idx")
    pack.rename(pack.with_suffix(".keep"))

    assert store.history("t0") == EVENTS[:1]
