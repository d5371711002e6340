"""Repository reads and writes what git itself would, whatever the object format and the file names."""

import contextlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.git.command import GitError
from mdfleet.git.repository import Repository
from support.fleet import wait_for

PATHS = st.sampled_from(["a", "a.b", "a/x", "a/y", "a/z/deep", "b/x", "b/y", "b", "é \n", "c/x", ":d"])
FILES = st.tuples(st.sampled_from(["100644", "100755", "120000"]), st.sampled_from(["one", "two", "three"]))
EDITS = st.dictionaries(PATHS, st.none() | FILES, max_size=3)


def commits(bare, *edits):
    """Make a commit for each set of edits. The first commit is the parent of the others."""
    stream = ""
    for number, edit in enumerate(edits):
        stream += f"reset refs/{number}\ncommit refs/{number}\nmark :{number + 1}\n"
        stream += "committer A <a@example.com> 0 +0000\ndata 0\n"
        if number > 0:
            stream += "from :1\n"
        for path, file in edit.items():
            name = '"{}"'.format(path.replace("\n", "\\n"))
            stream += f"M {file[0]} inline {name}\ndata {len(file[1])}\n{file[1]}\n" if file else f"D {name}\n"
    bare.git("fast-import", "--force", "--quiet", stdin=stream)
    return [f"refs/{number}" for number in range(len(edits))]


@pytest.mark.slow
@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_trees_are_compared_and_merged_as_git_does_it(bare, ids):
    bare.git("init", "-q", f"--object-format={ids}")
    repo = Repository(bare.repo)
    merged_trees = set()

    @settings(max_examples=120 if ids == "sha1" else 20)
    @given(st.tuples(st.dictionaries(PATHS, FILES, max_size=6), EDITS, EDITS))
    def agree(edits):
        _, ours, theirs = commits(bare, *edits)
        fields = bare.call("git", "diff-tree", "-r", "-z", "--no-renames", ours, theirs).stdout.split("\0")[:-1]
        expected = [(path, *status.split()[1:4:2]) for status, path in zip(fields[::2], fields[1::2], strict=True)]
        assert [(change.path, change.mode, change.blob) for change in repo.changes(ours, theirs)] == expected
        merge = repo.apply(theirs, ours)
        by_git = bare.call("git", "merge-tree", "--write-tree", ours, theirs, code=None)
        assert bool(merge.conflicts) == bool(by_git.returncode)
        if not merge.conflicts:
            merged_trees.add(merge.tree)
            assert merge.tree == by_git.stdout.strip()

    agree()
    assert len(merged_trees) > 3


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_a_file_with_any_bytes_in_its_name_is_read_and_replaced(bare, ids):
    bare.git("init", "-q", f"--object-format={ids}")
    name = os.fsdecode(b"bin/caf\xe9 x")
    commit, _ = commits(bare, {r"bin/caf\351 x": ("100755", "one"), "other": ("100644", "two")}, {})
    repo = Repository(bare.repo)

    [change] = repo.changes(commit, repo.tree_with(commit, {name: b"\xff\r\n"}))

    assert (change.path, change.mode) == (name, "100755")
    assert change.old_blob == repo.resolve(f"{commit}:{name}")
    assert repo.contents(change.old_blob) == b"one"
    assert repo.contents(change.blob) == b"\xff\r\n"


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_a_submodule_that_gitmodules_ignores_is_still_a_change(bare, ids):
    bare.git("init", "-q", f"--object-format={ids}")
    bare.commit({".gitmodules": '[submodule "lib"]\npath = lib\nignore = all\n'})
    bare.git("update-index", "--add", "--cacheinfo", f"160000,{bare.git('rev-parse', 'HEAD')},lib")

    [change] = Repository(bare.repo).changes("HEAD", bare.git("write-tree"))

    assert (change.path, change.mode) == ("lib", "160000")


def test_a_tree_with_a_name_that_git_would_not_check_out_is_still_compared(bare):
    bare.git("init", "-q")
    blob = bare.git("hash-object", "-w", "--stdin", stdin="one")
    empty = bare.git("mktree")
    odd = bare.git("mktree", stdin=f"100644 blob {blob}\tgit~1\n")

    assert [change.path for change in Repository(bare.repo).changes(empty, odd)] == ["git~1"]


def test_work_that_the_target_merged_and_reverted_is_applied_again(fleet):
    fleet.commit({"new": "1"})
    work = fleet.git("rev-parse", "HEAD")
    fleet.git("revert", "--no-edit", work)

    assert Repository(fleet.repo).apply(work, "main").tree == fleet.git("rev-parse", f"{work}^{{tree}}")


def test_a_file_added_to_a_folder_that_was_renamed_meanwhile_conflicts(bare):
    bare.git("init", "-q")
    file = ("100644", "one")
    _, ours, theirs = commits(bare, {"a/x": file}, {"a/x": None, "b/x": file}, {"a/y": ("100644", "two")})

    assert Repository(bare.repo).apply(theirs, ours).conflicts


@pytest.mark.parametrize("name", [".gitignore", ".mailmap"])
def test_work_is_applied_beside_a_file_that_fsck_warns_of(bare, name):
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
    date = "1700000000 +0530"
    variables = {"GIT_AUTHOR_NAME": "Zoë", "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    repo = Repository(fleet.repo)
    message = "Ünï\n\nKey: value\n"
    by_git = fleet.git("commit-tree", "-p", "HEAD", "HEAD^{tree}", stdin=message, env=variables)

    assert repo.commit("HEAD^{tree}", "HEAD", message, sign=False) == by_git
    assert repo.commit("HEAD^{tree}", "HEAD", f"\0{message}", sign=False) == by_git
    assert not repo.signs_commits()
    fleet.git("config", "commit.gpgsign", "yes")
    assert repo.signs_commits()


def test_a_commit_message_is_intact_whatever_the_locale_and_the_configured_encoding(fleet):
    fleet.git("config", "i18n.commitEncoding", "ISO-8859-1")
    script = """
from mdfleet.git.repository import Repository
repo = Repository(".")
landed = repo.commit("HEAD^{tree}", "HEAD", "a \\u2192 b", sign=False)
print(repo.scratch_commit("HEAD^{tree}", [landed], "b \\u2192 c"))
"""
    commit = fleet.call(sys.executable, "-X", "utf8=0", "-c", script, env={"LC_ALL": "C"}).stdout.strip()

    assert fleet.git("log", "-2", "--encoding=UTF-8", "--format=%s", commit).splitlines() == ["b → c", "a → b"]


def test_threads_that_share_a_repository_each_get_their_own_answers(fleet):
    names = [str(number) for number in range(20)]
    fleet.commit({name: name for name in names})
    repo = Repository(fleet.repo)

    with ThreadPoolExecutor(8) as threads:
        contents = list(threads.map(lambda name: repo.read_blob(f"main:{name}").decode(), names * 50))

    assert contents == names * 50


def test_reading_sees_new_commits_survives_a_killed_git_and_leaves_no_process(fleet):
    def readers():
        found = psutil.process_iter(["cmdline"])
        return [process for process in found if f"--git-dir={fleet.repo}/.git" in (process.info["cmdline"] or ())]

    repo = Repository(fleet.repo)
    first = repo.tip("main")
    fleet.commit({"new": "1"})
    fleet.git("gc", "-q", "--prune=now")
    assert repo.resolve("main^") == first and repo.resolve("a\nmain") is None
    for reader in readers():
        with contextlib.suppress(psutil.NoSuchProcess):
            reader.kill()
    assert repo.tip("main") == fleet.git("rev-parse", "main")
    with pytest.raises(GitError, match="has no nothing"):
        repo.changes("nothing", "main")
    wait_for(lambda: not readers())
