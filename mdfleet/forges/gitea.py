"""Gitea and Forgejo, through their API and a token from the environment."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from mdfleet.errors import MdfleetError
from mdfleet.forges import http
from mdfleet.forges.client import Client
from mdfleet.forges.gitea_writers import Writers
from mdfleet.forges.location import Location
from mdfleet.forges.protocol import Comment, FailedStatus, PullRequest
from mdfleet.forges.pulls import Kind, Pull, PullRequests, Remark, User
from mdfleet.forges.response import Response

_RECENT_PULLS = 300
# A review that is pending, or only asked for, has another state.
_REVIEW_KINDS: dict[str, Kind] = {"APPROVED": "approval", "REQUEST_CHANGES": "changes requested", "COMMENT": "comment"}


class _Review(Struct):
    id: int
    state: str
    submitted_at: datetime
    user: User | None = None
    body: str = ""
    dismissed: bool = False
    official: bool = False
    comments_count: int = 0


class _ReviewComment(Struct):
    id: int
    created_at: datetime
    path: str
    body: str
    user: User | None = None
    position: int = 0  # the line in the new file
    original_position: int = 0  # the line in the old file, for a comment on a removed line


class _Event(Struct):
    type: str
    review_id: int = 0


class _Status(Struct):
    id: int
    context: str
    status: str
    target_url: str = ""
    description: str = ""


class _TokenTransport:
    page_size = ("limit", 50)

    def __init__(self, location: Location, variables: Sequence[str]) -> None:
        self._site = location.site
        self._variables = variables
        self.login_fix = (
            f"Make a token at {location.site}/user/settings/applications that may write to repositories and read "
            f"issues, organizations and the user, and export it as {variables[0]} before `mdfleet run`."
        )
        self.permission_fix = f"The token's user must be able to write to the repository. {self.login_fix}"

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes | None) -> Response:
        headers = {**headers, "Accept": "application/json", "Authorization": f"token {self._token()}"}
        return http.send(method, f"{self._site}/api/v1/{path}", headers, body)

    def _token(self) -> str:
        for name in self._variables:
            token = os.environ.get(name, "").strip()
            if re.fullmatch(r"[!-~]+", token):
                return token
            if token:
                raise MdfleetError(f"${name} has characters that no token has", self.login_fix)
        raise MdfleetError(f"there is no token for {self._site}: ${self._variables[0]} is not set", self.login_fix)


class Gitea(PullRequests):
    """`token_variables` are the environment variables that may hold the token. The first that is set counts."""

    def __init__(self, location: Location, token_variables: Sequence[str]) -> None:
        super().__init__(Client(location, _TokenTransport(location, token_variables)), location)
        self._writers = Writers(self._client, self._repo)
        self._branches: dict[int, str | None] = {}  # the branch of each pull request seen so far; None for a fork's
        self._inline: dict[int, list[_ReviewComment]] = {}  # the comments of each review seen so far

    def find(self, branch: str) -> list[PullRequest]:
        # Gitea cannot list pull requests by branch. So the branches are remembered, and only what is new is read.
        new = list(self._new_pulls())
        branches = dict(self._branches)
        for pull in new:
            # Once the branch is deleted, only the label still has its name.
            branches[pull.number] = None if pull.is_from_fork else pull.head.label
        self._branches = branches
        return [self.get(number) for number in sorted(branches, reverse=True) if branches[number] == branch]

    def comments(self, number: int) -> list[Comment]:
        remarks = self._conversation(number)
        for review in self._standing_reviews(number):
            kind = _REVIEW_KINDS[review.state]
            remarks.append(Remark(f"review-{review.id}", review.submitted_at, review.user, review.body, kind))
            remarks += self._inline_remarks(number, review)
            if review.official and review.user and review.user.login not in self._writers.official:
                self._writers.official.add(review.user.login)
                self._permissions.pop(review.user.login, None)
        return self._from_writers(remarks, self._writers.include)

    def failed_statuses(self, commit: str) -> list[FailedStatus]:
        statuses = self._client.list(f"{self._repo}/commits/{commit}/statuses", _Status, sort="highestindex")
        latest = {status.context: status for status in sorted(statuses, key=lambda status: status.id)}
        # Gitea numbers the statuses of each commit from 1.
        return [
            FailedStatus(f"status-{commit}-{status.id}", status.context, status.target_url, status.description)
            for status in latest.values()
            if status.status in ("failure", "error")
        ]

    def check_access(self) -> str:
        repository = self._repository()
        self._require_open(repository)
        if not repository.permissions or not repository.permissions.push:
            fix = "Ask its owner for write access."
            raise MdfleetError(f"the token's user may not write to {self._location}", fix)
        self._client.get(f"{self._repo}/issues?limit=1", list[object])  # Comments need a scope of their own.
        access = f"the token's user may open pull requests in {self._location}"
        if self._writers.are_all_known():
            return access
        return f"{access}. People outside their teams count only after an approval or a request for changes"

    def _new_pulls(self) -> Iterator[Pull]:
        """Yield what was opened since the last look. The first look takes the recent ones, and all that are open."""
        newest_first = self._client.list(f"{self._repo}/pulls", Pull, state="all")
        if self._branches:
            newest_known = max(self._branches)
            yield from itertools.takewhile(lambda pull: pull.number > newest_known, newest_first)
            return
        recent = list(itertools.islice(newest_first, _RECENT_PULLS))
        yield from recent
        if len(recent) == _RECENT_PULLS:
            yield from self._client.list(f"{self._repo}/pulls", Pull, state="open")

    def _standing_reviews(self, number: int) -> list[_Review]:
        """Return the reviews that were submitted, and that nobody has dismissed."""
        reviews = self._client.list(f"{self._repo}/pulls/{number}/reviews", _Review)
        submitted = [review for review in reviews if review.state in _REVIEW_KINDS]
        if not any(review.dismissed for review in submitted):
            return submitted
        # Gitea also calls a review dismissed once its author has written another, though it may not have been read.
        events = self._client.get(f"{self._repo}/issues/{number}/timeline", list[_Event])
        by_hand = {event.review_id for event in events if event.type == "dismiss_review"}
        return [review for review in submitted if not (review.dismissed and review.id in by_hand)]

    def _inline_remarks(self, number: int, review: _Review) -> Iterator[Remark]:
        if len(self._inline.get(review.id, ())) != review.comments_count:
            path = f"{self._repo}/pulls/{number}/reviews/{review.id}/comments"
            self._inline[review.id] = self._client.get(path, list[_ReviewComment])
        for comment in sorted(self._inline.get(review.id, ()), key=lambda comment: comment.id):
            place = f"{comment.path}:{comment.position or comment.original_position}"
            at = max(comment.created_at, review.submitted_at)  # A comment is not seen until its review is submitted.
            yield Remark(f"inline-{comment.id}", at, comment.user, comment.body, place=place)
