"""Fetching from and pushing to one branch of a remote."""

import http.server
import shutil
import threading

import pytest

from mdfleet.git.remote import PushRefused, RemoteBranch, RemoteUnavailable, remote_branch, upstream_of
from mdfleet.git.repository import Repository
from support.origin import Origin


@pytest.fixture
def origin(fleet):
    return Origin(fleet)


@pytest.fixture
def main(fleet, origin):
    return RemoteBranch(Repository(fleet.repo), "origin", "main")


def new_commit(fleet, name="mine"):
    fleet.commit({name: "1\n"})
    return fleet.git("rev-parse", "HEAD")


def users_refs(fleet):
    return fleet.git("for-each-ref", "refs/heads", "refs/remotes", "refs/tags")


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_name_means_a_remotes_branch_unless_a_local_branch_has_it(fleet, origin):
    repo = Repository(fleet.repo)
    fleet.git("config", "remote.team/eu.url", origin.path)

    found = remote_branch(repo, "team/eu/release/2")
    assert (found.remote, found.branch, found.url) == ("team/eu", "release/2", str(origin.path))
    for name in ("main", "feature/x", "origin/", "origin/main~1", "origin/*", "origin/a:b"):
        assert remote_branch(repo, name) is None
    assert (upstream_of(repo, "main"), upstream_of(repo, "other")) == ("origin/main", None)
    assert remote_branch(repo, "origin/main")
    fleet.git("branch", "origin/main")
    assert remote_branch(repo, "origin/main") is None


def test_a_fetch_and_a_push_move_one_branch_and_none_of_the_users_refs_whatever_the_config(fleet, origin, main):
    theirs = origin.colleague_pushes({"theirs": "1\n"})
    origin.git("tag", "their-tag")
    fleet.git("tag", "-a", "-m", "Private", "my-tag")
    fleet.git("branch", "private")
    for key in ("push.followTags", "fetch.prune", "fetch.pruneTags", "remote.origin.mirror", "push.autoSetupRemote"):
        fleet.git("config", key, "true")
    fleet.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    fleet.git("config", "remote.origin.tagOpt", "--tags")
    script(fleet.repo / ".git/hooks/pre-push", "exit 1")
    before = users_refs(fleet)

    assert main.fetch() == theirs
    commit = main.repo.scratch_commit(f"{theirs}^{{tree}}", [theirs], "Work")
    assert main.push(commit)

    assert origin.tip() == main.last_known() == commit
    assert origin.git("for-each-ref", "--format=%(refname:short)").split() == ["main", "their-tag"]
    assert users_refs(fleet) == before
    assert not (fleet.repo / ".git/FETCH_HEAD").exists()


def test_a_push_to_a_branch_that_has_moved_changes_nothing_and_learns_the_tip(fleet, origin, main):
    theirs = origin.colleague_pushes({"theirs": "1\n"})

    assert not main.push(new_commit(fleet))
    assert origin.tip() == main.last_known() == theirs


def test_a_branch_that_the_remote_lacks_is_made_by_a_push(fleet, origin):
    branch = RemoteBranch(Repository(fleet.repo), "origin", "mdfleet/new")

    assert branch.fetch() is None
    assert branch.push(new_commit(fleet))
    assert branch.fetch() == origin.tip("mdfleet/new")


def test_a_refusal_has_the_remotes_words_and_no_progress_meter(fleet, origin, main):
    origin.hook("pre-receive", "echo 'main is protected'; exit 1")

    with pytest.raises(PushRefused) as refused:
        main.push(new_commit(fleet))
    assert refused.value.reason == "remote: main is protected\n[remote rejected] (pre-receive hook declined)"


def test_a_push_whose_answer_was_lost_counts(fleet, origin, main):
    origin.hook("reference-transaction", 'if [ "$1" = committed ]; then kill -HUP $PPID; fi')
    commit = new_commit(fleet)

    assert main.push(commit)
    assert main.last_known() == commit


def test_a_connection_that_hangs_is_ended_and_named_without_its_password(fleet, main, monkeypatch):
    monkeypatch.setenv("MDFLEET_GIT_TIMEOUT", "0.5")
    fleet.git("config", "remote.origin.uploadpack", "exec sh -c 'read line' x://s3cret@host #")

    with pytest.raises(RemoteUnavailable, match=r"hung, waiting for `sh -c read line x://host`"):
        main.fetch()


def test_no_password_is_asked_for_and_none_is_shown(fleet, main, monkeypatch):
    class WantsLogin(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    askpass = script(fleet.root / "askpass", f"touch {fleet.out}/asked")
    monkeypatch.setenv("SSH_ASKPASS", str(askpass))
    monkeypatch.setenv("no_proxy", "*")
    fleet.git("config", "core.askPass", askpass)
    with http.server.HTTPServer(("127.0.0.1", 0), WantsLogin) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        fleet.git("remote", "set-url", "origin", f"http://s3cret@127.0.0.1:{server.server_port}/repo")
        try:
            with pytest.raises(RemoteUnavailable, match="terminal prompts disabled") as error:
                main.fetch()
        finally:
            server.shutdown()

    assert "s3cret" not in f"{error.value} {main.url}"
    assert not (fleet.out / "asked").exists()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_reach_the_remote(fleet, origin, main):
    fleet.git("lfs", "install", "--local")
    fleet.git("remote", "set-url", "origin", origin.path.as_uri())
    fleet.commit({".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "large\n"})

    assert main.push(fleet.git("rev-parse", "HEAD"))
    assert [path.read_text() for path in origin.path.glob("lfs/objects/*/*/*")] == ["large\n"]
