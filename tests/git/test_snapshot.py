"""A snapshot shows the files as they are. Only a worktree that has not changed since its save needs none."""

import os

import pytest

from mdfleet.git.pool import Pool
from support.fleet import wait_for

REF = "refs/mdfleet/t/1"


@pytest.fixture
def pool(fleet):
    return Pool(str(fleet.repo), fleet.home)


@pytest.fixture
def worktree(pool):
    worktree = pool.lease(REF)
    worktree.open(pool.repo.tip("main"))
    return worktree


def save_when_settled(worktree):
    """A file's signature can be trusted only once the file system's clock has ticked."""
    wait_for(lambda: worktree.tidy().is_reliable)
    work, snapshot = worktree.save(None)
    assert worktree.unchanged_since_save() == snapshot
    return work


def test_a_snapshot_sees_an_edit_that_keeps_size_and_time(fleet, worktree):
    file = worktree.path / "new"
    file.write_text("one")
    before = worktree.snapshot(None)
    times = file.stat()
    assert worktree.snapshot(None) == before

    file.write_text("two")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))

    assert fleet.git("show", f"{worktree.snapshot(None).tree}:new") == "two"


def test_an_unchanged_worktree_is_released_with_its_ref(pool, worktree):
    (worktree.path / "new").write_text("one")

    assert pool.release(REF, accounted_for=save_when_settled(worktree)) is None

    assert pool.find(REF) is None
    assert pool.repo.resolve(REF) is None


@pytest.mark.parametrize("step", ["_end_lease", "delete_ref"])
def test_a_release_that_was_cut_short_keeps_no_work_even_after_a_prune(fleet, pool, worktree, monkeypatch, step):
    (worktree.path / "new").write_text("one")
    work = save_when_settled(worktree)

    def crash(*_):
        raise SystemExit

    monkeypatch.setattr(pool if step == "_end_lease" else pool.repo, step, crash)
    with pytest.raises(SystemExit):
        pool.release(REF, accounted_for=work)
    fleet.git("gc", "-q", "--prune=now")

    Pool(str(fleet.repo), fleet.home).release(REF, accounted_for=work)

    assert fleet.git("for-each-ref", "refs/mdfleet") == ""


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('cp -p new "$OUT/times"; printf two > new; touch -r "$OUT/times" new', {"README.md", "new"}),
        ("mkdir a; touch a/b", {"README.md", "new", "a/b"}),
        ("rm README.md", {"new"}),
        ("chmod +x new", {"README.md", "new"}),
    ],
)
def test_a_change_after_the_save_is_kept_at_the_release(fleet, pool, worktree, script, expected):
    (worktree.path / "new").write_text("one")
    work = save_when_settled(worktree)
    fleet.call("sh", "-ec", script, cwd=worktree.path)

    pool.release(REF, accounted_for=work)

    assert fleet.git("diff", "--name-only", work, REF)
    assert set(fleet.git("ls-tree", "-r", "--name-only", REF).split()) == expected


def test_an_edit_among_tracked_dependencies_is_kept_at_the_release(fleet, pool, worktree):
    vendored = worktree.path / "node_modules/index.js"
    vendored.parent.mkdir()
    vendored.write_text("one")
    work, _ = worktree.save(None)
    vendored.write_text("two")

    pool.release(REF, accounted_for=work)

    assert fleet.git("show", f"{REF}:node_modules/index.js") == "two"


def test_work_is_saved_whole_though_an_earlier_snapshot_of_it_was_pruned(fleet, worktree):
    (worktree.path / "new").write_text("work")
    worktree.repo.scratch_commit(worktree.snapshot(None).tree, ["main"], "As for a check in mid-run")
    fleet.git("gc", "-q", "--prune=now")

    work, _ = worktree.save(None)

    assert fleet.git("show", f"{work}:new") == "work"
