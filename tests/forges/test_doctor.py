"""`mdfleet doctor` on a queue that lands by pull request."""

import pytest


def forge_findings(fleet, **env):
    found = fleet.json("doctor", "--quick", code=None, env=env)["findings"]
    return [(each["level"], f"{each['message']}. {each['fix']}") for each in found if each["topic"] == "forge"]


def test_a_queue_without_pull_requests_has_no_such_topic_and_one_without_a_forge_is_told(fleet):
    assert forge_findings(fleet) == []

    fleet.git("init", "-q", "--bare", fleet.root / "origin.git")
    fleet.git("remote", "add", "origin", fleet.root / "origin.git")
    fleet.git("push", "-q", "-u", "origin", "main")
    fleet.drop("one", land="pr")
    fleet.configure(allow=["$GH_TOKEN"])
    (level, access), (_, sandbox), (_, allow) = forge_findings(fleet)
    assert level == "problem" and "Set `forge_url`" in access
    assert "sandbox=true" in sandbox and "passes $GH_TOKEN" in allow


@pytest.mark.slow
def test_it_tries_the_token_even_if_git_is_sent_to_a_mirror(fleet, gitea):
    project = gitea.project()
    project.connect(fleet)
    fleet.git("clone", "-q", "--bare", ".", fleet.root / "mirror.git")
    fleet.git("config", f"url.{fleet.root / 'mirror.git'}.insteadOf", project.url)
    fleet.configure(land="pr")

    level, text = forge_findings(fleet)[0]
    assert level == "ok" and f"may open pull requests in {project.name}" in text
    level, text = forge_findings(fleet, GITEA_TOKEN="")[0]
    assert level == "problem" and "export it as GITEA_TOKEN" in text
