"""Keeping an agent's words from acting on a forge, where `@name` notifies somebody and `fixes #1` closes an issue."""

from __future__ import annotations

import re

from mdfleet.model import markdown

_CLOSING_KEYWORD = re.compile(
    r"\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?):?\s+)"
    r"(?=[(\[<]?(?:(?:[\w.-]+/[\w.-]+)?[#!]\d|GH-\d|https?://\S+/(?:issues|pulls?)/\d))",
    re.IGNORECASE,
)
_CODE_OR_MARKUP = re.compile(
    r"(?P<code>(?<![`\\])(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`))|(?<![^\W_])(?<!/)@[\w][\w/-]*|[<`]"
)


def without_closing_keywords(text: str) -> str:
    """A forge acts on a keyword only if the reference follows at once, so "fixes issue #1" closes nothing."""
    return _CLOSING_KEYWORD.sub(r"\1issue ", text)


def inert(text: str) -> str:
    """Write markdown that reads as `text` does, but mentions nobody, closes nothing and has no HTML."""
    text = markdown.verbatim(without_closing_keywords(text))
    lines = []
    in_comment = False
    for line, prose in zip(text.split("\n"), markdown.outside_code(text).lines, strict=True):
        in_comment = prose is None and (in_comment or line.startswith("<!--"))
        is_code = prose is None and not in_comment
        if not is_code:
            line = _CODE_OR_MARKUP.sub(_as_text, line)
        lines.append(line)
    return "\n".join(lines)


def _as_text(match: re.Match[str]) -> str:
    if match["code"]:
        return match[0]
    if match[0].startswith("@"):
        return f"`{match[0]}`"
    # A backtick without a partner would pair up with one that is put around a mention.
    return f"&#{ord(match[0])};"
