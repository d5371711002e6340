"""Makes the channels that the `[notify]` settings ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from mdfleet.config.notify_settings import NotifySettings, validate_format
from mdfleet.errors import BadInput
from mdfleet.executors.environment import expand_variables
from mdfleet.notify.apprise import Apprise
from mdfleet.notify.channel import Channel
from mdfleet.notify.ntfy import Ntfy
from mdfleet.notify.telegram import Telegram

Opener = Callable[[], Channel]


def channel_openers(settings: NotifySettings, say: Callable[[str], None]) -> Iterator[tuple[str, Opener]]:
    """Yield each channel's name and a function that opens it, so that a bad setting turns off only that channel."""
    if settings.ntfy_topic:
        yield "ntfy", partial(_open_ntfy, settings, settings.ntfy_topic)
    if settings.telegram_token:
        yield "Telegram", partial(_open_telegram, settings, settings.telegram_token, say)
    for url in dict.fromkeys(settings.apprise):
        yield "Apprise", partial(_open_apprise, url)


def _open_ntfy(settings: NotifySettings, topic: str) -> Channel:
    token = None
    if settings.ntfy_token:
        token = _resolve("ntfy_token", settings.ntfy_token)
    return Ntfy(_resolve("ntfy_server", settings.ntfy_server), _resolve("ntfy_topic", topic), token)


def _open_telegram(settings: NotifySettings, token: str, say: Callable[[str], None]) -> Channel:
    users = [_resolve("telegram_users", user) for user in settings.telegram_users]
    server = _resolve("telegram_server", settings.telegram_server)
    return Telegram(server, _resolve("telegram_token", token), users, say)


def _open_apprise(url: str) -> Channel:
    return Apprise(_resolve("apprise", url))


def _resolve(key: str, typed: str) -> str:
    """Expand the environment variables in a setting's value, and validate the result."""
    try:
        expanded = expand_variables({key: typed})[key]
        return validate_format(key, expanded.strip())
    except BadInput as error:
        raise error.at(None, f"notify.{key}") from None
