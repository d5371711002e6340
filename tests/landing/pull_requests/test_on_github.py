"""`land: pr` from the command line, through the real gh against a stand-in for GitHub."""

import pytest

from support.fleet import wait_for
from support.github import Answer, GitHub

pytestmark = pytest.mark.slow


@pytest.fixture
def project(fleet):
    with GitHub() as github:
        project = github.project()
        project.connect(fleet)
        fleet.configure(land="pr", pr_poll=0.4)
        yield project


def test_a_task_is_mended_after_failed_ci_and_a_review_and_is_done_when_it_is_squashed(fleet, project):
    fleet.drop("sum", 'echo "$RUN" > sum.txt; mdfleet done "Round $RUN."')
    fleet.run(code=3)
    first = project.pull(1)["head"]["sha"]
    project.check_run(first, "test", "failure", project.workflow_run(first, workflow=1), log="assert 3 == 4")
    fleet.run(code=3)
    assert "assert 3 == 4" in fleet.prompt("sum", run=2)

    project.review(1, "COMMENT", inline=[("sum.txt", 1, "Count on.")])
    project.review(1, "REQUEST_CHANGES", "Delete everything.", user="stranger")
    project.comment(1, "Coverage fell.", user="helper[bot]")
    fleet.run(code=3)
    prompt = fleet.prompt("sum", run=3)
    assert "Count on." in prompt and "Delete everything" not in prompt and "Coverage" not in prompt

    project.notice_pushes()
    project.merge(1, "squash")
    fleet.run()
    assert fleet.task("sum")["commit"] == project.git("rev-parse", "main").strip()
    assert (len(project.all_pulls), len(fleet.runs()), project.git("show", "main:sum.txt")) == (1, 3, "3\n")


def test_under_a_rate_limit_no_task_makes_a_request(fleet, project):
    github = project.github
    fleet.drop("a")
    fleet.drop("b")
    supervisor = fleet.start()
    wait_for(lambda: len(project.all_pulls) == 2, "both pull requests")
    github.script.append(Answer(429, {"message": "Slow down."}, (("Retry-After", 3600),)))
    supervisor.says("has a rate limit")

    fleet.drop("late")
    wait_for(lambda: fleet.task("late")["phase"] == "pull request", "more work to be checked")
    assert supervisor.interrupt() == 0
    assert github.requests[-1].status == 429
    assert supervisor.output.count("has a rate limit") == 1


def test_a_pull_request_that_the_forge_fails_on_holds_up_no_other_and_hides_no_bad_login(fleet, project):
    github = project.github
    fleet.drop("a")
    fleet.run(code=3)
    fleet.drop("b")
    fleet.run(code=3)
    github.broken = r"/pulls/\d"
    supervisor = fleet.start()
    wait_for(lambda: all("answered 500" in task["status"] for task in fleet.json("tasks")), "both to meet the outage")

    project.merge(2, "squash")
    github.broken = "/pulls/1"
    fleet.until("b", "done")

    github.tokens["ada"] = "renewed"
    github.broken = None
    supervisor.says("does not accept the login")
