"""The channels that the settings ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from mdfleet.config.notify_settings import NotifySettings, checked
from mdfleet.errors import BadInput
from mdfleet.executors.environment import expand
from mdfleet.notify.apprise import Apprise
from mdfleet.notify.channel import Channel
from mdfleet.notify.ntfy import Ntfy
from mdfleet.notify.telegram import Telegram


def openers(settings: NotifySettings, say: Callable[[str], None]) -> Iterator[tuple[str, Callable[[], Channel]]]:
    """Each is opened by its own call, so that one with an unset variable does not keep the others shut."""
    if settings.ntfy_topic:
        yield "ntfy", partial(_ntfy, settings, settings.ntfy_topic)
    if settings.telegram_token:
        yield "Telegram", partial(_telegram, settings, settings.telegram_token, say)
    for url in dict.fromkeys(settings.apprise):
        yield "Apprise", partial(_apprise, url)


def _ntfy(settings: NotifySettings, topic: str) -> Channel:
    token = settings.ntfy_token and _value("ntfy_token", settings.ntfy_token)
    return Ntfy(_value("ntfy_server", settings.ntfy_server), _value("ntfy_topic", topic), token)


def _telegram(settings: NotifySettings, token: str, say: Callable[[str], None]) -> Channel:
    users = [_value("telegram_users", user) for user in settings.telegram_users]
    return Telegram(_value("telegram_server", settings.telegram_server), _value("telegram_token", token), users, say)


def _apprise(url: str) -> Channel:
    return Apprise(_value("apprise", url))


def _value(key: str, typed: str) -> str:
    try:
        return checked(key, expand({key: typed})[key].strip())
    except BadInput as error:
        raise error.at(None, f"notify.{key}") from None
