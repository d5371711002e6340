"""Fits titles and bodies to a forge's limits."""

from __future__ import annotations

from mdfleet import words

# Gitea takes a title of 255 characters and GitHub one of 256. GitHub takes a body of 65,536.
_MAX_TITLE = 255
_MAX_BODY_BYTES = 65_000
_KEPT_END_BYTES = 8_000
_CUT = "\n\n[… cut to fit …]\n\n"


def fit_title(title: str) -> str:
    return words.one_line(title, _MAX_TITLE)


def fit_body(body: str) -> str:
    """Cut the middle out of a long body, so that what closes it is kept."""
    data = body.replace("\0", "").encode(errors="replace")
    if len(data) <= _MAX_BODY_BYTES:
        return data.decode()
    start = data[: _MAX_BODY_BYTES - _KEPT_END_BYTES].decode(errors="ignore")
    end = data[-_KEPT_END_BYTES:].decode(errors="ignore")
    return start + _CUT + end
