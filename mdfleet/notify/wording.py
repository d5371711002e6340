"""News as messages that fit every service, and the reading of what is typed back."""

from __future__ import annotations

import re
import secrets
import shlex
from collections.abc import Iterator, Mapping, Sequence

from mdfleet import words
from mdfleet.notify.channel import Button, Message, Reply
from mdfleet.notify.news import NewsItem

# Letters only, so that a phone's keyboard need not be switched; and no vowels, so that no word is ever a code.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_CODE = f"[{_LETTERS}]{{8}}"
_ROOM = 3000  # bytes. ntfy and Telegram take 4096, and a push message has to hold the buttons in that too
_MAX_OPTIONS = 10
_FOOTER = "To answer, send: {} YOUR ANSWER"
_GATHERED_FOOTER = "Send a code and your answer, or a code and #2 for an option. A code alone shows that one in full."

Codes = Mapping[str, str]  # by the keys of the questions that can be answered on this channel


def new_code() -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(8))


def messages(items: Sequence[NewsItem], codes: Codes) -> Iterator[tuple[Message, Sequence[NewsItem]]]:
    """As few messages as hold them all, each with the items that it tells."""
    batch: list[NewsItem] = []
    room = _ROOM
    for item in items:
        size = len(_brief(item, codes.get(item.key)).encode(errors="replace")) + 2
        if batch and size > room:
            yield _gathered(batch, codes), batch
            batch, room = [], _ROOM
        batch.append(item)
        room -= size
    if batch:
        yield _gathered(batch, codes), batch


def single(item: NewsItem, code: str | None) -> Message:
    footer = (
        _FOOTER.format(code)
        if code
        else f"To answer, run: mdfleet answer {shlex.quote(item.task)} TEXT" * item.answerable
    )
    end = "".join(f"\n\n{part}" for part in (_options(item, 100, "\n"), footer) if part)
    text = _clip(words.printable(item.text).strip(), _ROOM - len(end.encode(errors="replace"))) + end
    return Message(_line(item.title, 150), text.strip(), [_buttons(item, code, "")] if code else [])


def _gathered(items: Sequence[NewsItem], codes: Codes) -> Message:
    if len(items) == 1:
        return single(items[0], codes.get(items[0].key))
    asked = sum(item.answerable for item in items)
    counts = {"question": asked, "notice": len(items) - asked}
    title = " and ".join(words.plural(count, noun) for noun, count in counts.items() if count)
    rows = [_buttons(item, codes[item.key], f"{item.task[:16]}: ") for item in items if item.key in codes]
    footer = [_GATHERED_FOOTER] if rows else ["To answer, run: mdfleet answer ID TEXT"] if asked else []
    return Message(title, "\n\n".join([*(_brief(item, codes.get(item.key)) for item in items), *footer]), rows)


def _brief(item: NewsItem, code: str | None) -> str:
    lines = [_line(item.title, 100), _line(item.text, 200), _options(item, 40, "  "), code and f"Code: {code}"]
    return "\n".join(filter(None, lines))


def _options(item: NewsItem, limit: int, gap: str) -> str:
    return gap.join(f"#{number} {_line(text, limit)}" for number, text in enumerate(item.options[:_MAX_OPTIONS], 1))


def _buttons(item: NewsItem, code: str, prefix: str) -> list[Button]:
    return [Button(prefix + _line(text, 40), f"{code} #{number}") for number, text in enumerate(item.options, 1)]


def _line(text: str, limit: int) -> str:
    return _clip(words.one_line(text, limit), limit) or "…"


def _clip(text: str, limit: int) -> str:
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= limit else data[: limit - 3].decode(errors="ignore") + "…"


def read(reply: Reply) -> tuple[str | None, str]:
    """The code that a reply gives, or that ends the single question that it quotes; and the rest of it."""
    if typed := re.fullmatch(rf"\s*((?ai:{_CODE}))(?:[\s:,.]\s*(.*))?", reply.text, re.DOTALL):
        return typed[1].lower(), (typed[2] or "").strip()
    quoted = re.search(_FOOTER.format(f"({_CODE})") + r"\Z", reply.quoted)
    return quoted[1] if quoted else None, reply.text.strip()


def chosen(item: NewsItem, text: str) -> str:
    """`#2` is the second option. A bare 2 is not: it may be the answer itself."""
    return {f"#{number}": option for number, option in enumerate(item.options, 1)}.get(text, text)
