"""From a remote's URL and the settings to the forge's address."""

import os
import shutil

import pytest

from mdfleet.config import settings
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.forges.detection import detect
from mdfleet.forges.location import Location, locate
from support.real import skip_or_fail

SSH_CONFIG = """\
Host work github.com-personal
    HostName github.com
Host tunnelled.example
    HostName 127.0.0.1
"""


@pytest.fixture(autouse=True)
def ssh_config(tmp_path, monkeypatch):
    """ssh does not take the home folder from HOME, so it is given the test's configuration by an option."""
    if not shutil.which("ssh"):
        skip_or_fail("ssh is not installed")
    (tmp_path / "config").write_text(SSH_CONFIG)
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {tmp_path / "config"} "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("https://github.com/team/app.git", "https://github.com"),
        ("https://ada:secret@WWW.GitHub.com:443/team/app/", "https://github.com"),
        ("git@github.com:team/app.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/team/app", "https://github.com"),
        ("work:team/app", "https://github.com"),
        ("git@github.com-personal:/team/app.git", "https://github.com"),
        ("git@tunnelled.example:team/app.git", "https://tunnelled.example"),
        ("ssh://git@forge.example:2222/team/app.git", "https://forge.example"),
        ("git://forge.example/team/app.git", "https://forge.example"),
        ("http://forge.example:3000/tools/git/team/app.git", "http://forge.example:3000/tools/git"),
        ("http://[::1]:3000/team/app.git", "http://[::1]:3000"),
    ],
)
def test_the_remote_gives_the_address(url, site):
    assert locate(url) == Location(site, "team/app")


def test_forge_url_is_the_address_of_the_forge_or_of_the_repository():
    expected = Location("http://web.example:3000/git", "team/app")
    assert locate("git@ssh.example:team/app.git", "http://web.example:3000/git/") == expected
    assert locate("/srv/mirror.git", "http://web.example:3000/git/team/app") == expected


@pytest.mark.parametrize(
    "url",
    [
        *("/srv/team/app.git", "../app", "file:///srv/team/app", "https://ada:secret@forge.example/app"),
        *("-oProxyCommand=x:team/app", "https://forge.example/team/..", "git@forge.example:{owner}/app", "http://["),
    ],
)
def test_a_remote_that_is_on_no_forge_is_told_without_its_password(url):
    with pytest.raises(MdfleetError, match="Set `forge_url`") as caught:
        locate(url)
    assert "secret" not in str(caught.value)


def test_well_known_hosts_are_not_asked(monkeypatch):
    monkeypatch.delattr("mdfleet.forges.http.send_once")
    hosts = ("github.com", "firm.ghe.com", "codeberg.org")
    assert [detect(Location(f"https://{host}", "team/app")) for host in hosts] == ["github", "github", "forgejo"]


@pytest.mark.parametrize("line", ['forge_token = "secret"', 'forge_url = "https://ada:secret@forge.example"'])
def test_a_secret_in_the_settings_is_refused_and_not_shown(line):
    with pytest.raises(BadInput, match="line 1: forge_") as caught:
        settings.parse(line)
    assert "secret" not in str(caught.value)


def test_each_repository_may_have_its_own_forge():
    parsed = settings.parse('[repos."/work"]\nforge = "forgejo"\nforge_token = "${WORK_TOKEN}"')
    assert (parsed.forge, parsed.for_repo("/work").forge_token) == (None, "$WORK_TOKEN")
