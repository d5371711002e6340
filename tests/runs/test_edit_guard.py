"""The pre-edit hook, and tasks that declare nothing."""

import json
from pathlib import Path

import pytest

from support.fleet import wait_for
from support.hook import WRITE
from support.landing import all_handed_in
from support.origin import Origin


@pytest.mark.slow
def test_the_hook_allows_what_a_run_owns_and_says_why_it_denies_the_rest(fleet):
    fleet.commit({".gitignore": "*.log\n", "db/schema": ""})
    fleet.configure(shared=["NEWS.md"], protected=["api/keys"])
    fleet.lane("api", "api/**")
    fleet.lane("db", "db/**")
    fleet.drop("owner", "await owner", lane="db")
    script = 'mkdir api; ln -s ../db api/link; echo "$MDFLEET_RUN" > "$OUT/folder"; await go'
    fleet.drop("work", script, lane="api")
    fleet.start()
    fleet.reached("owner")
    fleet.reached("go")
    run, worktree = (fleet.out / "folder").read_text().strip(), Path(fleet.task("work")["worktree"])

    def denial(call, folder=run):
        call = call if isinstance(call, str) else json.dumps(call)
        done = fleet.cli("guard", stdin=call, cwd=worktree, env={"MDFLEET_RUN": folder}, code=None)
        assert done.returncode == (2 if done.stderr else 0)
        return done.stderr

    for path in ("api/new.py", "NEWS.md", "db/debug.log", f"{run}/PLAN.md"):
        assert denial({"path": path}) == ""
    for path, reason in {
        "api/../db/schema": 'belongs to lane db. Task owner holds it now. Ask with `mdfleet send db "request"`',
        "api/link/schema": "belongs to lane db",
        "read me.md": "--paths 'read me.md'",
        "api/keys": "protected",
        ".git": "outside your worktree",
        f"{fleet.repo}/api/new.py": "outside your worktree",
        f"{run}/TASK.md": "for reading",
    }.items():
        assert reason in denial({"path": path})
    assert "could not tell" in denial("not JSON")
    assert "could not tell" in denial({"path": "api/new.py"}, folder=str(fleet.out))

    fleet.file("work").rename(fleet.file("work", "blocked"))
    wait_for(lambda: "This run is over" in denial({"path": "api/new.py"}), "the paused run to be denied")


@pytest.mark.slow
def test_undeclared_tasks_that_want_each_other_s_files_park_and_both_land(fleet):
    for task, mine, theirs in (("one", "a", "b"), ("two", "b", "a")):
        script = f"if [ $RUN = 1 ]; then write {mine}; await {task}; fi; write {theirs} || await denied-{task}"
        keep_both = r"for f in a b; do [ ! -e $f ] || { grep '^[ot]' $f > $f.new; mv $f.new $f; }; done"
        fleet.drop(task, f"{WRITE}\n{keep_both}\n{script}")
    supervisor = fleet.start("--until-idle")
    fleet.reached("one")
    fleet.reached("two")
    assert fleet.json("lanes")["holders"] == [{"id": "one", "paths": ["a"]}, {"id": "two", "paths": ["b"]}]
    for task in ("one", "two"):
        fleet.open(task)
        fleet.reached(f"denied-{task}")
    assert "b is held by task two" in (fleet.out / "denied").read_text()

    fleet.open("denied-one")
    fleet.until("one", "todo")
    assert fleet.task("one")["waiting_for"] == ["two"]
    fleet.open("denied-two")
    assert supervisor.process.wait(60) == 0
    for name in "ab":
        assert sorted((fleet.repo / name).read_text().split()) == ["one", "two"]


@pytest.mark.slow
def test_a_denied_task_frees_its_slot_and_resumes_with_its_work_on_top_of_the_holder_s(fleet):
    fleet.configure(max_concurrent=2, attempts=1)
    fleet.drop("holder", f"{WRITE}\nwrite list; await go")
    fleet.start()
    fleet.reached("go")
    fleet.drop("second", f"{WRITE}\n[ $RUN != 1 ] || write own; write list")
    wait_for((fleet.out / "prompts/second.1").exists)
    fleet.drop("third")
    fleet.until("third", "done")
    assert fleet.state("second") == "todo"

    fleet.open("go")
    fleet.until("second", "done")
    assert (fleet.repo / "list").read_text() == "holder\nsecond\n"
    assert (fleet.repo / "own").read_text() == "second\n"


@pytest.mark.parametrize("target", ["main", "origin/main"])
def test_a_file_that_another_task_has_just_landed_is_not_edited_in_an_old_copy(fleet, target):
    origin = Origin(fleet)
    fleet.configure(target=target, attempts=1)
    fleet.drop("late", f"{WRITE}\n[ $RUN != 1 ] || {{ await go; write own; write list || :; }}; write list")
    fleet.start()
    fleet.reached("go")
    fleet.drop("early", f"{WRITE}\nwrite list")
    fleet.until("early", "done")

    fleet.open("go")
    fleet.until("late", "done")
    assert (fleet.out / "denied").read_text().count(f"Another task has changed list on {target}") == 2
    git = fleet.git if target == "main" else origin.git
    assert git("show", "main:list", "main:own").split() == ["early", "late", "late"]
    assert fleet.runs() == ["late", "early", "late"]


def test_a_denied_task_whose_run_is_interrupted_also_resumes_on_top_of_the_holder_s_work(fleet):
    fleet.configure(attempts=1)
    fleet.drop("holder", f"{WRITE}\nwrite list; await go")
    supervisor = fleet.start()
    fleet.reached("go")
    fleet.drop("second", f"{WRITE}\nwrite list || await never")
    fleet.reached("never")
    fleet.open("go")
    fleet.until("holder", "done")
    assert supervisor.interrupt() == 0

    fleet.run()
    assert (fleet.repo / "list").read_text() == "holder\nsecond\n"


def test_a_file_that_a_person_has_committed_meanwhile_may_be_written(fleet):
    fleet.commit({"list": "1\n2\n3\n"})
    fleet.drop("work", f"{WRITE}\nawait go; write list")
    fleet.start()
    fleet.reached("go")
    fleet.commit({"list": "one\n2\n3\n"})

    fleet.open("go")
    fleet.until("work", "done")
    assert (fleet.repo / "list").read_text().split() == ["one", "2", "3", "work"]
    assert fleet.runs() == ["work"]


def test_undeclared_work_without_a_hook_lands_after_the_running_owner_and_is_checked_on_top_of_it(fleet):
    fleet.drop("owner", "await go; mkdir api; touch api/first", paths=["api/**"])
    fleet.start()
    fleet.reached("go")
    fleet.drop("free", "mkdir api; touch api/second", check="test -e api/first")
    all_handed_in(fleet, ["free"])
    assert fleet.task("free")["waiting_for"] == ["owner"]

    fleet.open("go")
    fleet.until("free", "done")
    assert fleet.runs() == fleet.landed() == ["owner", "free"]
