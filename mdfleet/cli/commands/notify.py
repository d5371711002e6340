from __future__ import annotations

import sys
from collections.abc import Callable, Iterator

import click

from mdfleet.cli import common
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.notify.channel import Channel, Message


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

    session = common.open_user_session()
    config = load_config(session.layout)
    session.warn_of_problems(config.problems)
    message = Message("A test from mdfleet", f"Questions from {session.layout.root} will come here.")
    results: list[tuple[str, MdfleetError | None]] = []
    for name, open_channel in registry.channel_openers(config.settings.notify, common.warn):
        results += _send_to_everyone(name, open_channel, message)
    if not results:
        raise MdfleetError("no channel is set", "Set one: mdfleet config set 'notify.ntfy_topic=$NTFY_TOPIC'")
    for destination, error in results:
        common.say(f"{destination}: {error or 'sent'}")
    if any(error for _, error in results):
        sys.exit(1)


def _send_to_everyone(
    name: str, open_channel: Callable[[], Channel], message: Message
) -> Iterator[tuple[str, MdfleetError | None]]:
    """Yield each destination, with the error if the message could not be sent there."""
    try:
        channel = open_channel()
    except MdfleetError as error:
        yield name, error
        return
    if not channel.recipients:
        fix = "Write to the bot while `mdfleet run` runs, which prints your id, and set notify.telegram_users to it."
        yield name, MdfleetError("nobody is allowed yet", fix)
    for recipient in channel.recipients:
        destination = f"{channel.name} {recipient}".strip()
        try:
            channel.send(recipient, message)
        except MdfleetError as error:
            yield destination, error
        else:
            yield destination, None
