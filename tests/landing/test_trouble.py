"""One task's trouble in the merge queue holds up no other task."""

import os

import pytest

from mdfleet.landing.gates.ownership import OwnershipGate
from support import invariants
from support.crash import command
from support.fleet import wait_for
from support.landing import GATED, LOGGED, checked, hand_in_behind_a_check

pytestmark = pytest.mark.slow


def add_hook(fleet, name, script):
    hook = fleet.repo / ".git/hooks" / name
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


def add_filter(fleet, pattern, script, where='"$PWD"'):
    """Run `script` whenever git writes a matching file into the folder `where`."""
    (fleet.root / "filter.sh").write_text(f'if [ "$PWD" = {where} ]; then {script}; fi; cat\n')
    fleet.git("config", "filter.mine.smudge", f"sh {fleet.root}/filter.sh")
    fleet.git("config", "filter.mine.clean", "cat")
    fleet.git("config", "filter.mine.required", "true")
    fleet.commit({".gitattributes": f"{pattern} filter=mine\n"})


def test_work_that_would_replace_an_ignored_folder_or_file_is_handed_back(fleet):
    fleet.commit({".gitignore": "node_modules/\n/dist\n/shared\n", "lib/old.py": "1\n"})
    mine = ["node_modules/left-pad/index.js", "dist", "drafts/idea.txt", "lib/scratch.txt", "../elsewhere/kept.txt"]
    for name in mine:
        (fleet.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (fleet.repo / name).write_text("mine\n")
    (fleet.repo / "shared").symlink_to("../elsewhere")
    fleet.configure(attempts=2)
    fleet.drop("link", "if [ $RUN = 1 ]; then ln -s /opt node_modules; else rm node_modules; touch linked; fi")
    fleet.drop("folder", "mkdir -p dist; touch dist/app.js; git add -f dist")
    fleet.drop("through", "mkdir -p shared; echo theirs > shared/kept.txt; git add -f shared")
    fleet.drop("untracked", "touch drafts")
    fleet.drop("inside", "rm -r lib; touch lib")
    fleet.drop("sound")

    fleet.run(code=3)

    assert sorted(fleet.landed()) == ["link", "sound"]
    assert "would replace node_modules/ in the main checkout" in fleet.prompt("link", 2)
    assert "would replace dist in" in fleet.file("folder", "blocked").read_text()
    assert "would replace shared in" in fleet.file("through", "blocked").read_text()
    assert {(fleet.repo / name).read_text() for name in mine} == {"mine\n"}

    # The user's uncommitted files only delay work.
    fleet.git("clean", "-fd")
    fleet.run(code=3)
    assert sorted(fleet.landed()) == ["inside", "link", "sound", "untracked"]


@pytest.mark.parametrize(("script", "cause"), [("exit 1", "smudge filter mine failed"), ("sleep 300", "hung")])
def test_a_file_that_git_cannot_write_in_the_checkout_blocks_only_its_task(fleet, script, cause):
    fleet.commit({"a/file": "old\n", "b": "old\n", "c": "old\n"})
    add_filter(fleet, "*.bad", script, where=fleet.repo)
    fleet.configure(check=GATED)
    fleet.env["MDFLEET_GIT_TIMEOUT"] = "3"
    swaps = "rm -r a b; echo new > a; mkdir b; echo new > b/file; echo new > c; echo x > z.bad"
    supervisor = hand_in_behind_a_check(fleet, bad={"script": swaps}, sound={})
    fleet.open("check")

    assert supervisor.process.wait(200) == 3
    invariants.assert_all(fleet, {"first": "done", "sound": "done", "bad": "blocked"}, ["first", "sound"])
    assert cause in fleet.text("bad")

    (fleet.root / "filter.sh").write_text("cat\n")
    fleet.cli("answer", "bad", "yes")
    fleet.run()
    assert fleet.landed()[-1] == "bad" and fleet.runs().count("bad") == 1


def test_a_rollback_that_keeps_failing_is_given_up_and_told(fleet):
    fleet.commit({"data.bad": "old\n"})
    add_filter(fleet, "*.bad", "exit 1", where=fleet.repo)
    fleet.drop("bad", "echo new > data.bad")
    assert "could not all be put back" in fleet.run(code=3)

    fleet.cli("cancel", "bad")
    fleet.drop("sound")
    fleet.run(code=None)
    assert fleet.landed() == ["sound"]


def test_a_commit_that_cannot_be_checked_out_blocks_only_its_task(fleet):
    add_filter(fleet, "*.bad", "case $PWD in */check-*) exit 1;; esac")
    fleet.configure(check=GATED)
    supervisor = hand_in_behind_a_check(fleet, one={}, bad={"script": "echo x > z.bad"}, two={})
    fleet.open("check")

    assert supervisor.process.wait(200) == 3
    assert sorted(fleet.landed()) == ["first", "one", "two"]
    assert "smudge filter mine failed" in fleet.file("bad", "blocked").read_text()


def test_when_no_commit_can_be_checked_out_all_tasks_wait_and_none_is_blamed(fleet):
    add_filter(fleet, "*.md", "case $PWD in */check-*) exit 1;; esac")
    fleet.configure(check="true")
    fleet.drop("one")
    fleet.drop("two")

    assert "no check can be run" in fleet.run(code=3)
    assert (fleet.state("one"), fleet.state("two")) == ("doing", "doing")
    (fleet.root / "filter.sh").write_text("cat\n")
    fleet.run()
    assert sorted(fleet.landed()) == sorted(fleet.runs()) == ["one", "two"]


def test_a_bug_that_one_task_meets_blocks_only_that_task(fleet, monkeypatch):
    def inspect(self, proposed):
        assert proposed.task_file.id != "bad", "it cannot happen"

    monkeypatch.setattr(OwnershipGate, "inspect", inspect)
    fleet.drop("bad")
    fleet.drop("sound")

    assert command(fleet, "run", "--until-idle") == 3
    assert fleet.landed() == ["sound"]
    assert "a bug in mdfleet (AssertionError: it cannot happen" in fleet.file("bad", "blocked").read_text()


def test_a_gc_during_the_checks_costs_no_run_and_no_commit(fleet):
    fleet.configure(check=f"{GATED}; git -C {fleet.repo} gc --quiet --prune=now; ! ls *.bad", attempts=1)
    supervisor = hand_in_behind_a_check(fleet, one={}, bad={"script": "touch x.bad"}, two={}, three={})
    fleet.open("check")

    assert supervisor.process.wait(200) == 3
    sound = ["first", "one", "two", "three"]
    invariants.assert_all(fleet, dict.fromkeys(sound, "done") | {"bad": "blocked"}, sound)
    assert len(fleet.runs()) == 5 and "@landing" not in fleet.git("for-each-ref")


@pytest.mark.parametrize("when", ["in the queue", "during its check"])
def test_work_that_has_lost_an_object_runs_again_and_never_reaches_the_target(fleet, when):
    """The target is not checked out, so git itself would not notice."""
    fleet.git("checkout", "-qb", "other")
    fleet.configure(check=GATED, target="main", attempts=1)
    script = 'echo "run $RUN" > precious.txt'
    if when == "in the queue":
        supervisor = hand_in_behind_a_check(fleet, damaged={"script": script}, sound={})
    else:
        fleet.drop("damaged", script)
        supervisor = fleet.start("--until-idle")
        fleet.reached("check")
        fleet.drop("sound")
    blob = fleet.git("hash-object", "--stdin", stdin="run 1\n")
    (fleet.repo / ".git/objects" / blob[:2] / blob[2:]).unlink()
    fleet.open("check")

    assert supervisor.process.wait(200) == 0
    assert (fleet.runs().count("damaged"), fleet.runs().count("sound")) == (2, 1)
    assert fleet.git("show", "main:precious.txt") == "run 2"
    fleet.git("rev-list", "--objects", "main")


def test_a_gc_that_began_before_the_commit_was_made_cannot_take_it_from_the_target(fleet):
    """Such a gc ends by deleting the loose objects that were not there, or not referred to, when it began."""
    fleet.git("gc", "--quiet")
    (fleet.repo / ".git/gc.pid").write_text("1 elsewhere")
    fleet.drop("work")
    fleet.run()

    for loose in fleet.repo.glob(".git/objects/??/*"):
        loose.unlink()
    fleet.git("rev-list", "--objects", "main")
    assert fleet.git("show", "main:work.txt") == "work"


def test_such_a_gc_cannot_break_the_commit_that_is_being_checked(fleet):
    fleet.configure(check=GATED)
    fleet.git("gc", "--quiet")
    (fleet.repo / ".git/gc.pid").write_text("1 elsewhere")
    fleet.drop("work")
    supervisor = fleet.start("--until-idle")
    fleet.reached("check")

    for loose in fleet.repo.glob(".git/objects/??/*"):
        loose.unlink()
    fleet.git("fsck")
    fleet.open("check")
    assert supervisor.process.wait(60) == 0


def test_a_checks_worktree_remembers_no_commit_that_never_landed(fleet):
    """If a gc had taken a part of such a commit, every later gc would fail on it."""
    fleet.configure(check="! ls *.bad", attempts=1)
    fleet.drop("bad", "touch x.bad")
    fleet.run(code=3)
    fleet.drop("good")
    fleet.run(code=3)

    remembered = fleet.git("log", "--all", "--reflog", "--format=%B")
    assert "Mdfleet-Task: good" in remembered and "Mdfleet-Task: bad" not in remembered


def test_landing_does_not_wait_for_a_job_that_a_hook_leaves_running(fleet):
    add_hook(fleet, "post-merge", '(until [ -e "$OUT/job.open" ]; do sleep 0.05; done) &')
    fleet.drop("one")
    fleet.drop("two", depends_on=["one"])
    fleet.run()

    assert fleet.landed() == ["one", "two"]
    fleet.open("job")


def test_a_hook_that_hangs_is_ended_and_the_evidence_says_so(fleet):
    add_hook(fleet, "post-merge", "sleep 300")
    fleet.configure(check=LOGGED)
    fleet.drop("one")
    fleet.drop("two", depends_on=["one"])
    fleet.run(env={"MDFLEET_GIT_TIMEOUT": "4"})

    invariants.assert_all(fleet, {"one": "done", "two": "done"}, ["one", "two"])
    assert "`post-merge` hook may not have finished" in fleet.text("one") and "sleep 300" in fleet.text("one")
    assert len(checked(fleet)) == 2


@pytest.mark.parametrize("hanging", ["hook", "filter", "signer"])
def test_stop_now_does_not_wait_for_what_hangs(fleet, hanging):
    hang = 'touch "$OUT/hang.reached"; until [ -e "$OUT/hang.open" ]; do sleep 0.05; done'
    if hanging == "hook":
        add_hook(fleet, "post-merge", hang)
    elif hanging == "filter":
        add_filter(fleet, "*.txt", hang, where=fleet.repo)
    else:
        add_hook(fleet, "signer", hang)
        fleet.git("config", "gpg.program", fleet.repo / ".git/hooks/signer")
        fleet.git("config", "commit.gpgsign", "true")
    fleet.drop("work", "echo new > README.md; echo new > work.txt")
    fleet.start(env={"MDFLEET_GIT_TIMEOUT": "1000"})
    fleet.reached("hang")

    fleet.cli("stop", "--now")
    wait_for(lambda: not fleet.processes(), "every process to end")
    assert fleet.git("status", "--porcelain") == ""
    assert fleet.state("work") == ("done" if hanging == "hook" else "doing")

    fleet.open("hang")
    fleet.git("config", "commit.gpgsign", "false")
    fleet.run()
    assert fleet.landed() == fleet.runs() == ["work"]


def test_a_task_whose_record_cannot_be_written_holds_up_no_other(fleet):
    if os.geteuid() == 0:
        fleet.prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner", "--inh-caps=-all"]
    fleet.configure(check=GATED)
    supervisor = hand_in_behind_a_check(fleet, bad={}, sound={})
    (fleet.queue / "notes/bad").chmod(0o555)
    fleet.open("check")

    assert supervisor.process.wait(200) == 3
    assert (fleet.state("bad"), fleet.state("sound")) == ("doing", "done")
    assert "but the task could not be moved to done/" in supervisor.output

    (fleet.queue / "notes/bad").chmod(0o755)
    fleet.run()
    invariants.assert_all(fleet, dict.fromkeys(["first", "bad", "sound"], "done"), ["first", "bad", "sound"])


def test_a_commit_that_is_pruned_during_a_review_is_made_again(fleet):
    fleet.configure(check="true")
    fleet.drop("t", land="review")
    supervisor = fleet.start()
    fleet.until("t", "blocked")
    fleet.drop("other", land="branch")  # The check's worktree then no longer leads to the commit either.
    fleet.until("other", "done")
    fleet.git("reflog", "expire", "--expire=now", "--all")
    fleet.git("gc", "-q", "--prune=now")
    fleet.cli("approve", "t")
    fleet.until("t", "done")
    assert "cannot land yet" not in supervisor.output
