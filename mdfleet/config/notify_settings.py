"""The `[notify]` table. Its values keep their `$NAME`s, so that no secret is shown or stored."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass

from mdfleet.config.toml_values import Readers, as_list, as_text
from mdfleet.errors import BadInput
from mdfleet.model import values

_VARIABLE = re.compile(r"\$(?:\$|([A-Za-z_]\w*)|\{(\w+)\})")
_ADDRESS = (r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", "a web address", "Write it like https://example.com.")
_FORMS = {
    "ntfy_topic": (
        r"[\w-]{1,64}",
        "a topic's name",
        "Use up to 64 letters, digits, - and _. The address is ntfy_server.",
    ),
    "ntfy_server": _ADDRESS,
    "ntfy_token": (r"[!-~]+", "an access token", "Copy it again; it begins with tk_."),
    "telegram_token": (r"\d+:[\w-]+", "a bot's token", "Copy it from @BotFather; it is like 123456:ABC-def."),
    "telegram_users": (r"\d+", "a user's id", "Give numbers, not names. The supervisor logs the id of whoever writes."),
    "telegram_server": _ADDRESS,
    "apprise": (r"\w+://.*", "an Apprise URL", "Write it like slack://TOKEN/channel."),
}


@dataclass(frozen=True)
class NotifySettings:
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
        """The environment variables that it names, which agents must not inherit."""
        texts = (text for value in asdict(self).values() for text in (value if isinstance(value, tuple) else [value]))
        return frozenset(name for text in texts for name in _variables(str(text)))


def checked(key: str, text: str) -> str:
    """`text`, if it has the form that `key` needs. The error does not repeat it, as it may be a secret."""
    form, what, fix = _FORMS[key]
    if not re.fullmatch(form, text, re.ASCII):
        raise BadInput(f"this is not {what}", fix)
    return text


def _variables(text: str) -> list[str]:
    return [name for match in _VARIABLE.finditer(text) if (name := match[1] or match[2])]


def _one(key: str) -> Callable[[object], str]:
    return lambda value: text if _variables(text := as_text(value)) else checked(key, text)


def _urls(value: object) -> tuple[str, ...]:
    """A URL may have commas of its own, so text is one URL."""
    return tuple(map(_one("apprise"), value if isinstance(value, list) else [value]))


NOTIFY_KEYS: Readers = {
    **{key: _one(key) for key in _FORMS},
    "telegram_users": lambda value: tuple(map(_one("telegram_users"), as_list(value))),
    "apprise": _urls,
    "gather": lambda value: values.duration(as_text(value)),
}
