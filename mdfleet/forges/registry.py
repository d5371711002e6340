"""Finds the forge of a git remote."""

from __future__ import annotations

import functools

from mdfleet.config.forge_settings import GITEA_TOKEN_VARIABLES
from mdfleet.config.settings import Settings
from mdfleet.forges.detection import detect
from mdfleet.forges.gitea import Gitea
from mdfleet.forges.github import GitHub
from mdfleet.forges.location import locate
from mdfleet.forges.protocol import Forge
from mdfleet.git.remote import RemoteBranch


def forge_of(branch: RemoteBranch, settings: Settings) -> Forge:
    """Return the forge that hosts a remote's branch."""
    url = branch.url
    if url.startswith(("/", "file://")):  # Git's `insteadOf` may lead from the forge to a mirror on this machine.
        url = branch.repo.git.maybe("config", f"remote.{branch.remote}.url") or url
    return forge_for(url, settings)


def forge_for(url: str, settings: Settings) -> Forge:
    """Return the forge of the remote at `url`. `settings` are the repository's own, from `Settings.for_repo`.

    The first call may have to ask the server what it is, and so may raise ForgeUnavailable. Later calls return the same
    object, which remembers permissions and rate limits.
    """
    return _connect(url, settings.forge, settings.forge_url, settings.forge_token)


@functools.cache
def _connect(url: str, kind: str | None, forge_url: str | None, forge_token: str | None) -> Forge:
    location = locate(url, forge_url)
    token_variable = forge_token and forge_token.removeprefix("$")
    if (kind or detect(location)) == "github":
        return GitHub(location, token_variable)
    if token_variable:
        return Gitea(location, [token_variable])
    return Gitea(location, GITEA_TOKEN_VARIABLES)
