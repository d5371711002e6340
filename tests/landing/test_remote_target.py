"""`target = "origin/main"`: work starts on the remote's tip, and is done when the remote has it."""

from pathlib import Path

import pytest

from support import sandbox
from support.fleet import AGENT, FleetDriver, wait_for
from support.gitea import Gitea
from support.landing import GATED, LOGGED, NO_BAD_FILE, checked, phase
from support.origin import Origin


@pytest.fixture
def origin(fleet):
    fleet.configure(target="origin/main", check=LOGGED)
    return Origin(fleet)


def users_repository(fleet):
    refs = fleet.git("for-each-ref", "refs/heads", "refs/remotes", "refs/tags")
    return refs, fleet.git("status", "--porcelain"), fleet.git("diff", "HEAD")


def test_work_starts_on_the_remotes_tip_and_lands_there_without_anything_of_the_users(fleet, origin):
    fleet.configure(after_land='echo "$MDFLEET_BRANCH $MDFLEET_COMMIT" > "$OUT/after"')
    fleet.commit({"unpushed": "mine\n"})
    (fleet.repo / "README.md").write_text("uncommitted\n")
    origin.colleague_pushes({"theirs": "1\n"})
    before = users_repository(fleet)
    fleet.drop("edit", 'cat theirs > README.md; git diff --name-only origin/main > "$OUT/diff"')
    fleet.drop("next", "cp README.md next", depends_on=["edit"])

    fleet.run()

    assert origin.landed() == ["edit", "next"]
    assert origin.git("ls-tree", "--name-only", "main").split() == ["README.md", "next", "theirs"]
    assert origin.git("show", "main:next") == "1"
    assert origin.tip() == checked(fleet)[-1] == fleet.task("next")["commit"]
    assert (fleet.out / "diff").read_text() == "README.md\n"
    assert (fleet.out / "after").read_text() == f"origin/main {origin.tip()}\n"
    assert users_repository(fleet) == before


def test_a_lost_race_is_stacked_and_checked_again(fleet, origin):
    fleet.configure(check=GATED)
    fleet.drop("slow")
    fleet.start("--until-idle")
    fleet.reached("check")
    theirs = origin.colleague_pushes({"theirs": "1\n"})
    fleet.open("check")
    fleet.until("slow", "done")

    assert origin.tip("main^") == theirs
    assert checked(fleet)[1:] == [origin.tip()]
    assert fleet.runs() == ["slow"]


@pytest.mark.slow
def test_commits_that_were_forced_off_the_remote_are_not_pushed_back(fleet, origin):
    start = origin.tip()
    origin.colleague_pushes({"leaked-key": "1\n"})
    fleet.configure(check=GATED)
    fleet.drop("slow")
    fleet.start("--until-idle")
    fleet.reached("check")
    origin.git("update-ref", "refs/heads/main", start)
    fleet.open("check")
    fleet.until("slow", "done")

    assert origin.tip("main^") == start
    assert origin.git("ls-tree", "--name-only", "main").split() == ["README.md", "slow.txt"]


@pytest.mark.slow
def test_offline_work_starts_from_the_last_known_tip_and_waits_at_no_cost(fleet, origin):
    assert "can be fetched" in fleet.cli("doctor", "--quick", code=None).stdout
    origin.colleague_pushes({"theirs": "1\n"})
    fleet.git("fetch", "-q")
    fleet.drop("train", "cp theirs train", attempts=1)
    with origin.offline():
        supervisor = fleet.start()
        supervisor.says("train cannot land yet: origin/main cannot be reached")
        assert "origin/main cannot be reached" in fleet.cli("status").stdout
    fleet.until("train", "done")

    assert origin.landed() == fleet.runs() == ["train"]
    assert supervisor.output.count("cannot land yet") == supervisor.output.count("last known tip") == 1


def test_being_offline_is_told_before_any_work_waits_and_not_for_each_task(fleet, origin):
    fleet.configure(max_concurrent=5)
    with origin.offline():
        assert "because origin/main cannot be reached" in fleet.run()
        for number in range(5):
            fleet.drop(f"t{number}")
        output = fleet.run(code=3)

    [need] = [need for need in fleet.json("status")["needs"] if need["kind"] == "landing"]
    assert need["cause"].startswith("t0, t1, t2, t3, t4 cannot land yet: origin/main cannot be reached")
    assert 1 <= output.partition("Needs you")[0].count("cannot land yet") <= 3


@pytest.mark.slow
def test_a_done_task_whose_commit_was_forced_off_is_told_until_it_is_retried_or_dismissed(fleet, origin):
    def needs():
        return sorted(need["task"] for need in fleet.json("status")["needs"])

    fleet.drop("reworded")
    fleet.drop("wanted", depends_on=["reworded"])
    fleet.drop("unwanted", depends_on=["wanted"])
    supervisor = fleet.start()
    fleet.until("unwanted", "done")
    commit = fleet.git("commit-tree", "-p", "main~3", "-m", "Other words", "main~2^{tree}", cwd=origin.path)
    origin.git("update-ref", "refs/heads/main", commit)
    fleet.drop("later")
    fleet.until("later", "done")
    wait_for(lambda: needs() == ["unwanted", "wanted"], "the needs")
    supervisor.says("wanted is done, but a force-push has taken its commit")
    supervisor.interrupt()

    fleet.cli("dismiss", "unwanted")
    fleet.cli("retry", "wanted")
    assert "force-push" not in fleet.run()
    assert (needs(), origin.landed()) == ([], ["later", "wanted"])

    origin.git("update-ref", "refs/heads/main", "main^")
    assert "wanted is done, but" in fleet.run(code=3)


def test_an_after_land_that_is_left_over_from_a_local_target_pushes_nothing(fleet, origin):
    fleet.configure(after_land='git push origin "$MDFLEET_BRANCH"')
    fleet.drop("work")

    assert "after_land is skipped" in fleet.run()
    assert origin.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.slow
def test_a_hanging_upstream_does_not_keep_a_run_with_a_local_target_from_ending(fleet, origin):
    fleet.configure(target="main")
    fleet.run()
    origin.colleague_pushes({"theirs": "1\n"})
    fleet.git("fetch", "-q")
    fleet.git("config", "remote.origin.uploadpack", "exec sh -c 'read line' #")
    fleet.drop("work")
    supervisor = fleet.start("--until-idle", env={"MDFLEET_GIT_TIMEOUT": "3600"})

    supervisor.says("main is 1 commit behind origin/main")
    wait_for(lambda: not fleet.processes(), "the end of the supervisor and its git")
    assert fleet.landed() == ["work"]


def test_a_deleted_branch_is_not_made_again(fleet, origin):
    fleet.drop("late")
    origin.git("update-ref", "-d", "refs/heads/main")

    assert "origin has no branch main" in fleet.run(code=None)
    assert (origin.git("for-each-ref"), phase(fleet, "late")) == ("", "landing")


@pytest.mark.slow
def test_a_protected_branch_is_told_with_the_fix_and_is_not_asked_again_for_each_task(fleet, origin):
    hook = origin.hook("pre-receive", 'echo push >> "$OUT/pushes"; echo "GH006: Protected branch"; exit 1')
    for task in ("one", "two", "three"):
        fleet.drop(task)

    output = fleet.run(code=None)

    assert "GH006: Protected branch" in output and 'land = "pr"' in output
    assert (fleet.out / "pushes").read_text() == "push\n"
    assert len(checked(fleet)) == 1
    hook.unlink()
    fleet.run()
    assert sorted(origin.landed()) == sorted(fleet.runs()) == ["one", "three", "two"]


@pytest.mark.slow
def test_work_that_a_hook_refuses_holds_up_no_other(fleet, origin):
    origin.hook("pre-receive", 'read old new ref; ! git ls-tree $new | grep -q leak || { echo "A secret"; exit 1; }')
    for task in ("leak", "fine"):
        fleet.drop(task)

    assert "leak cannot land yet: origin refused the push to main: remote: A secret" in fleet.run(code=None)
    assert (origin.landed(), phase(fleet, "leak")) == (["fine"], "landing")


@pytest.mark.slow
def test_after_a_crash_during_the_push_the_work_cannot_be_cancelled_and_lands_once(fleet, origin):
    origin.hook("post-receive", 'touch "$OUT/push.reached"; until [ -e "$OUT/push.open" ]; do sleep 0.05; done')
    fleet.drop("once")
    supervisor = fleet.start()
    fleet.reached("push")
    supervisor.kill()
    fleet.open("push")

    assert "has landed" in fleet.cli("cancel", "once", code=1).stderr
    fleet.run()
    assert origin.landed() == fleet.runs() == ["once"]
    assert fleet.task("once")["commit"] == origin.tip()


@pytest.mark.slow
def test_what_an_agent_pulls_from_the_remote_is_not_its_work(fleet, origin):
    script = "await pushed; git pull -q --rebase origin main; echo 1 > mine"
    fleet.drop("pulls", script, paths=["mine"])
    fleet.start("--until-idle")
    fleet.reached("pushed")
    origin.colleague_pushes({"theirs": "1\n"})
    fleet.open("pushed")
    fleet.until("pulls", "done")

    assert origin.git("diff", "--name-only", "main^", "main") == "mine"
    assert fleet.runs() == ["pulls"]


def test_a_local_branch_named_like_the_remotes_still_gets_the_work(fleet, origin):
    fleet.git("branch", "origin/main")
    fleet.drop("local")
    fleet.run()

    assert (fleet.landed("refs/heads/origin/main"), origin.landed()) == (["local"], [])
    assert "is also a local branch" in fleet.cli("doctor", "--quick", code=None).stdout


def test_a_branch_that_the_remote_lacks_is_named_at_once(fleet, origin):
    assert "origin has no branch mian" in fleet.cli("config", "set", "target=origin/mian").stderr
    assert "origin has no branch mian" in fleet.cli("run", "--until-idle", code=1).stderr


def test_run_and_doctor_say_that_a_local_target_is_behind_its_upstream(fleet, origin):
    fleet.configure(target="main")
    assert "behind" not in fleet.run()
    origin.colleague_pushes({"theirs": "1\n"})
    before = users_repository(fleet)

    assert "main is 1 commit behind origin/main" in fleet.run()
    assert "main is 1 commit behind origin/main" in fleet.cli("doctor", "--quick", code=None).stdout
    assert users_repository(fleet) == before
    fleet.configure(land="pr")
    assert "behind" not in fleet.run()


@pytest.mark.slow
def test_doctor_names_a_pre_push_hook_a_needless_after_land_and_a_remote_that_is_unreachable(fleet, origin):
    fleet.configure(after_land='git push origin "$MDFLEET_BRANCH"')
    hook = fleet.repo / ".git/hooks/pre-push"
    hook.write_text("#!/bin/sh\nmake scan\n")
    hook.chmod(0o755)
    with origin.offline():
        report = fleet.cli("doctor", "--quick", code=1).stdout

    for text in ("pre-push hook", "after_land runs `git push`", "origin/main cannot be reached"):
        assert text in report


@pytest.mark.slow
def test_parked_work_and_a_branchs_dependent_go_on_when_the_remote_moves(fleet, origin):
    fleet.configure(check=NO_BAD_FILE)
    origin.colleague_pushes({"broken.bad": "1\n"})
    fleet.drop("parked", land="branch")
    fleet.drop("dependent", "cp parked.txt dependent.txt", depends_on=["parked"])
    fleet.start().says("already fails on origin/main")
    fleet.until("parked", "todo")

    fleet.git("rm", "-q", "broken.bad", cwd=origin.clone)
    fleet.git("commit", "-q", "-m", "Mend", cwd=origin.clone)
    fleet.git("push", "-q", cwd=origin.clone)
    fleet.until("parked", "done")
    origin.git("fetch", "-q", fleet.repo, "mdfleet/parked:main")
    fleet.until("dependent", "done")

    assert origin.landed() == fleet.runs() == ["parked", "dependent"]


@pytest.mark.slow
def test_a_person_claims_on_the_remotes_tip_and_resolves_a_conflict_as_advised(fleet, origin):
    origin.colleague_pushes({"theirs": "1\n"})
    fleet.drop("manual")
    worktree = Path(fleet.cli("claim", "manual").stdout.strip())
    assert (worktree / "theirs").exists()
    (worktree / "theirs").write_text("mine\n")
    origin.colleague_pushes({"theirs": "2\n"})
    fleet.cli("done", "--task", "manual", "Changed.")
    fleet.run(code=None)

    assert "`git pull --no-rebase origin main`" in fleet.text("manual")
    fleet.git("commit", "-q", "-a", "-m", "Mine", cwd=worktree)
    fleet.git("pull", "--no-rebase", "origin", "main", cwd=worktree, code=1)
    (worktree / "theirs").write_text("both\n")
    fleet.cli("done", "--task", "manual", "Resolved.")
    fleet.run()
    assert origin.git("show", "main:theirs") == "both"


@pytest.mark.slow
def test_bisect_finds_a_task_on_the_remote_and_its_undo_lands_there(fleet, origin):
    fleet.drop("culprit", "echo 1 > it.bad")
    fleet.run()
    origin.colleague_pushes({"theirs": "1\n"})

    assert "culprit" in fleet.cli("bisect", "--undo", NO_BAD_FILE, code=None).stdout
    fleet.run()
    assert origin.git("ls-tree", "--name-only", "main").split() == ["README.md", "theirs"]


@pytest.mark.slow
def test_a_comparison_starts_on_the_remotes_tip(fleet, origin):
    fleet.configure(agents={"other": {"command": ["sh", str(AGENT)]}})
    origin.colleague_pushes({"theirs": "1\n"})
    fleet.drop("both", "cp theirs both", agent=["script", "other"])
    fleet.run(code=None)
    fleet.cli("pick", "both", "other")
    fleet.run()

    assert origin.git("show", "main:both") == "1"


@pytest.mark.slow
def test_two_fleets_land_on_one_branch_even_with_the_same_ids(fleet, origin, tmp_path_factory):
    other = FleetDriver(tmp_path_factory.mktemp("other"))
    other.git("clone", "-q", origin.path, ".")
    other.init(target="origin/main", check=LOGGED)
    tasks = [f"task-{number}" for number in range(6)]
    try:
        for name, each in {"ours": fleet, "theirs": other}.items():
            for task in tasks:
                each.drop(task, f"echo 1 > {name}-{task}")
            each.start()
        for task in tasks:
            fleet.until(task, "done")
            other.until(task, "done")
    finally:
        other.close()

    assert sorted(origin.landed()) == sorted(tasks * 2)
    assert len(origin.git("ls-tree", "--name-only", "main").split()) == 13
    assert sorted(fleet.runs()) == sorted(other.runs()) == tasks
    assert origin.tip() in checked(fleet) + checked(other)


@pytest.mark.slow
def test_a_worktree_that_a_crash_left_half_made_does_not_stop_fetches_for_good(fleet, origin):
    fleet.drop("stuck")
    with origin.offline():
        fleet.run(code=3)
    admin = fleet.repo / ".git/worktrees/half"
    admin.mkdir()
    pool = Path(fleet.task("stuck")["worktree"]).parent
    contents = {"gitdir": f"{pool}/half/.git", "HEAD": "0" * 40, "commondir": "../..", "locked": "initializing"}
    for name, text in contents.items():
        (admin / name).write_text(f"{text}\n")
    origin.colleague_pushes({"theirs": "1\n"})

    fleet.start()
    fleet.until("stuck", "done")
    assert origin.landed() == ["stuck"]


@pytest.mark.slow
def test_in_the_sandbox_too_an_agent_and_a_check_see_the_remotes_tip(fleet, origin):
    sandbox.turn_on(fleet, attempts=1)
    fleet.configure(check='[ "$(git diff --name-only origin/main)" = seen ]')
    theirs = origin.colleague_pushes({"theirs": "1\n"})
    fleet.drop("boxed", "git rev-parse origin/main > seen")
    fleet.run()

    assert origin.git("show", "main:seen") == theirs


@pytest.mark.slow
def test_gitea_takes_work_until_the_branch_is_protected_and_then_the_advice_helps(fleet):
    with Gitea() as gitea:
        project = gitea.project(private=True)
        project.connect(fleet)
        fleet.git("remote", "set-url", "origin", project.url_for("ada"))
        fleet.configure(target="origin/main")
        supervisor = fleet.start()
        fleet.drop("pushed")
        fleet.until("pushed", "done")
        assert project.tip("main") == fleet.task("pushed")["commit"]

        project.protect("main")
        fleet.drop("refused")
        supervisor.says("Not allowed to push to protected branch main")
        supervisor.says('later. To open pull requests instead, set land = "pr".')
        fleet.cli("config", "set", "land=pr")
        wait_for(project.pulls, "a pull request")
        supervisor.interrupt()

        assert fleet.runs() == ["pushed", "refused"]
        assert gitea.tokens["ada"] not in supervisor.output + fleet.audit() + fleet.text("refused")
