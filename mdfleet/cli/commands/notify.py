"""The `notify test` command."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import NamedTuple

import click

from mdfleet.cli import common
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.notify.channel import Channel, Message


class SendResult(NamedTuple):
    destination: str
    error: MdfleetError | None = None


@click.group()
def notify() -> None:
    """Check that notifications reach your phone.

    \b
      mdfleet config set 'notify.ntfy_topic=$NTFY_TOPIC'
      mdfleet notify test
    """


@notify.command()
@common.queue_option
def test() -> None:
    """Send a message by each channel under [notify]. Exits with 1 if any fails."""
    from mdfleet.notify import registry

    common.refuse_inside_run()
    session = common.open_session()
    config = load_config(session.layout)
    session.warn_of_problems(config.problems)
    message = Message("A test from mdfleet", f"Questions from {session.layout.root} will come here.")
    results = []
    for name, open_channel in registry.channel_openers(config.settings.notify, common.warn):
        results += _send_to_everyone(name, open_channel, message)
    if not results:
        raise MdfleetError("no channel is set", "Set one: mdfleet config set 'notify.ntfy_topic=$NTFY_TOPIC'")
    for result in results:
        common.say(f"{result.destination}: {result.error or 'sent'}")
    if any(result.error for result in results):
        sys.exit(1)


def _send_to_everyone(name: str, open_channel: Callable[[], Channel], message: Message) -> list[SendResult]:
    try:
        channel = open_channel()
    except MdfleetError as error:
        return [SendResult(name, error)]
    if not channel.recipients:
        fix = "Write to the bot while `mdfleet run` runs, which prints your id, and set notify.telegram_users to it."
        return [SendResult(name, MdfleetError("nobody is allowed yet", fix))]

    results = []
    for recipient in channel.recipients:
        destination = f"{channel.name} {recipient}".strip()
        try:
            channel.send(recipient, message)
        except MdfleetError as error:
            results.append(SendResult(destination, error))
        else:
            results.append(SendResult(destination))
    return results
