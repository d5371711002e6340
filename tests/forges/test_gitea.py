"""What only Gitea has, against a real one."""

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.forges.protocol import ForgeUnavailable
from support.gitea import Gitea, Project

pytestmark = pytest.mark.slow


def test_in_an_organization_a_plain_writer_tells_writers_from_a_team_that_only_reads(gitea):
    gitea.api("POST", "orgs", {"username": "firm"}, "owner")
    gitea.api("POST", "orgs/firm/repos", {"name": "app", "auto_init": True, "default_branch": "main"}, "owner")
    project = Project(gitea, "firm/app")
    for name in ("guest", "both", "tester"):
        gitea.user(name)
    teams = {
        "developers": ({"repo.code": "write", "repo.pulls": "write", "repo.issues": "write"}, ["ada", "bob", "both"]),
        "readers": ({"repo.code": "read", "repo.pulls": "read", "repo.issues": "read"}, ["reader", "both"]),
        "testers": ({"repo.code": "read", "repo.pulls": "write", "repo.issues": "write"}, ["tester"]),
    }
    for name, (units, members) in teams.items():
        fields = {"name": name, "permission": "read", "units_map": units}
        team = gitea.api("POST", "orgs/firm/teams", fields, "owner")["id"]
        project.api("PUT", f"teams/{name}")
        for member in members:
            gitea.api("PUT", f"teams/{team}/members/{member}", user="owner")
    project.collaborator("guest", "write")
    project.commit("fix", "a.txt", "one\n", start="main")
    project.forge().open("fix", "main", "Fix it", "")
    for user in ("owner", "bob", "both", "guest", "reader", "tester", "stranger"):
        project.comment(1, "Do this.", user)

    def authors(forge):
        return [comment.author for comment in forge.comments(1)]

    assert authors(project.forge("owner")) == ["owner", "bob", "both", "guest"]

    # A plain writer sees only their own teams. Of anybody else they learn from a review that Gitea calls official.
    ada = project.forge("ada")
    assert authors(ada) == ["bob", "both"]
    assert authors(project.forge("guest")) == ["guest"]
    assert "outside their teams" in ada.check_access()
    for user in ("guest", "reader", "tester"):
        project.review(1, "REQUEST_CHANGES", "No.", user=user)
    assert authors(ada) == ["bob", "both", "guest", "guest"]

    # Where every team may write, the assignees are the writers.
    for name in ("readers", "testers"):
        project.api("DELETE", f"teams/{name}")
    narrow = project.forge(token=gitea.token("ada", "write:repository", "read:issue"))
    assert authors(narrow) == ["owner", "bob", "both", "guest", "guest"]


def test_a_renamed_repository_is_followed_and_a_token_needs_its_scopes(gitea):
    project = gitea.project(empty=False)
    project.commit("fix", "a.txt", "one\n", start="main")
    project.api("PATCH", "", {"name": "renamed"})
    forge = project.forge(token=gitea.token("ada", "write:repository", "read:issue"))
    assert "/renamed/" in forge.open("fix", "main", "Fix it", "").url
    assert forge.check_access() and forge.comments(1) == []

    with pytest.raises(MdfleetError, match=r"no permission.*read:issue.*Make a token"):
        project.forge(token=gitea.token("ada", "write:repository")).check_access()


def test_a_server_that_shows_visitors_nothing_is_recognised_and_an_outage_passes():
    with Gitea(config="[service]\nREQUIRE_SIGNIN_VIEW = true\n") as gitea:
        forge = gitea.project(empty=False).forge()
        gitea.stop()
        with pytest.raises(ForgeUnavailable, match="cannot be reached"):
            forge.find("fix")
        gitea.start()
        assert forge.find("fix") == []
