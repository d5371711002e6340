"""`notify test`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator

import click

from mdfleet.cli.common import only_people, open_board, queue_option, say, warn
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
@queue_option
def test() -> None:
    """Send a message by each channel under [notify]. Exits with 1 if any fails."""
    from mdfleet.notify import registry

    only_people()
    board = open_board()
    config = load_config(board.layout)
    for problem in config.problems:
        warn(f"Warning: {problem}")
    message = Message("A test from mdfleet", f"Questions from {board.layout.root} will come here.")
    openers = registry.openers(config.settings.notify, warn)
    results = [result for name, opener in openers for result in _try(name, opener, message)]
    if not results:
        raise MdfleetError("no channel is set", "Set one: mdfleet config set 'notify.ntfy_topic=$NTFY_TOPIC'")
    for name, error in results:
        say(f"{name}: {error or 'sent'}")
    if any(error for _, error in results):
        sys.exit(1)


def _try(name: str, opener: Callable[[], Channel], message: Message) -> Iterator[tuple[str, MdfleetError | None]]:
    try:
        channel = opener()
    except MdfleetError as error:
        yield name, error
        return
    if not channel.recipients:
        fix = "Write to the bot while `mdfleet run` runs, which prints your id, and set notify.telegram_users to it."
        yield name, MdfleetError("nobody is allowed yet", fix)
    for recipient in channel.recipients:
        failure = None
        try:
            channel.send(recipient, message)
        except MdfleetError as error:
            failure = error
        yield f"{channel.name} {recipient}".strip(), failure
