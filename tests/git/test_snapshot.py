"""A snapshot reuses the last tree only if that tree still exists and still matches the files."""

import os

import pytest

from mdfleet.git.pool import Pool
from mdfleet.git.status import GitStatus


@pytest.fixture
def worktree(fleet):
    pool = Pool(str(fleet.repo), fleet.home)
    worktree = pool.lease("refs/mdfleet/t/1")
    worktree.open(pool.repo.tip("main"))
    return worktree


def test_a_snapshot_sees_an_edit_that_keeps_size_and_time(fleet, worktree):
    file = worktree.path / "new"
    file.write_text("one")
    before = worktree.snapshot(None)
    times = file.stat()
    assert worktree.snapshot(None) == before

    file.write_text("two")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))

    assert fleet.git("show", f"{worktree.snapshot(None).tree}:new") == "two"


def test_a_file_that_was_there_only_during_one_snapshot_is_not_in_the_next(fleet, worktree, monkeypatch):
    def then_a_test_writes_a_file(git, status_of=GitStatus.of, **options):
        status = status_of(git, **options)
        (worktree.path / "scratch").write_text("for a moment")
        return status

    (worktree.path / "new").write_text("work")
    with monkeypatch.context() as patch:
        patch.setattr(GitStatus, "of", then_a_test_writes_a_file)
        worktree.snapshot(None)
    (worktree.path / "scratch").unlink()

    assert worktree.snapshot(None).paths == ["new"]


def test_work_is_saved_whole_though_an_earlier_snapshot_of_it_was_pruned(fleet, worktree):
    (worktree.path / "new").write_text("work")
    worktree.repo.scratch_commit(worktree.snapshot(None).tree, ["main"], "As for a check in mid-run")
    fleet.git("gc", "-q", "--prune=now")

    work, _ = worktree.save(None)

    assert fleet.git("show", f"{work}:new") == "work"
