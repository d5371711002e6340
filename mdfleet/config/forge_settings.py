"""The keys `forge_url` and `forge_token`, and the environment variables that hold a forge's token."""

from __future__ import annotations

import re

from mdfleet.config import toml_values as toml
from mdfleet.errors import BadInput

GITEA_TOKEN_VARIABLES = ("GITEA_TOKEN", "FORGEJO_TOKEN")
_GH_TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
TOKEN_VARIABLES = (*GITEA_TOKEN_VARIABLES, *_GH_TOKEN_VARIABLES)


def as_forge_url(value: object) -> str | None:
    """The error leaves the text out, as it may hold a password."""
    text = toml.as_text(value)
    if text and not re.fullmatch(r"https?://(\w[\w.-]*|\[[\da-fA-F:]+\])(:\d{1,5})?(/[\w./~%-]*)?", text, re.ASCII):
        raise BadInput("this is not a web address", 'Write it like "https://example.com", with no user or password.')
    return text or None


def as_token_variable(value: object) -> str | None:
    """Read `$NAME` or `${NAME}`, and return `$NAME`. The error leaves the text out, as it may be the token itself."""
    text = toml.as_text(value)
    if not text:
        return None
    match = toml.VARIABLE.fullmatch(text)
    if not match or text == "$$":
        fix = 'This file is committed, so export the token and write its variable here, like "$WORK_TOKEN".'
        raise BadInput("must name an environment variable", fix)
    return f"${match[1] or match[2]}"
