"""GitHub and GitHub Enterprise, through `gh` and its login."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from mdfleet.errors import MdfleetError
from mdfleet.forges.client import Client, Refused
from mdfleet.forges.gh import GhTransport
from mdfleet.forges.github_checks import Checks
from mdfleet.forges.location import Location
from mdfleet.forges.protocol import Comment, FailedStatus, PullRequest
from mdfleet.forges.pulls import Kind, Permission, Pull, PullRequests, Remark, User

# A review that is pending or dismissed has another state.
_REVIEW_KINDS: dict[str, Kind] = {
    "APPROVED": "approval",
    "CHANGES_REQUESTED": "changes requested",
    "COMMENTED": "comment",
}


class _Review(Struct):
    id: int
    state: str
    submitted_at: datetime | None = None
    user: User | None = None
    body: str | None = None


class _ReviewComment(Struct):
    id: int
    created_at: datetime
    path: str
    body: str
    user: User | None = None
    pull_request_review_id: int | None = None
    line: int | None = None  # None if the line has changed since, or the comment is on the whole file
    original_line: int | None = None

    @property
    def place(self) -> str:
        line = self.line or self.original_line
        if line:
            return f"{self.path}:{line}"
        return self.path


class GitHub(PullRequests):
    def __init__(self, location: Location, token_variable: str | None) -> None:
        super().__init__(Client(location, GhTransport(location.host, token_variable)), location)
        self._checks = Checks(self._client, self._repo)

    def find(self, branch: str) -> list[PullRequest]:
        # The filter needs the owner's present name, which the remote's URL lacks if the repository was moved.
        name = self._repository().full_name
        self._repo = f"repos/{name}"
        owner = name.partition("/")[0]
        pulls = self._client.list(f"{self._repo}/pulls", Pull, state="all", head=f"{owner}:{branch}")
        ours = {pull.number: pull for pull in pulls if pull.head.ref == branch and not pull.is_from_fork}
        return [ours[number].describe() for number in sorted(ours, reverse=True)]

    def comments(self, number: int) -> list[Comment]:
        remarks = self._conversation(number)
        submitted = {}
        for review in self._client.list(f"{self._repo}/pulls/{number}/reviews", _Review):
            if review.state in _REVIEW_KINDS and review.submitted_at:
                submitted[review.id] = review.submitted_at
                kind = _REVIEW_KINDS[review.state]
                remarks.append(Remark(f"review-{review.id}", review.submitted_at, review.user, review.body, kind))
        if submitted:  # Each comment on the diff belongs to a review, even if it was made alone.
            for comment in self._client.list(f"{self._repo}/pulls/{number}/comments", _ReviewComment):
                if comment.pull_request_review_id in submitted:
                    at = max(comment.created_at, submitted[comment.pull_request_review_id])
                    remarks.append(Remark(f"inline-{comment.id}", at, comment.user, comment.body, place=comment.place))
        return self._from_writers(remarks, self._may_write)

    def failed_statuses(self, commit: str) -> list[FailedStatus]:
        return self._checks.failed(commit)

    def check_access(self) -> str:
        repository = self._repository()
        self._require_open(repository)
        # The token of an app is told of no permissions here, whatever it may do.
        permissions = repository.permissions
        if permissions and permissions.pull and not permissions.push:
            raise MdfleetError(f"gh's login may not write to {self._location}", "Ask its owner for write access.")
        return f"gh's login may open pull requests in {self._location}"

    def _may_write(self, login: str) -> bool:
        try:
            return self._client.get(f"{self._repo}/collaborators/{login}/permission", Permission).may_write
        except Refused as error:
            if error.status != 404:
                raise
            return False
