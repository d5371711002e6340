"""What is done without starting git must come out as if git had done it."""

import contextlib
import os

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.git.command import GitError
from mdfleet.git.objects import Objects
from mdfleet.git.pool import Pool
from mdfleet.git.repository import Repository
from mdfleet.git.status import GitStatus
from mdfleet.git.trees import Trees
from support.fleet import wait_for

PATHS = st.sampled_from(["a", "a.b", "a/x", "a/y", "a/z/deep", "b/x", "b/y", "b", "é \n", "c/x"])
FILES = st.tuples(st.sampled_from(["100644", "100755", "120000"]), st.sampled_from(["one", "two", "three"]))
EDITS = st.dictionaries(PATHS, st.none() | FILES, max_size=3)


def commits(bare, *edits):
    """The first is the parent of the others."""
    stream = ""
    for number, edit in enumerate(edits):
        stream += f"reset refs/{number}\ncommit refs/{number}\nmark :{number + 1}\n"
        stream += "committer A <a@example.com> 0 +0000\ndata 0\n" + "from :1\n" * (number > 0)
        for path, file in edit.items():
            name = '"{}"'.format(path.replace("\n", "\\n"))
            stream += f"M {file[0]} inline {name}\ndata {len(file[1])}\n{file[1]}\n" if file else f"D {name}\n"
    bare.git("fast-import", "--force", "--quiet", stdin=stream)
    return [f"refs/{number}" for number in range(len(edits))]


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_trees_are_compared_and_combined_as_git_does_it(bare, ids):
    bare.git("init", "-q", f"--object-format={ids}")
    trees, combined = Trees(Objects(bare.repo)), []

    @settings(max_examples=120 if ids == "sha1" else 20)
    @given(st.tuples(st.dictionaries(PATHS, FILES, max_size=6), EDITS, EDITS))
    def agree(edits):
        base, ours, theirs = commits(bare, *edits)
        fields = bare.call("git", "diff-tree", "-r", "-z", "--no-renames", ours, theirs).stdout.split("\0")[:-1]
        expected = [(path, *status.split()[1:4:2]) for status, path in zip(fields[::2], fields[1::2], strict=True)]
        assert [(change.path, change.mode, change.blob) for change in trees.changes(ours, theirs)] == expected
        if tree := trees.combine(base, ours, theirs):
            combined.append(tree)
            assert tree == bare.git("merge-tree", "--write-tree", ours, theirs)

    agree()
    assert len(set(combined)) > 3


def test_a_file_added_to_a_folder_that_was_renamed_meanwhile_is_left_to_git(bare):
    bare.git("init", "-q")
    file = ("100644", "one")
    base, ours, theirs = commits(bare, {"a/x": file}, {"a/x": None, "b/x": file}, {"a/y": ("100644", "two")})

    assert Trees(Objects(bare.repo)).combine(base, ours, theirs) is None
    assert Repository(bare.repo).apply(theirs, ours).conflicts


@pytest.mark.parametrize("name", [".gitignore", ".mailmap"])
def test_work_is_applied_beside_a_file_that_fsck_frowns_on(bare, name):
    bare.git("init", "-q")
    file = ("100644", "one")
    _, ours, theirs = commits(bare, {name: ("120000", "elsewhere")}, {"a": file}, {"b": file})

    assert Repository(bare.repo).apply(theirs, ours).tree == bare.git("merge-tree", "--write-tree", ours, theirs)


def test_a_partial_clone_fetches_from_a_remote_that_is_a_relative_path(fleet, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    fleet.commit({"new": "1"})
    fleet.git("config", "uploadpack.allowFilter", "true")
    clone = fleet.repo.with_name("partial")
    fleet.git("clone", "-q", "--no-local", "--no-checkout", "--filter=tree:0", ".", str(clone))
    fleet.git("-C", str(clone), "remote", "set-url", "origin", f"../{fleet.repo.name}")

    assert [change.path for change in Repository(clone).changes("main^", "main")] == ["new"]


def test_a_commit_is_the_one_that_git_would_make(fleet, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "1700000000 +0530")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Zoë")
    repo = Repository(fleet.repo)
    made = ("HEAD^{tree}", "HEAD", "Ünï\n\nKey: value\n")

    assert repo.signature() and repo.commit(*made, repo.signature()) == repo.commit(*made, None)
    fleet.git("config", "commit.gpgsign", "yes")
    assert repo.signature() is None


def test_a_batch_command_sees_changes_outlives_a_kill_and_ends_by_itself(fleet):
    def helpers():
        found = psutil.process_iter(["cmdline"])
        return [process for process in found if f"--git-dir={fleet.repo}/.git" in (process.info["cmdline"] or ())]

    repo = Repository(fleet.repo)
    first = repo.tip("main")
    fleet.commit({"new": "1"})
    fleet.git("gc", "-q", "--prune=now")
    assert repo.resolve("main^") == first and repo.resolve("a\nmain") is None
    for helper in helpers():
        with contextlib.suppress(psutil.NoSuchProcess):
            helper.kill()
    assert repo.tip("main") == fleet.git("rev-parse", "main")
    with pytest.raises(GitError, match="has no nothing"):
        repo.changes("nothing", "main")
    wait_for(lambda: not helpers())


@pytest.fixture
def worktree(fleet):
    pool = Pool(str(fleet.repo), fleet.home)
    worktree = pool.lease("refs/mdfleet/t/1")
    worktree.open(pool.repo.tip("main"))
    return worktree


def test_a_snapshot_sees_an_edit_that_keeps_size_and_time(fleet, worktree):
    (file := worktree.path / "new").write_text("one")
    before, times = worktree.snapshot(None), file.stat()
    assert worktree.snapshot(None) == before

    file.write_text("two")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))

    assert fleet.git("show", f"{worktree.snapshot(None).tree}:new") == "two"


def test_a_file_that_was_there_only_during_one_snapshot_is_not_in_the_next(fleet, worktree, monkeypatch):
    def then_a_test_writes_a_file(git, status_of=GitStatus.of):
        status = status_of(git)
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
