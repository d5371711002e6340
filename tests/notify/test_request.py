"""A service that asks to be left alone for a while, or that refuses."""

import email.utils
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mdfleet.notify import request
from support.endpoint import serving
from support.fleet import wait_for
from support.telegram import TOKEN, Telegram


def configure(fleet, address, *users):
    notify = {"telegram_token": TOKEN, "telegram_users": list(users), "telegram_server": f"http://{address}"}
    fleet.configure(notify=notify | {"gather": 0})


@pytest.mark.parametrize("as_date", [False, True])
def test_a_retry_after_header_is_read(as_date):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(429)
            self.send_header("Retry-After", email.utils.formatdate(time.time() + 600) if as_date else "600")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(request.SlowDown) as asked:
            request.post(f"http://127.0.0.1:{server.server_port}/", {}, {})
    assert 540 < asked.value.seconds <= 601


@pytest.mark.slow
def test_telegram_is_sent_nothing_until_its_retry_after_has_passed(fleet):
    telegram = Telegram()
    tries = []

    def answer(path, body):
        if path.endswith("sendMessage"):
            tries.append(time.monotonic())
            if len(tries) == 1:
                return 429, {"ok": False, "description": "Too Many Requests", "parameters": {"retry_after": 3}}
        return telegram.answer(path, body)

    with serving(answer) as address:
        configure(fleet, address, 7, 8)
        fleet.cli("pause")
        fleet.start()
        telegram.wait(7, "Paused by ada")
        telegram.wait(8, "Paused by ada")
    assert tries[1] - tries[0] >= 3


@pytest.mark.slow
def test_a_channel_that_cannot_send_needs_the_user_until_it_can(fleet):
    def failing():
        return [need["cause"] for need in fleet.json("status")["needs"] if need["kind"] == "notify"]

    telegram = Telegram()
    telegram.blocked_by.add(7)
    with serving(telegram.answer) as address:
        configure(fleet, address, 7)
        fleet.cli("pause")
        supervisor = fleet.start()
        wait_for(failing)
        supervisor.kill()
        assert "bot was blocked by the user" in failing()[0]

        telegram.blocked_by.clear()
        fleet.start()
        telegram.wait(7, "Paused by ada")
        assert not failing()
