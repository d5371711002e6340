"""Redirects, rate limits and broken answers, from scripted servers on loopback."""

import contextlib
import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.forges import gitea, http, pulls
from mdfleet.forges.detection import detect
from mdfleet.forges.location import Location
from mdfleet.forges.protocol import ForgeUnavailable

TOKEN = "made-up-token"
FORGE_TIME = 1_000_000_000  # The forge's clock is far from this machine's.


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, body, headers = self.server.answers.pop(0)
        if status is None:
            self.server.closing.wait()
            return
        self.send_response_only(status)
        for name, value in {"Date": formatdate(FORGE_TIME, usegmt=True), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())


@contextlib.contextmanager
def serving():
    """`answers` are (status, body, headers), in order. With no status, there is never an answer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.seen, server.closing = [], [], threading.Event()
        server.location = Location(f"http://127.0.0.1:{server.server_port}", "team/app")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "*")
    with serving() as server:
        yield server


@pytest.fixture
def forge(server):
    return gitea.Gitea(server.location, ["GITEA_TOKEN"])


def pull(number, branch="fix"):
    side = {"sha": "abc", "ref": branch, "label": branch, "repo": {"id": 1}}
    return {"number": number, "html_url": "", "state": "open", "head": side, "base": side}


def test_the_token_goes_to_no_other_server(server, forge):
    with serving() as other:
        server.answers = [(302, b"", {"Location": f"{other.location.site}/api"})]
        with pytest.raises(MdfleetError, match=r"redirects to .* not given the token.*forge_url"):
            forge.get(1)

        link = {"Link": f'<{other.location.site}/api?page=2>; rel="next"'}
        server.answers = [(200, [pull(2, "other")], link), (200, [pull(1)], {}), (200, pull(1), {})]
        assert [each.number for each in forge.find("fix")] == [1]
        assert other.seen == []


@pytest.mark.parametrize(
    ("status", "message", "headers", "seconds"),
    [
        (429, "", {"Retry-After": 600}, 600),
        (503, "", {"Retry-After": formatdate(FORGE_TIME + 300, usegmt=True)}, 300),
        (403, "API rate limit exceeded", {"x-ratelimit-remaining": 0, "x-ratelimit-reset": FORGE_TIME + 1800}, 1800),
        (403, "You have exceeded a secondary rate limit", {"x-ratelimit-remaining": 9, "x-ratelimit-reset": 1}, 60),
        (429, "", {"Retry-After": "soon"}, 60),
        (429, "", {"Retry-After": 10**9}, 7200),
    ],
)
def test_a_rate_limit_says_when_to_come_back(server, forge, status, message, headers, seconds):
    server.answers = [(status, {"message": message}, headers)]
    start = time.time()
    for _ in range(2):
        with pytest.raises(ForgeUnavailable, match="rate limit") as caught:
            forge.get(1)
        assert start + seconds <= caught.value.retry_at <= time.time() + seconds
    assert len(server.seen) == 1


def test_a_rate_limit_that_names_no_time_is_waited_out_for_twice_as_long_each_time(server, forge, monkeypatch):
    server.answers = [(429, b"", {})] * 3
    now = FORGE_TIME
    monkeypatch.setattr(time, "time", lambda: now)
    for seconds in (60, 120, 240):
        with pytest.raises(ForgeUnavailable) as caught:
            forge.get(1)
        assert caught.value.retry_at == now + seconds
        now += seconds


def test_no_request_follows_the_last_that_was_allowed(server, forge):
    server.answers = [(200, pull(1), {"x-ratelimit-remaining": 0, "x-ratelimit-reset": FORGE_TIME + 600})]
    assert forge.get(1).number == 1
    with pytest.raises(ForgeUnavailable, match="rate limit"):
        forge.get(1)


@pytest.mark.parametrize("answer", [(500, b"", {}), (200, b"<html>Back soon", {}), (None, b"", {})])
def test_a_server_in_trouble_is_unavailable(server, forge, answer, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT", 0.3)
    server.answers = [answer]
    with pytest.raises(ForgeUnavailable):
        forge.get(1)


def test_an_answer_of_another_shape_and_a_broken_token_need_the_user(server, forge, monkeypatch):
    server.answers = [(200, {"iid": 1}, {})]
    with pytest.raises(MdfleetError, match=r"not understood.*Check `forge`"):
        forge.get(1)
    monkeypatch.setenv("GITEA_TOKEN", "two\nlines")
    with pytest.raises(MdfleetError, match="characters that no token has"):
        forge.get(1)


def test_a_long_history_is_read_once_and_only_in_part_but_for_what_is_open(server, forge, monkeypatch):
    monkeypatch.setattr(gitea, "_RECENT_PULLS", 2)
    newest = (200, [pull(900, "a"), pull(899, "b")], {"X-Total-Count": 900})
    server.answers = [newest, (200, [pull(7)], {}), (200, pull(7), {}), newest, (200, pull(7), {})]
    assert [each.number for each in forge.find("fix") + forge.find("fix")] == [7, 7]
    assert "state=open" in server.seen[1][0] and not server.answers


def test_a_permission_is_asked_for_again_after_a_while(server, forge, monkeypatch):
    comment = {"id": 1, "created_at": "2024-01-01T00:00:00Z", "body": "Why?", "user": {"id": 2, "login": "bob"}}
    lists = [(200, [comment], {}), (200, [], {})]
    server.answers = [*lists, (200, {"permission": "write"}, {}), *lists]
    assert len(forge.comments(1)) == len(forge.comments(1)) == 1

    later = time.time() + pulls._PERMISSION_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    server.answers = [*lists, (200, {"permission": "read"}, {}), (200, [], {})]
    assert forge.comments(1) == []


def test_a_server_is_asked_what_it_is_without_a_token(server):
    server.answers = [(200, {"version": "11.0.1+gitea-1.22.0"}, {})]
    assert detect(server.location) == "gitea"
    server.answers = [(404, b"", {}), (401, b"", {"X-GitHub-Enterprise-Version": "3.17.0"})]
    assert detect(server.location) == "github"
    server.answers = [(502, b"", {})] * 2
    with pytest.raises(ForgeUnavailable):
        detect(server.location)
    server.answers = [(200, b"<html>Sign in", {})] * 2
    with pytest.raises(MdfleetError, match=r"does not answer as GitHub, Gitea or Forgejo.*set `forge_url`"):
        detect(server.location)
    assert {authorization for _, authorization in server.seen} == {None}
