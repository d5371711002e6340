"""Tells which kind of forge a server is. No request here carries a token."""

from __future__ import annotations

import json

from mdfleet.errors import MdfleetError
from mdfleet.forges import http
from mdfleet.forges.location import Location
from mdfleet.forges.protocol import ForgeUnavailable
from mdfleet.forges.response import Response

_KNOWN_HOSTS = {"github.com": "github", "codeberg.org": "forgejo", "gitea.com": "gitea"}


def detect(location: Location) -> str:
    """Return a value of the setting `forge`."""
    if location.host in _KNOWN_HOSTS:
        return _KNOWN_HOSTS[location.host]
    if location.host.endswith(".ghe.com"):
        return "github"

    version = _ask(location, "api/v1/version")
    if _is_from_gitea(version):
        return "gitea"
    if "x-github-enterprise-version" in _ask(location, "api/v3/meta").headers:
        return "github"
    if version.status >= 500 or version.status == 429:
        raise ForgeUnavailable(f"{location.host} answered {version.status}")
    fix = 'If it is one of them, set `forge_url` to its web address, or `forge` to "github", "gitea" or "forgejo".'
    raise MdfleetError(f"{location.site} does not answer as GitHub, Gitea or Forgejo does", fix)


def _ask(location: Location, path: str) -> Response:
    try:
        return http.send_once("GET", f"{location.site}/{path}", {"Accept": "application/json"})
    except ForgeUnavailable as error:
        raise ForgeUnavailable(f"{error.cause}. If the forge is not at {location.site}, set `forge_url`") from None


def _is_from_gitea(response: Response) -> bool:
    if response.status == 403:  # A server that shows nothing to visitors still answers in its own words.
        return "only signed in user" in response.message.lower()
    try:
        return response.status == 200 and json.loads(response.body).keys() == {"version"}
    except (ValueError, AttributeError):
        return False
