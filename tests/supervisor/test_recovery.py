"""Recovery by the next supervisor after `kill -9` or a failed merge."""

import shutil
from pathlib import Path

import pytest

from support.fleet import wait_for


@pytest.mark.slow
def test_orphans_are_ended_before_their_tasks_restart_and_nothing_is_lost(fleet):
    fleet.use_fake_claude()
    fleet.drop(
        "cut",
        """
        begin; reply 700; echo "run $RUN" >> work.txt
        if [ $RUN = 1 ]; then echo $$ > "$OUT/pid"; touch "$(git rev-parse --git-dir)/index.lock"; await never; fi
        if ps -o stat= -p "$(cat "$OUT/pid")" | grep -qv Z; then exit 1; fi
        git add work.txt; work
        """,
        attempts=1,
    )
    supervisor = fleet.start()
    wait_for(lambda: fleet.state("cut") == "doing" and fleet.task("cut")["tokens"])
    fleet.reached("never")
    supervisor.kill()
    assert fleet.processes(), "the agent has outlived its supervisor"
    fleet.run()

    assert (fleet.repo / "work.txt").read_text() == "run 1\nrun 2\n"
    assert "--resume talk-1" in fleet.args("cut", 2)
    assert fleet.task("cut")["tokens"] == 700 + 700 + 1000


@pytest.mark.slow
def test_a_crash_just_after_the_target_moved_lands_nothing_twice(fleet):
    hook = fleet.repo / ".git/hooks/post-merge"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\nrm "$0"; kill -9 "$(cat "$OUT/supervisor")"\n')
    hook.chmod(0o755)
    supervisor = fleet.start()
    (fleet.out / "supervisor").write_text(str(supervisor.process.pid))
    fleet.drop("once", "echo line >> log.txt")
    assert supervisor.process.wait(60) == -9
    assert fleet.state("once") == "doing"
    fleet.commit({"log.txt": "a person has changed it since\n"})
    fleet.run()

    assert fleet.landed() == fleet.runs() == ["once"]
    assert fleet.task("once")["commit"] == fleet.git("rev-parse", "HEAD^")


@pytest.mark.slow
def test_a_git_killed_while_updating_the_users_checkout_is_cleaned_up_after(fleet):
    fleet.commit({"changed.txt": "old\n", "removed.txt": "old\n"})
    (fleet.repo / "README.md").write_text("the person's own edit\n")
    hook = fleet.repo / ".git/hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ngrep -q heads/main || exit 0\nrm "$0"; kill -9 "$(cat "$OUT/supervisor")" $PPID\n')
    hook.chmod(0o755)
    supervisor = fleet.start()
    (fleet.out / "supervisor").write_text(str(supervisor.process.pid))
    fleet.drop("cut", "echo new > changed.txt; echo new > added.txt; rm removed.txt")
    assert supervisor.process.wait(60) == -9
    assert (fleet.repo / ".git/refs/heads/main.lock").exists() and (fleet.repo / "added.txt").exists()
    (fleet.repo / "changed.txt").write_text("ne")  # This simulates a git that died while writing the file.
    fleet.run()

    assert fleet.landed() == fleet.runs() == ["cut"]
    assert fleet.git("status", "--porcelain") == "M README.md"


def test_a_merge_that_loses_a_race_with_a_users_commit_is_rolled_back(fleet):
    hook = fleet.repo / ".git/hooks/post-index-change"
    hook.parent.mkdir(exist_ok=True)
    commit = "git update-ref HEAD $(git commit-tree -m Mine -p HEAD HEAD^{tree})"
    hook.write_text(f'#!/bin/sh\n[ -e "{fleet.repo}/raced.txt" ] || exit 0\nrm "$0"; {commit}\n')
    hook.chmod(0o755)
    fleet.drop("raced")
    fleet.run()

    assert fleet.git("log", "--format=%s").splitlines() == ["Task raced", "Mine", "Start"]
    assert fleet.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_a_merge_that_fails_halfway_is_rolled_back_and_retried(fleet):
    fleet.commit({".gitattributes": "z.bin filter=picky\n", "a.txt": "old\n"})
    smudge = f'[ "$(pwd)" != "{fleet.repo}" ] || [ -e "$OUT/mended" ] && cat'
    for key, value in {"clean": "cat", "smudge": smudge, "required": "true"}.items():
        fleet.git("config", f"filter.picky.{key}", value)
    fleet.drop("large", "echo new > a.txt; echo z > z.bin")
    fleet.run(code=3)
    assert "smudge filter" in fleet.file("large", "blocked").read_text()
    assert fleet.git("status", "--porcelain") == ""

    (fleet.out / "mended").touch()
    fleet.cli("answer", "large", "yes")
    fleet.run()
    assert fleet.runs() == fleet.landed() == ["large"]


def test_an_index_copy_left_by_a_crash_is_deleted_when_its_worktree_is_reused(fleet):
    fleet.drop("first", 'touch first.txt "$(git rev-parse --git-dir)/index.mdfleet-0123abcd"')
    fleet.drop("second", depends_on=["first"])
    fleet.run()

    assert fleet.landed() == ["first", "second"]
    assert not list(fleet.repo.glob(".git/worktrees/*/index.*"))


@pytest.mark.slow
def test_a_running_task_continues_after_its_run_folder_is_deleted(fleet):
    fleet.drop("moved", "echo $RUN >> work.txt; [ $RUN = 2 ] || await never")
    supervisor = fleet.start()
    fleet.reached("never")
    supervisor.kill()
    shutil.rmtree(next(fleet.home.glob("queues/*/runs")))
    fleet.run()

    assert (fleet.repo / "work.txt").read_text() == "1\n2\n"


def test_stop_ends_an_orphan_that_has_lost_its_parent_and_its_environment(fleet):
    fleet.drop("left", 'echo $$ > "$OUT/pid"; env -i OUT="$OUT" sleep 600 & await exit')
    supervisor = fleet.start()
    fleet.reached("exit")
    supervisor.kill()
    fleet.open("exit")
    wait_for(lambda: [process.info["name"] for process in fleet.processes()] == ["sleep"])

    assert "may still be at work" in fleet.cli("status").stdout
    assert "Ended 1 run" in fleet.cli("stop").stdout
    assert fleet.processes() == []


@pytest.mark.slow
def test_unfinished_work_moves_with_its_project(fleet):
    fleet.drop("asks", 'echo $RUN >> asks.txt; [ $RUN = 2 ] || { mdfleet ask "One?"; mdfleet ask "Two?"; }')
    fleet.run(code=3)
    assert fleet.task("asks")["question"] == "One?\n\nTwo?"
    fleet.drop("mine")
    Path(fleet.cli("claim").stdout.strip(), "mine.txt").write_text("by hand")
    fleet.cli("done", "--task", "mine")
    fleet.repo = fleet.repo.rename(fleet.root / "renamed")
    fleet.queue = fleet.repo / "queue"
    fleet.cli("answer", "asks", "Go on")
    fleet.run()

    assert (fleet.repo / "asks.txt").read_text() == "1\n2\n"
    assert (fleet.repo / "mine.txt").read_text() == "by hand"
