"""The files in which git's settings keep a login, besides the usual ones that `secrets.py` lists."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.git import config_file
from mdfleet.git.repository import Repository
from mdfleet.sandbox import secrets
from mdfleet.store import forge_use

# A token may stand in a URL as the password, or alone in the place of the user's name.
_LOGIN = re.compile(r"(?i)https?://([^/@\s]*:[^/@\s]+|[^/@\s]{20,})@|extraheader=\s*authorization:|password=\w")
_HELPER_PATH = re.compile(r"""--(?:file|socket)[= ]+((?:"[^"]*"|'[^']*'|[^\s"'])+)""")


def paths(layout: Layout, repo: Repository) -> list[Path]:
    """List a credential helper's own file or socket, and each of the user's config files that has a token in it.

    A queue that uses no forge hides none of these, because its `setup` may fetch private packages with them.
    """
    if not forge_use.is_used(layout, load_config(layout).settings):
        return []
    found = []
    for setting in config_file.read(repo.git):
        if re.fullmatch(r"credential\.(.*\.)?helper", setting.key):
            for quoted in _HELPER_PATH.findall(setting.value):
                found.append(repo.root / os.path.expandvars(os.path.expanduser(shlex.split(quoted)[0])))
        # A sandbox gets a copy of the repository's own config, from which logins are already taken out.
        is_users_file = not setting.file.resolve().is_relative_to(repo.common_dir)
        if is_users_file and _LOGIN.search(f"{setting.key}={setting.value}"):
            found.append(setting.file)
    return secrets.existing(found)
