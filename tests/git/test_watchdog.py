"""No wait on git is without a bound, and a git that is at work is left alone."""

import os
import sys

import pytest

from mdfleet.errors import ProcessKilled
from mdfleet.git import watchdog
from mdfleet.git.command import Git
from mdfleet.git.repository import Repository
from mdfleet.git.watchdog import GitHung
from support.fleet import wait_for


@pytest.fixture
def shell(bare, monkeypatch):
    """A function that has git run a shell line, as it would run a hook."""
    monkeypatch.setenv("OUT", str(bare.out))  # The fleet then notices any process that is left behind.

    def shell(line, **options):
        return Git(bare.out, ("-c", f"alias.it=!{line}"))("it", **options)

    return shell


def test_input_and_output_of_any_size_pass_through(shell):
    text = "a line\n" * 300_000
    assert shell("cat", stdin=f"{text}\n") == text
    assert shell("echo unread", stdin=text) == "unread"


def test_a_background_job_is_not_waited_for_and_may_go_on_printing(bare, shell):
    job = "until [ -e go ]; do sleep 0.05; done; echo more >&2; touch survived"
    assert shell(f"({job}) >&2 & echo started") == "started"

    (bare.out / "go").touch()
    wait_for((bare.out / "survived").exists)


def test_an_idle_git_is_ended_with_all_that_it_started(bare, shell, monkeypatch):
    monkeypatch.setenv("MDFLEET_GIT_TIMEOUT", "0.5")
    with pytest.raises(GitHung, match=r"hung, waiting for `.*sleep 300.*MDFLEET_GIT_TIMEOUT"):
        shell("trap '' TERM; sleep 300")
    wait_for(lambda: not bare.processes())


@pytest.mark.slow
@pytest.mark.parametrize("step", ["pass", "print(flush=True); time.sleep(0.1)"], ids=["computes", "prints"])
def test_a_git_that_is_at_work_outlasts_the_limit(bare, shell, monkeypatch, step):
    monkeypatch.setenv("MDFLEET_GIT_TIMEOUT", "3")
    (bare.out / "work.py").write_text(f"import time\nend = time.time() + 4.5\nwhile time.time() < end: {step}\n")
    assert shell(f"{sys.executable} work.py; echo finished").endswith("finished")


@pytest.mark.slow
def test_a_git_that_prints_without_end_is_ended_too(shell, monkeypatch):
    monkeypatch.setenv("MDFLEET_GIT_TIMEOUT", "0.05")
    with pytest.raises(GitHung):
        shell("while :; do echo again >&2; sleep 0.01; done")


@pytest.mark.slow
def test_a_stop_does_not_wait_for_a_busy_hook(shell, monkeypatch):
    monkeypatch.setenv("MDFLEET_GIT_TIMEOUT", "1000")
    with watchdog.impatient_when(lambda: True):
        assert shell("echo quick") == "quick"
        with pytest.raises(ProcessKilled, match="stopping"):
            shell("while :; do echo again; done")


@pytest.mark.slow
def test_reading_an_object_does_not_wait_for_a_remote_that_hangs(bare, monkeypatch):
    bare.make_repo()
    blob = bare.git("rev-parse", "HEAD:README.md")
    os.remove(bare.repo / ".git/objects" / blob[:2] / blob[2:])
    bare.git("config", "remote.origin.url", "ext::sleep 300")
    bare.git("config", "remote.origin.promisor", "true")
    bare.git("config", "protocol.ext.allow", "always")
    monkeypatch.setenv("OUT", str(bare.out))
    monkeypatch.setenv("MDFLEET_GIT_TIMEOUT", "1")
    repo = Repository(bare.repo)

    with pytest.raises(GitHung):
        repo.read_blob(blob)
    assert repo.resolve("main") == bare.git("rev-parse", "main")
