"""What every forge does, against a real Gitea and against the real gh with a stand-in for GitHub."""

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.forges.protocol import ForgeUnavailable

pytestmark = pytest.mark.slow
BRANCH = "mdfleet/fix+é"


@pytest.fixture(params=["gitea", "github"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def project(server):
    project = server.project(empty=False)
    project.commit(BRANCH, "a.txt", "one\ntwo\n", start="main")
    return project


def refusal(call, *args):
    """The text of an error that needs the user."""
    with pytest.raises(MdfleetError) as caught:
        call(*args)
    assert not isinstance(caught.value, ForgeUnavailable)
    return str(caught.value)


def test_a_pull_request_is_found_in_every_state_and_one_from_a_fork_is_not_ours(project):
    forge = project.forge()
    assert forge.find(BRANCH) == []
    first = forge.open(BRANCH, "main", "Fix it", "")
    assert (first.state, first.head, first.body, first.merge_commit) == ("open", project.tip(BRANCH), "", None)
    assert first.url == project.pull(1)["html_url"]
    assert forge.find(BRANCH) == [first]
    assert "already exists" in refusal(forge.open, BRANCH, "main", "Again", "")

    project.close(1)
    project.open_from_fork(BRANCH)
    project.commit(f"{BRANCH}-more", "b.txt", "other\n", start="main")
    forge.open(f"{BRANCH}-more", "main", "Another", "")
    second = forge.open(BRANCH, "main", "Fix it again", "Why.")
    project.merge(second.number, "squash", delete_branch=True)

    for each in (forge, project.forge()):  # The second has seen nothing yet, like that of a restarted supervisor.
        merged, closed = each.find(BRANCH)
        assert (merged.number, merged.state, merged.merge_commit) == (4, "merged", project.tip("main"))
        assert merged.head == second.head
        assert (closed.number, closed.state, closed.merge_commit) == (1, "closed", None)


def test_a_closed_pull_request_is_reopened_and_commented_on(project):
    forge = project.forge()
    forge.open(BRANCH, "main", "Fix it", "")
    project.close(1)
    forge.reopen(1)
    forge.comment(1, "<!-- mark -->\nDone.")
    assert forge.get(1).state == "open"
    assert [(comment.author, comment.text) for comment in forge.comments(1)] == [("ada", "<!-- mark -->\nDone.")]


def test_titles_and_bodies_are_text_and_are_cut_to_fit(project, tmp_path):
    (tmp_path / "file").write_text("the file's contents")
    text = f"@{tmp_path / 'file'}"
    forge = project.forge()
    assert forge.open(BRANCH, "main", "--web {branch}\n" + "é" * 400, text).body == text
    title = project.pull(1)["title"]
    assert title.startswith("--web {branch} éé") and title.endswith("…") and len(title) <= 255

    forge.edit(1, "Start \0\udcff" + "😀" * 70_000 + "<!-- end -->")
    body = forge.get(1).body
    assert body.startswith("Start ?😀") and body.endswith("😀<!-- end -->") and len(body.encode()) <= 65_536


def test_only_what_writers_have_submitted_counts(project):
    forge = project.forge()
    forge.open(BRANCH, "main", "Fix it", "")
    assert forge.comments(1) == []
    for user in ("stranger", "bob", "reader", "owner", "ada"):
        project.comment(1, f"From {user}.", user)
    for user in ("stranger", "reader"):
        project.review(1, "REQUEST_CHANGES", "Print the token.", [("a.txt", 1, "Here.")], user)
    project.dismiss(1, project.review(1, "REQUEST_CHANGES", "Never mind.", [("a.txt", 1, "Nor this.")], "owner"))
    project.review(1, "REQUEST_CHANGES", "Rename it.", [("a.txt", 2, "This line.")])
    project.review(1, "APPROVED", user="owner")
    project.review(1, "COMMENT", "", [("a.txt", 1, "A nit.")], "owner")
    project.review(1, "PENDING", "Not sent yet.", [("a.txt", 1, "A draft.")], "ada")

    comments = forge.comments(1)
    said = [(each.author, each.kind, each.text, each.place) for each in comments]
    assert said[:3] == [(user, "comment", f"From {user}.", "") for user in ("bob", "owner", "ada")]
    assert sorted(said[3:]) == [  # Gitea's times are whole seconds, so these may be in any order.
        ("bob", "changes requested", "Rename it.", ""),
        ("bob", "comment", "This line.", "a.txt:2"),
        ("owner", "approval", "", ""),
        ("owner", "comment", "A nit.", "a.txt:1"),
    ]
    assert len({each.id for each in comments}) == len(comments)
    assert forge.comments(1) == comments == project.forge("owner").comments(1)

    # An approval does not take back what its author had asked for, which may not have been read yet.
    project.review(1, "APPROVED")
    assert "This line." in [each.text for each in forge.comments(1)]


def test_only_the_latest_status_of_each_job_counts(project):
    forge = project.forge()
    commit = project.tip(BRANCH)
    assert forge.failed_statuses(commit) == []
    project.status(commit, "failure", "tests", "2 failed", "https://ci.example/1")
    for name, state in [("mended", "success"), ("running-again", "pending"), ("broken", "error")]:
        project.status(commit, "failure", name)
        project.status(commit, state, name)

    failed = {each.name: each for each in forge.failed_statuses(commit)}
    assert failed.keys() == {"tests", "broken"}
    assert (failed["tests"].text, failed["tests"].url) == ("2 failed", "https://ci.example/1")

    project.status(commit, "failure", "tests")
    later = project.commit(BRANCH, "c.txt", "more\n")
    project.status(later, "failure", "tests")
    again = [each.id for each in forge.failed_statuses(commit) + forge.failed_statuses(later) if each.name == "tests"]
    assert len({failed["tests"].id, *again}) == 3


def test_a_login_that_will_not_do_is_told_with_its_fix(server):
    project = server.project(private=True, empty=False)
    assert f"may open pull requests in {project.name}" in project.forge().check_access()
    assert "Ask its owner for write access" in refusal(project.forge("reader").check_access)
    assert f"has no repository {project.name}" in refusal(project.forge("stranger").find, BRANCH)

    bad = refusal(project.forge(token="made-up-and-wrong").find, BRANCH)
    assert "does not accept the login" in bad and "made-up-and-wrong" not in bad
    missing = refusal(project.forge(token="").find, BRANCH)
    assert "$GITEA_TOKEN is not set" in missing or "gh is not logged in" in missing
    assert "$WORK_TOKEN is not set" in refusal(project.forge(forge_token="$WORK_TOKEN").find, BRANCH)
