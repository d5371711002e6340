"""What the APIs of GitHub and Gitea have in common: pull requests, users and comments."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from mdfleet.errors import MdfleetError
from mdfleet.forges import text
from mdfleet.forges.client import Client
from mdfleet.forges.location import Location
from mdfleet.forges.protocol import Comment, PullRequest

Kind = Literal["changes requested", "approval", "comment"]

_PERMISSION_SECONDS = 600


class User(Struct):
    id: int
    login: str
    type: str = "User"  # Only GitHub has this field.

    @property
    def is_person(self) -> bool:
        """Gitea's Actions and its stand-in for deleted users have negative ids."""
        return self.type == "User" and self.id > 0


class Permission(Struct):
    permission: str

    @property
    def may_write(self) -> bool:
        return self.permission in ("write", "admin", "owner")


class _OwnPermissions(Struct):
    pull: bool = False
    push: bool = False


class Repository(Struct):
    full_name: str
    permissions: _OwnPermissions | None = None
    has_pull_requests: bool = True
    archived: bool = False


class _RepositoryId(Struct):
    id: int


class _Branch(Struct):
    sha: str
    ref: str
    label: str | None = None
    repo: _RepositoryId | None = None  # None if the fork was deleted


class Pull(Struct):
    number: int
    html_url: str
    state: str
    head: _Branch
    base: _Branch
    body: str | None = None
    merged_at: str | None = None
    merge_commit_sha: str | None = None

    @property
    def is_from_fork(self) -> bool:
        return self.head.repo != self.base.repo

    def describe(self) -> PullRequest:
        body = self.body or ""
        if self.merged_at:
            return PullRequest(self.number, self.html_url, "merged", self.head.sha, body, self.merge_commit_sha)
        # Until the merge, GitHub's `merge_commit_sha` is that of a trial merge.
        if self.state == "open":
            return PullRequest(self.number, self.html_url, "open", self.head.sha, body)
        return PullRequest(self.number, self.html_url, "closed", self.head.sha, body)


class IssueComment(Struct):
    id: int
    created_at: datetime
    user: User | None = None
    body: str | None = None


class Remark(Struct):
    """A review or comment by anybody, before its author's permission is known."""

    id: str
    at: datetime
    user: User | None
    text: str | None
    kind: Kind = "comment"
    place: str = ""


class PullRequests:
    """The part of a forge that is the same on both."""

    def __init__(self, client: Client, location: Location) -> None:
        self._client = client
        self._location = location
        self._repo = f"repos/{location.repository}"
        self._permissions: dict[str, tuple[bool, float]] = {}

    def open(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": text.fit_title(title) or branch, "body": text.fit_body(body)}
        return self._client.write("POST", f"{self._repo}/pulls", fields, Pull).describe()

    def get(self, number: int) -> PullRequest:
        return self._client.get(f"{self._repo}/pulls/{number}", Pull).describe()

    def edit(self, number: int, body: str) -> None:
        self._client.write("PATCH", f"{self._repo}/pulls/{number}", {"body": text.fit_body(body)}, Pull)

    def reopen(self, number: int) -> None:
        self._client.write("PATCH", f"{self._repo}/pulls/{number}", {"state": "open"}, Pull)

    def comment(self, number: int, body: str) -> None:
        fields = {"body": text.fit_body(body)}
        self._client.write("POST", f"{self._repo}/issues/{number}/comments", fields, IssueComment)

    def _repository(self) -> Repository:
        return self._client.get(self._repo, Repository)

    def _require_open(self, repository: Repository) -> None:
        if repository.archived or not repository.has_pull_requests:
            cause = f"{self._location} is archived, or has pull requests turned off"
            raise MdfleetError(cause, "Change that in the repository's settings.")

    def _conversation(self, number: int) -> list[Remark]:
        comments = self._client.list(f"{self._repo}/issues/{number}/comments", IssueComment)
        return [Remark(f"comment-{each.id}", each.created_at, each.user, each.body) for each in comments]

    def _from_writers(self, remarks: Iterable[Remark], may_write: Callable[[str], bool]) -> list[Comment]:
        comments = []
        # A list that grows while it is paged through can give an item twice.
        distinct = {remark.id: remark for remark in remarks}
        for remark in sorted(distinct.values(), key=lambda remark: remark.at):
            if not remark.user or not remark.user.is_person:
                continue
            said = (remark.text or "").strip()
            if remark.kind == "comment" and not said:  # This is a review that only holds comments on the diff.
                continue
            if self._is_writer(remark.user.login, may_write):
                comments.append(Comment(remark.id, remark.user.login, said, remark.kind, remark.place))
        return comments

    def _is_writer(self, login: str, may_write: Callable[[str], bool]) -> bool:
        is_writer, expiry = self._permissions.get(login, (False, 0.0))
        if time.time() >= expiry:
            is_writer = may_write(login)
            self._permissions[login] = (is_writer, time.time() + _PERMISSION_SECONDS)
        return is_writer
