"""The `[notify]` table. A `$NAME` in a value is not expanded here, so that no secret is shown or stored."""

from __future__ import annotations

import re
from dataclasses import astuple, dataclass
from functools import partial
from typing import NamedTuple

from mdfleet.config import toml_values as toml
from mdfleet.config.toml_values import Readers
from mdfleet.errors import BadInput


class _Format(NamedTuple):
    pattern: str
    description: str
    fix: str


_WEB_ADDRESS = _Format(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", "a web address", "Write it like https://example.com.")
_FORMATS = {
    "ntfy_topic": _Format(
        r"[\w-]{1,64}", "a topic's name", "Use up to 64 letters, digits, - and _. The address is ntfy_server."
    ),
    "ntfy_server": _WEB_ADDRESS,
    "ntfy_token": _Format(r"[!-~]+", "an access token", "Copy it again; it begins with tk_."),
    "telegram_token": _Format(r"\d+:[\w-]+", "a bot's token", "Copy it from @BotFather; it is like 123456:ABC-def."),
    "telegram_users": _Format(
        r"\d+", "a user's id", "Give numbers, not names. The supervisor logs the id of whoever writes."
    ),
    "telegram_server": _WEB_ADDRESS,
    "apprise": _Format(r"\w+://.*", "an Apprise URL", "Write it like slack://TOKEN/channel."),
}


@dataclass(frozen=True)
class NotifySettings:
    """docs/phone.md explains each key."""

    ntfy_topic: str | None = None
    ntfy_server: str = "https://ntfy.sh"
    ntfy_token: str | None = None
    telegram_token: str | None = None
    telegram_users: tuple[str, ...] = ()
    telegram_server: str = "https://api.telegram.org"
    apprise: tuple[str, ...] = ()
    gather: float = 5

    @property
    def variables(self) -> frozenset[str]:
        """The environment variables that the table names. Agents must not inherit them."""
        texts: list[str] = []
        for value in astuple(self):
            if isinstance(value, tuple):
                texts += value
            elif isinstance(value, str):
                texts.append(value)
        return frozenset(_find_variables("\n".join(texts)))


def validate_format(key: str, text: str) -> str:
    """Return `text` if it has the format that `key` needs. The error leaves the text out, as it may be a secret."""
    expected = _FORMATS[key]
    if not re.fullmatch(expected.pattern, text, re.ASCII):
        raise BadInput(f"this is not {expected.description}", expected.fix)
    return text


def _find_variables(text: str) -> list[str]:
    return [bare or braced for bare, braced in toml.VARIABLE.findall(text) if bare or braced]


def _as_formatted_text(key: str, value: object) -> str:
    """A value that names a variable cannot be checked until the variable is expanded."""
    text = toml.as_text(value)
    if _find_variables(text):
        return text
    return validate_format(key, text)


def _as_telegram_users(value: object) -> tuple[str, ...]:
    return tuple(_as_formatted_text("telegram_users", user) for user in toml.as_list(value))


def _as_apprise_urls(value: object) -> tuple[str, ...]:
    """A URL may contain commas, so a string is always one URL."""
    urls = value if isinstance(value, list) else [value]
    return tuple(_as_formatted_text("apprise", url) for url in urls)


NOTIFY_KEYS: Readers = {
    **{key: partial(_as_formatted_text, key) for key in _FORMATS},
    "telegram_users": _as_telegram_users,
    "apprise": _as_apprise_urls,
    "gather": toml.as_duration,
}
