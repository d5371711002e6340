"""Landing while the user is working in the same repository."""

import pytest

from mdfleet.git.pool import Pool
from mdfleet.git.target import Target, TargetBusy
from support.fleet import wait_for


def contents(folder, *names):
    return {name: (folder / name).read_bytes() for name in names}


@pytest.mark.slow
def test_the_users_uncommitted_files_stay_byte_for_byte_and_held_work_lands_later_by_itself(fleet):
    fleet.commit({"edited": "1\n", "staged": "1\n", "bystander": "1\n", ".gitignore": "local.cfg\nbuild/\n"})
    fleet.git("config", "merge.autoStash", "true")
    (fleet.repo / "build").mkdir()
    mine = ["edited", "staged", "untracked", "local.cfg", "build/out"]
    for name in [*mine, "bystander"]:
        (fleet.repo / name).write_bytes(b"mine\r\n\0\xff")
    fleet.git("add", "staged", "bystander")
    (fleet.repo / "bystander").write_text("and more\n")
    before = contents(fleet.repo, *mine, "bystander"), fleet.git("status", "--porcelain"), fleet.git("diff")
    held = {f"held-{number}": name for number, name in enumerate(mine)}
    for task, name in held.items():
        fleet.drop(task, f"mkdir -p build; echo theirs > {name}; git add -f {name}")

    supervisor = fleet.start()
    for task in held:
        supervisor.says(f"{task} cannot land yet")
    fleet.drop("unrelated")
    fleet.until("unrelated", "done")

    assert (contents(fleet.repo, *mine, "bystander"), fleet.git("status", "--porcelain"), fleet.git("diff")) == before
    assert fleet.landed() == ["unrelated"]
    for task in fleet.json("tasks"):
        assert task["state"] == "doing" and task["commit"] is None
        assert held[task["id"]] in task["status"]

    fleet.git("checkout", "HEAD", "--", "edited", "staged")
    for name in mine[2:]:
        (fleet.repo / name).unlink()
    for task in held:
        fleet.until(task, "done")
    assert set(contents(fleet.repo, *mine).values()) == {b"theirs\n"}
    assert fleet.git("status", "--porcelain") == "MM bystander"
    assert sorted(fleet.runs()) == [*held, "unrelated"]


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["rebase", "merge"])
def test_work_waits_out_the_users_rebase_or_merge(fleet, operation):
    fleet.git("checkout", "-qb", "other")
    fleet.commit({"README.md": "other\n"})
    fleet.git("checkout", "-q", "main")
    fleet.commit({"README.md": "main\n"})
    fleet.git(operation, "other", code=1)
    before = contents(fleet.repo, "README.md", ".git/index", ".git/HEAD", ".git/refs/heads/main")
    fleet.configure(max_concurrent=1)
    fleet.drop("patient", priority=0)
    fleet.drop("aside", land="branch")

    assert f"a {operation}" in fleet.run(code=3)
    assert contents(fleet.repo, *before) == before
    assert (fleet.state("patient"), fleet.state("aside")) == ("doing", "done")

    fleet.git(operation, "--abort")
    fleet.run()
    assert fleet.landed() == ["patient"]


@pytest.mark.parametrize(("branch", "folder"), [("main", "repo"), ("release", "linked")])
def test_a_merge_in_progress_holds_only_the_branch_of_its_own_checkout(bare, branch, folder):
    bare.make_repo()
    bare.git("worktree", "add", "-qb", "release", bare.root / "linked")
    side = bare.git("commit-tree", "-p", "HEAD", "-m", "Side", "HEAD^{tree}")
    bare.git("merge", "--no-ff", "--no-commit", side, cwd=bare.root / folder)
    pool = Pool(str(bare.repo), bare.home)
    [other] = {"main", "release"} - {branch}

    with pytest.raises(TargetBusy, match="a merge is under way"):
        Target(pool, branch).checkout()
    assert Target(pool, other).checkout()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["refs/heads/main.lock", "HEAD.lock"])
def test_a_task_is_done_only_once_the_target_holds_its_commit(fleet, name):
    lock = fleet.repo / ".git" / name
    lock.touch()
    fleet.drop("stuck")

    assert name in fleet.run(code=3)
    assert (fleet.state("stuck"), fleet.landed()) == ("doing", [])
    assert fleet.git("status", "--porcelain") == ""

    lock.unlink()
    fleet.run()
    assert fleet.task("stuck")["commit"] == fleet.git("rev-parse", "main")


def test_a_target_moves_whether_it_is_checked_out_elsewhere_or_nowhere(fleet):
    linked = fleet.root / "linked"
    fleet.git("worktree", "add", "-qb", "release", linked)
    fleet.git("checkout", "-qb", "feature")
    (fleet.repo / "nowhere.txt").write_text("mine, on another branch\n")
    fleet.drop("nowhere")
    fleet.drop("elsewhere", target="release")

    fleet.run()

    assert [fleet.landed(branch) for branch in ("main", "release", "feature")] == [["nowhere"], ["elsewhere"], []]
    assert (fleet.repo / "nowhere.txt").read_text() == "mine, on another branch\n"
    assert (linked / "elsewhere.txt").exists()
    assert fleet.git("status", "--porcelain", cwd=linked) == ""


def test_a_rewritten_target_does_not_get_its_dropped_commits_back(fleet):
    fleet.commit({"secret": "oops\n"})
    fleet.drop("plain", "await plain; touch plain")
    fleet.drop("merges", "touch merges; git add .; git commit -qm Mine; await merges; git merge -q --no-edit main")
    fleet.start()
    fleet.reached("plain")
    fleet.reached("merges")
    fleet.git("reset", "-q", "--hard", "HEAD^")
    fleet.commit({"instead": "fine\n"})
    fleet.open("plain")
    fleet.open("merges")

    wait_for(lambda: fleet.state("plain") == fleet.state("merges") == "done", "both to land")
    assert fleet.git("ls-files").split() == ["README.md", "instead", "merges", "plain"]
    assert fleet.git("log", "--format=%h", "--", "secret") == ""


def test_the_users_config_hooks_and_stash_are_left_alone(fleet):
    git_dir = fleet.repo / ".git"
    for hook in ("pre-commit", "post-checkout"):
        (git_dir / "hooks" / hook).write_text(f'#!/bin/sh\ntouch "$OUT/{hook}"\nexit 1\n')
        (git_dir / "hooks" / hook).chmod(0o755)
    (fleet.repo / "README.md").write_text("stashed\n")
    fleet.git("stash")
    (fleet.repo / "README.md").write_text("uncommitted\n")
    watched = ["config", "logs/refs/stash", *(f"hooks/{hook.name}" for hook in (git_dir / "hooks").iterdir())]
    before = contents(git_dir, *watched)
    fleet.configure(check="test ! -e first || test -e mended")
    fleet.drop("twice", "touch first; [ $RUN = 1 ] || touch mended")

    fleet.run()

    assert fleet.landed() == ["twice"]
    assert contents(git_dir, *watched) == before
    assert len(list((git_dir / "hooks").iterdir())) == len(watched) - 2
    assert not list(fleet.out.glob("p*-c*")), "a hook ran on one of mdfleet's own steps"
    assert "Never stash" in fleet.prompt("twice")
    assert fleet.git("branch", "--format=%(refname:short)") == "main"
