"""What only GitHub has, through the real gh against a stand-in."""

import threading
import time

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.forges.protocol import ForgeUnavailable
from support.github import HOST, STORAGE, Answer

pytestmark = pytest.mark.slow
LOG = """\
2024-01-01T10:00:00.1234567Z ##[group]Run pytest
2024-01-01T10:00:01.1234567Z \x1b[31mFAILED\x1b[0m test_a.py::test_sum - assert 3 == 4
2024-01-01T10:00:02.1234567Z ##[error]Process completed with exit code 1.
2024-01-01T10:00:03.1234567Z Post job cleanup.
"""


@pytest.fixture
def project(github):
    project = github.project()
    project.commit("fix", "a.txt", "one\n")
    project.add_pull(project.side("fix"), "main", "Fix it", "")
    github.requests.clear()
    github.script.clear()
    return project


def test_a_failed_job_comes_with_its_output_annotations_and_the_end_of_its_log(github, project):
    commit = project.tip("fix")
    annotations = [("a.py", 1, "warning", "Old API"), ("a.py", 2, "notice", "Slow"), ("a.py", 7, "failure", "No x")]
    suite = project.workflow_run(commit, workflow=1)
    project.check_run(commit, "test", "failure", suite, "1 failed", annotations, LOG)
    project.check_run(commit, "log-expired", "timed_out", suite)
    forge = project.forge()

    test, expired = forge.failed_statuses(commit)
    assert test.text.splitlines() == [
        *("1 failed", "", "a.py:7: No x", ""),
        *("##[group]Run pytest", "FAILED test_a.py::test_sum - assert 3 == 4"),
        "##[error]Process completed with exit code 1.",
    ]
    assert expired.text == "The job timed out."
    assert forge.failed_statuses(commit) == [test, expired]
    assert [request.authorization for request in github.requests if request.host == STORAGE] == [None]


def test_a_job_is_judged_by_its_latest_run_in_its_own_workflow(project):
    commit = project.tip("fix")
    first, other, again = (project.workflow_run(commit, workflow) for workflow in (1, 2, 1))
    for name in ("same-name", "workflow-ran-again", "queued-again"):
        project.check_run(commit, name, "failure", first)
    project.check_run(commit, "same-name", "success", other)
    project.check_run(commit, "workflow-ran-again", "success", again)
    project.check_run(commit, "queued-again", None, first)
    for conclusion in ("cancelled", "skipped", "action_required", "failure"):
        project.check_run(commit, conclusion, conclusion)
    assert [each.name for each in project.forge().failed_statuses(commit)] == ["same-name", "failure"]


def test_a_poll_that_finds_nothing_new_is_five_conditional_requests(github, project):
    project.comment(1, "Why?")
    forge = project.forge()

    def poll():
        return forge.comments(1), forge.failed_statuses(forge.get(1).head)

    before = poll()
    github.requests.clear()
    assert poll() == before
    assert [request.status for request in github.requests] == [304] * 5


def test_a_comment_that_starts_a_new_page_is_seen_though_the_first_page_is_unchanged(github, project, monkeypatch):
    monkeypatch.setattr(github, "page_size", 100)
    for number in range(100):
        project.comment(1, str(number))
    forge = project.forge()
    assert len(forge.comments(1)) == 100
    project.comment(1, "One more.")
    assert forge.comments(1)[-1].text == "One more."


def test_bots_deleted_users_and_former_collaborators_do_not_count(project):
    project.private = True
    for user in ("helper[bot]", "stranger", "bob"):
        project.comment(1, "Do this.", user)
    project.comments[1][-1]["user"] = None
    project.review(1, "COMMENT", inline=[("a.txt", None, "On the whole file."), ("a.txt", 3, "On an old line.")])
    project.inline[1][-1]["line"] = None
    assert [each.place for each in project.forge().comments(1)] == ["a.txt", "a.txt:3"]


def test_a_repository_that_has_moved_is_followed(project):
    project.commit("next", "b.txt", "two\n")
    project.rename("new-owner/new-name")
    forge = project.forge()
    assert [pull.number for pull in forge.find("fix")] == [1]
    assert forge.open("next", "main", "Next", "").number == 2


def test_a_rate_limit_is_waited_out_without_another_request(github, project):
    github.script.append(Answer(403, {"message": "You have exceeded a secondary rate limit."}, (("Retry-After", 900),)))
    forge = project.forge()
    for _ in range(2):
        start = time.time()
        with pytest.raises(ForgeUnavailable, match="rate limit") as caught:
            forge.get(1)
        assert start + 600 < caught.value.retry_at <= time.time() + 900
    assert len(github.requests) == 1


def test_an_outage_and_a_server_that_never_answers_are_not_the_users_fault(github, project):
    github.script.append(Answer(502, "<html>Bad gateway</html>"))
    with pytest.raises(ForgeUnavailable, match="answered 502"):
        project.forge().get(1)

    released = threading.Event()
    github.script.append(released.wait)
    with pytest.raises(ForgeUnavailable, match="timed out"):
        project.forge(env={"GH_TEST_TIMEOUT": "2"}).get(1)
    github.script.clear()
    released.set()


def test_the_users_settings_for_gh_do_not_change_where_requests_go_or_how_answers_are_read(github, project):
    env = {"GH_HOST": "other.test", "GH_REPO": "a/b", "GH_FORCE_TTY": "1", "CLICOLOR_FORCE": "1", "GH_DEBUG": "api"}
    assert project.forge(env=env | {"GH_TOKEN": "for-another-host"}).get(1).state == "open"
    assert (github.requests[-1].host, github.requests[-1].authorization) == (HOST, f"token {github.tokens['ada']}")

    project.forge(env={"BOT_TOKEN": github.tokens["bob"]}, forge_token="$BOT_TOKEN").get(1)
    assert github.requests[-1].authorization == f"token {github.tokens['bob']}"


def test_an_enterprise_server_may_have_a_port(github, project):
    project.url = project.url.replace(HOST, f"{HOST}:8443")
    project.forge().get(1)
    assert github.requests[-1].host == f"{HOST}:8443"
    assert github.requests[-1].authorization == f"token {github.tokens['ada']}"


def test_no_gh_and_no_permission_are_told_with_their_fix(project, tmp_path):
    with pytest.raises(MdfleetError, match=r"need the program `gh`.*Install it"):
        project.forge(env={"PATH": str(tmp_path)}).get(1)
    with pytest.raises(MdfleetError, match=r"no permission.*must be able to write"):
        project.forge("reader").open("fix", "main", "Fix it", "")
    with pytest.raises(MdfleetError, match="head is invalid"):
        project.forge().open("never-pushed", "main", "Fix it", "")
