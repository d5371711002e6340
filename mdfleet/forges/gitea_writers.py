"""Who may write to a repository on Gitea, which no single request tells.

Only an admin may ask for somebody's permission, and the answer is "read" for a member of a team that may write code.
The assignees are all who may write, but also the members of any team that may read pull requests.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable

from msgspec import Struct

from mdfleet.forges.client import Client, Refused
from mdfleet.forges.pulls import Permission, User

logger = logging.getLogger(__name__)

_NO_TEAMS = 405  # the status for a repository that belongs to a person


class _Team(Struct):
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def may_write(self) -> bool:
        on_code = (self.units_map or {}).get("repo.code", "none")
        return Permission(self.permission).may_write or Permission(on_code).may_write


class Writers:
    def __init__(self, client: Client, repo: str) -> None:
        self._client = client
        self._repo = repo
        self.official: set[str] = set()  # the people with a review that Gitea counts towards a merge

    def include(self, login: str) -> bool:
        if self._has_own_permission(login):
            return True
        if login not in self._logins(f"{self._repo}/assignees"):
            return False

        teams = self._teams()
        readers, sees_all_readers = self._members(team for team in teams if not team.may_write)
        if sees_all_readers and login not in readers:
            return True
        writers, _ = self._members(team for team in teams if team.may_write)
        if login in writers or login in self.official or login == self._own_login():
            return True
        if not sees_all_readers:
            logger.warning("The comments of %s are left out, since the token cannot tell whether they may write", login)
        return False

    def are_all_known(self) -> bool:
        """Whether the token can tell every writer from those who may only read."""
        _, sees_all_readers = self._members(team for team in self._teams() if not team.may_write)
        return sees_all_readers

    def _has_own_permission(self, login: str) -> bool:
        try:
            return self._client.get(f"{self._repo}/collaborators/{login}/permission", Permission).may_write
        except Refused:
            return False

    def _teams(self) -> list[_Team]:
        try:
            return self._client.get(f"{self._repo}/teams", list[_Team])
        except Refused as error:
            if error.status != _NO_TEAMS:
                raise
            return []

    def _members(self, teams: Iterable[_Team]) -> tuple[set[str], bool]:
        """Return the members, and whether those are all. Gitea shows a team only to its members and to owners."""
        members: set[str] = set()
        sees_all = True
        for team in teams:
            try:
                members |= self._logins(f"teams/{team.id}/members")
            except Refused:
                sees_all = False
        return members, sees_all

    def _own_login(self) -> str | None:
        try:
            return self._client.get("user", User).login
        except Refused:
            return None

    def _logins(self, path: str) -> set[str]:
        return {user.login for user in self._client.list(path, User)}
