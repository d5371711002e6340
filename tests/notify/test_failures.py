"""An unexpected error in a notification thread is shown and logged, without secrets, and the thread goes on."""

import pytest

from mdfleet.config.layout import Layout
from mdfleet.notify import notifier
from mdfleet.notify.channel import Received, Reply
from mdfleet.notify.failures import FailureReporter
from mdfleet.notify.news import PAUSE, NewsItem
from mdfleet.notify.sender import Sender
from mdfleet.store.board import Board
from mdfleet.store.notices import Notices
from support.fleet import wait_for

SECRET = "a-secret-topic"


class ChannelThatFailsOnce:
    name = "Flaky"
    identity = SECRET
    recipients = ("",)

    def __init__(self):
        self.failed = False
        self.sent = []

    def send(self, recipient, message):
        if not self.failed:
            self.failed = True
            raise KeyError(SECRET)
        self.sent.append(message.text)


def test_a_sender_reports_an_unexpected_error_and_tries_again(fleet, caplog):
    channel = ChannelThatFailsOnce()
    shown = []
    item = NewsItem("key", PAUSE, "The fleet is paused", "Paused: for a test.")
    notices = Notices(shown.append)
    failures = FailureReporter(channel.name, shown.append, notices)
    sender = Sender(Board(Layout(fleet.queue)), channel, 0, lambda: [item], failures)
    sender.start()
    try:
        wait_for(lambda: channel.sent and not notices.all())
    finally:
        sender.stop()

    assert channel.sent == ["Paused: for a test."]
    assert shown == ["Flaky cannot send, and will try again: unexpected KeyError"]
    assert "unexpected KeyError" in caplog.text and "in send" in caplog.text
    assert SECRET not in caplog.text


class ChannelThatCannotConfirm(ChannelThatFailsOnce):
    def receive(self, position, wait):
        if not position:
            yield Received("1", Reply("/status", by="Ada", chat="7", trusted=True))

    def respond(self, reply, text):
        raise OSError("it is down")


def test_a_confirmation_that_fails_is_not_said_to_be_tried_again(fleet):
    shown = []
    failures = FailureReporter("Flaky", shown.append, Notices(shown.append))
    sender = Sender(Board(Layout(fleet.queue)), ChannelThatCannotConfirm(), 0, list, failures)
    sender.start()
    try:
        assert wait_for(lambda: shown) == ["Flaky cannot confirm a reply: it is down"]
    finally:
        sender.stop()


@pytest.mark.slow
def test_the_notifier_reports_a_lasting_error_once_and_goes_on(fleet, caplog, monkeypatch):
    calls = []

    def fail(layout):
        calls.append(layout)
        raise RuntimeError(SECRET)

    shown = []
    with notifier.notifying(Board(Layout(fleet.queue)), shown.append, until_idle=False):
        monkeypatch.setattr(notifier, "load_config", fail)
        wait_for(lambda: len(calls) >= 2)

    (line,) = shown
    assert "unexpected RuntimeError" in line and "unexpected RuntimeError" in caplog.text
    assert SECRET not in line + caplog.text
