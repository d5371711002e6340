"""Deleting a ref that `git gc` has packed leaves no lock of mdfleet's, and removes nobody else's."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from mdfleet.git.repository import Repository

REF = "refs/mdfleet/t/1"


@pytest.fixture
def repo(bare):
    bare.make_repo()
    repo = Repository(bare.repo)
    repo.set_ref(REF, repo.scratch_commit("HEAD^{tree}", ["HEAD"], "Work"))
    bare.git("pack-refs", "--all")
    (repo.common_dir / REF).parent.mkdir(parents=True, exist_ok=True)
    return repo


@pytest.fixture
def first_deletion_runs(repo, tmp_path, monkeypatch):
    """Returns a function that puts a shell script in place of the first `git update-ref -d`."""

    def install(script):
        once = f'mkdir "{tmp_path}/once" && cd "{repo.common_dir}" && mkdir -p refs/mdfleet/t && {{ {script}; }}'
        shim = tmp_path / "shim" / "git"
        shim.parent.mkdir()
        shim.write_text(f'#!/bin/sh\ncase "$*" in *"update-ref -d"*) {once};; esac\nexec {shutil.which("git")} "$@"\n')
        shim.chmod(0o755)
        monkeypatch.setenv("PATH", f"{shim.parent}:{os.environ['PATH']}")

    return install


def delete_and_be_killed(repo):
    code = "import sys; from mdfleet.git.repository import Repository; Repository(sys.argv[1]).delete_ref(sys.argv[2])"
    assert subprocess.run([sys.executable, "-c", code, repo.root, REF], check=False).returncode == -signal.SIGKILL


def test_a_ref_is_deleted_although_its_packed_copy_names_a_pruned_commit(bare, repo):
    repo.set_ref(REF, repo.scratch_commit("HEAD^{tree}", ["HEAD"], "Later work"))
    bare.git("prune", "--expire=now")

    repo.delete_ref(REF)

    assert bare.git("fsck", "--no-dangling") == ""


def test_a_packed_ref_is_deleted_with_the_lock_that_a_killed_write_left(bare, repo):
    lock = repo.common_dir / f"{REF}.lock"
    lock.touch()

    repo.delete_ref(REF)

    assert not lock.exists() and bare.git("for-each-ref", "refs/mdfleet") == ""


def test_a_git_that_is_killed_in_deleting_a_packed_ref_leaves_no_lock(bare, repo, first_deletion_runs, tmp_path):
    first_deletion_runs(f"touch packed-refs.lock {REF}.lock; kill -9 $$")

    repo.delete_ref(REF)

    assert (tmp_path / "once").exists() and not list(repo.common_dir.rglob("*.lock"))
    assert bare.git("for-each-ref", "refs/mdfleet") == ""


def test_after_mdfleet_and_its_git_are_killed_the_next_deletion_removes_the_locks(bare, repo, first_deletion_runs):
    first_deletion_runs(f"touch packed-refs.lock packed-refs.new {REF}.lock; kill -9 $PPID $$")
    delete_and_be_killed(repo)

    repo.delete_ref("refs/mdfleet/another/1")

    assert not list(repo.common_dir.rglob("*.lock"))
    bare.git("pack-refs", "--all")


@pytest.mark.parametrize("made", ["before", "an hour later"])
def test_a_lock_that_the_killed_git_cannot_have_made_stays(repo, first_deletion_runs, made):
    lock = repo.common_dir / "packed-refs.lock"
    if made == "before":
        lock.touch()
    first_deletion_runs("kill -9 $PPID $$")
    delete_and_be_killed(repo)
    if made == "an hour later":
        lock.touch()
        os.utime(lock, (time.time() + 3600,) * 2)

    repo.delete_ref("refs/mdfleet/another/1")

    assert lock.exists()
