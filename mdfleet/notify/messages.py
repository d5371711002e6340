"""Formats news as messages that fit every service, and parses what the user types back.

Each question that can be answered on a channel has a secret code, which a reply must give.
"""

from __future__ import annotations

import re
import secrets
import shlex
from collections.abc import Iterator, Mapping, Sequence

from mdfleet import words
from mdfleet.notify.channel import Button, Message, Reply
from mdfleet.notify.news import NewsItem

# A code has only letters, so that a phone's keyboard need not be switched. It has no vowels, so that it is no word.
_CODE_LETTERS = "bcdfghjkmnpqrstvwxz"
_CODE_LENGTH = 8
_CODE = f"[{_CODE_LETTERS}]{{{_CODE_LENGTH}}}"

# ntfy and Telegram take 4096 bytes, but a push message must hold the buttons within that too.
_MAX_BYTES = 3000
_MAX_OPTIONS = 10
_SINGLE_FOOTER = "To answer, send: {} YOUR ANSWER"
_BATCH_FOOTER = "Send a code and your answer, or a code and #2 for an option. A code alone shows that one in full."

_TYPED_CODE = re.compile(rf"\s*(?P<code>(?ai:{_CODE}))(?:[\s:,.]\s*(?P<text>.*))?", re.DOTALL)
# Only the footer at the very end counts, so that a question's text cannot imitate it.
_QUOTED_CODE = re.compile(_SINGLE_FOOTER.format(f"(?P<code>{_CODE})") + r"\Z")

Codes = Mapping[str, str]  # Codes are looked up by `NewsItem.key`.


def new_code() -> str:
    return "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))


def split_into_batches(items: Sequence[NewsItem], codes: Codes) -> Iterator[list[NewsItem]]:
    """Group the items, in order, into as few messages as will hold them."""
    batch: list[NewsItem] = []
    used = 0
    for item in items:
        size = _byte_length(_format_short(item, codes.get(item.key)) + "\n\n")
        if batch and used + size > _MAX_BYTES:
            yield batch
            batch = []
            used = 0
        batch.append(item)
        used += size
    if batch:
        yield batch


def format_batch(items: Sequence[NewsItem], codes: Codes) -> Message:
    """One item is shown in full. Several are each shortened to a paragraph."""
    if len(items) == 1:
        return format_single(items[0], codes.get(items[0].key))

    questions = len([item for item in items if item.answerable])
    counts = {"question": questions, "notice": len(items) - questions}
    title = " and ".join(words.plural(count, noun) for noun, count in counts.items() if count)
    paragraphs = [_format_short(item, codes.get(item.key)) for item in items]
    buttons = [_buttons(item, codes[item.key], f"{item.task[:16]}: ") for item in items if item.key in codes]
    if buttons:
        paragraphs.append(_BATCH_FOOTER)
    elif questions:
        paragraphs.append("To answer, run: mdfleet answer ID TEXT")
    return Message(title, "\n\n".join(paragraphs), buttons)


def format_single(item: NewsItem, code: str | None) -> Message:
    """Format one item in full. If it is too long, its text is cut, and its options and footer are kept."""
    ending = ""
    buttons = []
    if item.options:
        ending += "\n\n" + "\n".join(_numbered_options(item, 100))
    if code:
        ending += "\n\n" + _SINGLE_FOOTER.format(code)
        buttons.append(_buttons(item, code))
    elif item.answerable:
        ending += f"\n\nTo answer, run: mdfleet answer {shlex.quote(item.task)} TEXT"
    text = _clip(words.printable(item.text).strip(), _MAX_BYTES - _byte_length(ending))
    return Message(_one_line(item.title, 150), (text + ending).strip(), buttons)


def parse_reply(reply: Reply) -> tuple[str | None, str]:
    """Split a reply into a code and the rest. The code is typed first, or ends the question that the reply quotes."""
    typed = _TYPED_CODE.fullmatch(reply.text)
    if typed:
        return typed["code"].lower(), (typed["text"] or "").strip()
    quoted = _QUOTED_CODE.search(reply.quoted)
    if quoted:
        return quoted["code"], reply.text.strip()
    return None, reply.text.strip()


def resolve_option(item: NewsItem, text: str) -> str:
    """Turn `#2` into the second option. A bare `2` stays as it is, since it may be the answer itself."""
    options = {f"#{number}": option for number, option in enumerate(item.options, 1)}
    return options.get(text, text)


def _format_short(item: NewsItem, code: str | None) -> str:
    lines = [_one_line(item.title, 100), _one_line(item.text, 200)]
    if item.options:
        lines.append("  ".join(_numbered_options(item, 40)))
    if code:
        lines.append(f"Code: {code}")
    return "\n".join(lines)


def _numbered_options(item: NewsItem, max_bytes: int) -> list[str]:
    shown = item.options[:_MAX_OPTIONS]
    return [f"#{number} {_one_line(option, max_bytes)}" for number, option in enumerate(shown, 1)]


def _buttons(item: NewsItem, code: str, prefix: str = "") -> list[Button]:
    numbered = enumerate(item.options, 1)
    return [Button(prefix + _one_line(option, 40), f"{code} #{number}") for number, option in numbered]


def _one_line(text: str, max_bytes: int) -> str:
    return _clip(words.one_line(text, max_bytes), max_bytes) or "…"


def _clip(text: str, max_bytes: int) -> str:
    data = text.encode(errors="replace")
    if len(data) <= max_bytes:
        return data.decode()
    return data[: max_bytes - _byte_length("…")].decode(errors="ignore") + "…"


def _byte_length(text: str) -> int:
    return len(text.encode(errors="replace"))
