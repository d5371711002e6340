"""Agents use git as they please, and say what they please. What lands is their real work, checked."""

import pytest

COMMIT = 'touch "$MDFLEET_TASK"; git add .; git commit -qm Mine'


@pytest.mark.slow
def test_an_agent_that_commits_branches_merges_or_rebases_lands_one_commit_of_its_own_files(fleet):
    scripts = {
        "commits": f"{COMMIT}; await commits; git commit -q --allow-empty -m More",
        "branches": f"git checkout -qb topic; {COMMIT}; await branches",
        "merges": f"{COMMIT}; await merges; git merge -q --no-edit main",
        "half-merges": f"{COMMIT}; await half-merges; git merge -q --no-commit main",
        "rebases": f"{COMMIT}; await rebases; git rebase -q main",
    }
    fleet.configure(max_concurrent=len(scripts))
    for task, script in scripts.items():
        fleet.drop(task, script, paths=[task])
    fleet.start()
    for task in scripts:
        fleet.reached(task)
    fleet.commit({"README.md": "moved on\n"})
    for task in scripts:
        fleet.open(task)
    for task in scripts:
        fleet.until(task, "done")

    assert sorted(fleet.landed()) == sorted(fleet.runs()) == sorted(scripts)
    assert fleet.git("rev-list", "--merges", "HEAD") == ""
    for task in scripts:
        assert fleet.git("show", "--format=", "--name-only", f":/Mdfleet-Task: {task}") == task


def test_an_agent_that_checks_out_the_target_is_not_mistaken_for_the_user(fleet):
    fleet.git("checkout", "-qb", "feature")
    fleet.drop("squatter", "git checkout -q main; touch work")
    fleet.run()
    assert fleet.landed("main") == ["squatter"]
    fleet.git("checkout", "-q", "main")


def test_work_that_is_handed_in_midway_through_a_rebase_goes_back(fleet):
    fleet.drop(
        "hasty",
        """
        [ $RUN = 1 ] || exec git rebase --continue
        for name in one two; do touch $name; git add .; git commit -qm $name; done
        git rebase --exec 'test -e two' main || true
        """,
    )
    fleet.run()
    assert "an unfinished rebase" in fleet.prompt("hasty", 2)
    assert fleet.git("ls-files").split() == ["README.md", "one", "two"]


@pytest.mark.slow
def test_neither_exit_0_nor_the_agents_word_counts_and_checks_run_as_they_stood_at_the_start(fleet):
    fleet.configure(check="test ! -e broken", attempts=2)
    unset = 'sed \'/^check/d\' "$file" > "$OUT/$MDFLEET_TASK"; mv "$OUT/$MDFLEET_TASK" "$file"'
    fleet.drop("boaster", 'touch broken; mdfleet done "All tests pass"', paths=["broken"], priority=0)
    fleet.drop("edits-task", f'touch new; file="$QUEUE/doing/$MDFLEET_TASK.md"; {unset}', check="test ! -e new")
    fleet.drop("edits-settings", f'touch broken; file="$QUEUE/mdfleet.toml"; {unset}', paths=["broken"])
    fleet.env["QUEUE"] = str(fleet.queue)

    fleet.run(code=3)

    assert fleet.landed() == []
    assert "test ! -e" not in (fleet.queue / "mdfleet.toml").read_text()
    for task, check in [("boaster", "broken"), ("edits-settings", "broken"), ("edits-task", "new")]:
        assert f"`test ! -e {check}`" in fleet.file(task, "blocked").read_text().rpartition("## Question")[2]


def test_an_agents_commit_starts_no_maintenance_whose_lock_a_kill_could_leave(fleet):
    fleet.drop("one", 'echo 1 > one; git add one; GIT_TRACE="$OUT/trace" git commit -qm One')
    fleet.run()

    trace = (fleet.out / "trace").read_text()
    assert "git commit" in trace and "maintenance" not in trace
