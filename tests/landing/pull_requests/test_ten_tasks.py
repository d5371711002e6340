"""Ten tasks on a real project reach a protected branch by ten pull requests, through all kinds of trouble at once."""

import itertools
import sys

import pytest

from support.fleet import wait_for
from support.projects import commit_all, unpack_from_pypi
from support.team import Team

pytestmark = pytest.mark.slow

PACKAGE = "src/itsdangerous"
CHECK = f"PYTHONPATH=src {sys.executable} -m pytest -q -p no:cacheprovider tests/test_itsdangerous/test_encoding.py"
PLAIN = [f"plain{number}" for number in range(6)]
MENDED = ["reviewed", "red", "conflicts"]
METHODS = ("merge", "squash", "rebase", "rebase-merge")


def drop_tasks(fleet):
    def drop(task, script, **keys):
        fleet.drop(task, f'begin; reply 10\n{script}\nmdfleet done "Round $RUN."; finish', **keys)

    for task in PLAIN:
        drop(task, f"echo 'NAME = \"{task}\"' > {PACKAGE}/{task}.py")
    drop("reviewed", f'echo "ROUND_$RUN = True" >> {PACKAGE}/reviewed.py; [ $RUN != 2 ] || await mending')
    drop("red", f'echo "ROUND = $RUN" > {PACKAGE}/red.py')
    drop("conflicts", "[ $RUN = 1 ] && echo Ours > README.md || { grep '<<<<<<<' README.md; echo Both > README.md; }")
    drop("dependent", f"cp {PACKAGE}/red.py {PACKAGE}/dependent.py", depends_on=["red"])


def test_each_is_mended_and_merged_and_there_are_exactly_ten(bare, gitea):
    fleet = bare
    unpack_from_pypi(fleet, "itsdangerous==2.2.0")
    (fleet.repo / ".gitignore").write_text("__pycache__/\n")
    commit_all(fleet)
    fleet.init(check=CHECK, max_concurrent=4).use_fake_claude()
    team = Team(fleet, gitea)
    project = team.project
    fleet.commit({"unpushed.txt": "private\n"})
    own_commit = fleet.git("rev-parse", "HEAD")
    drop_tasks(fleet)

    supervisor = fleet.start()
    wait_for(project.pulls, "the first pull request")
    supervisor.kill()
    team.push("main", {"first.txt": "Bob's\n"})
    supervisor = fleet.start()
    numbers = {task: team.waiting(task) for task in [*PLAIN, *MENDED]}
    team.push("main", {"README.md": "Theirs\n"})
    project.status(team.head("red"), "failure", "tests", "test_red failed")
    project.review(numbers["reviewed"], "COMMENT", inline=[(f"{PACKAGE}/reviewed.py", 1, "Add another round.")])
    fleet.reached("mending")
    supervisor.kill()

    methods = itertools.cycle(METHODS)
    for task in PLAIN:
        project.merge(numbers[task], next(methods))
    fleet.open("mending")
    fleet.start()
    team.push("main", {"second.txt": "Bob's\n"})
    for task in MENDED:
        wait_for(lambda task=task: team.record(task).pull_request.answer, f"{task} to be mended")
        team.waiting(task)
        project.merge(numbers[task], "squash")
    project.merge(team.waiting("dependent"))
    tasks = [*PLAIN, *MENDED, "dependent"]
    for task in tasks:
        fleet.until(task, "done")

    assert [pull["merged"] for pull in project.pulls()] == [True] * 10
    merge_commits = {pull["html_url"]: pull["merge_commit_sha"] for pull in project.pulls()}
    assert {task["pull_request"]: task["commit"] for task in fleet.json("tasks", "--all")} == merge_commits
    assert team.read("main", "README.md") == "Both"
    assert "ROUND_2" in team.read("main", f"{PACKAGE}/reviewed.py")
    assert team.read("main", f"{PACKAGE}/dependent.py") == team.read("main", f"{PACKAGE}/red.py") != "ROUND = 1"
    assert team.bob("ls-tree", "--name-only", "origin/main", "first.txt", "second.txt", "unpushed.txt").split() == [
        "first.txt",
        "second.txt",
    ]
    assert (fleet.git("rev-parse", "HEAD"), fleet.git("status", "--porcelain")) == (own_commit, "")
    for task, told in [("reviewed", "Add another round."), ("red", "test_red failed"), ("conflicts", "conflicts with")]:
        assert fleet.text(task).partition("## Message")[2].count(told) == 1
        assert "--resume" in fleet.args(task, fleet.runs().count(task))
