"""The commits, trees and refs that mdfleet writes itself are those that git would have written."""

import os

from mdfleet.git.repository import Repository


def test_a_shared_repositorys_new_files_and_folders_are_open_to_its_group_under_any_umask(bare, request):
    bare.git("init", "-q", "--shared=group")
    bare.commit({"a": "1"})
    repo = Repository(bare.repo)
    umask = os.umask(0o077)
    request.addfinalizer(lambda: os.umask(umask))

    for name in "ab":
        repo.set_ref(f"refs/mdfleet/{name}/1", repo.scratch_commit("HEAD^{tree}", ["HEAD"], name))

    folders = [*bare.repo.glob(".git/objects/??"), *bare.repo.glob(".git/refs/mdfleet/*")]
    assert {folder.stat().st_mode & 0o2070 for folder in folders} == {0o2070}
    assert all(file.stat().st_mode & 0o040 for folder in folders for file in folder.iterdir())
    assert bare.git("log", "-1", "--format=%s", "refs/mdfleet/b/1") == "b"
    bare.git("fsck", "--strict")


def test_separate_changes_to_one_folder_are_merged_into_a_tree_that_git_accepts(fleet):
    fleet.commit({"src/a.py": "1", "src/gone": "1", "src.py": "1"})
    fleet.git("checkout", "-qb", "work")
    fleet.git("rm", "-q", "src/gone")
    fleet.commit({"src/a/b.py": "2"})
    fleet.git("checkout", "-q", "main")
    fleet.commit({"src/a.py": "3"})

    tree = Repository(fleet.repo).merge_apart("work^", "main", "work")

    assert fleet.git("ls-tree", "-r", "--name-only", tree, "src/").split() == ["src/a.py", "src/a/b.py"]
    assert tree == fleet.git("merge-tree", "--write-tree", "main", "work")


def test_a_ref_that_has_a_reflog_gets_an_entry(fleet):
    fleet.git("update-ref", "--create-reflog", "refs/mdfleet/logged", "HEAD")
    repo = Repository(fleet.repo)

    repo.set_ref("refs/mdfleet/logged", repo.scratch_commit("HEAD^{tree}", ["HEAD"], "Next"))

    assert fleet.git("log", "--walk-reflogs", "--format=%s", "refs/mdfleet/logged").split() == ["Next", "Start"]
