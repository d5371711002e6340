"""What mdfleet needs of a service that hosts pull requests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Protocol

from mdfleet.errors import MdfleetError


class ForgeUnavailable(MdfleetError):
    """The forge cannot be reached, or has asked for a pause. Any other error of a forge needs the user."""

    def __init__(self, cause: str, retry_at: float | None = None) -> None:
        super().__init__(cause)
        self.retry_at = retry_at  # when a rate limit ends, in seconds since the epoch


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    head: str  # the commit at the top of its branch
    body: str = ""
    merge_commit: str | None = None  # once it is merged: the last commit that the merge put on the base branch


@dataclass(frozen=True)
class Comment:
    """What somebody who may write to the repository has said on a pull request."""

    id: str  # distinct among all kinds of comment on the pull request
    author: str
    text: str
    kind: Literal["changes requested", "approval", "comment"]
    place: str = ""  # `path:line`, for a comment on the diff


@dataclass(frozen=True)
class FailedStatus:
    """A CI job that has failed on a commit."""

    id: str  # another run of the same job has another id
    name: str
    url: str = ""
    text: str = ""  # what the forge knows of the failure


class Forge(Protocol):
    """One repository on a forge."""

    def find(self, branch: str) -> list[PullRequest]:
        """Return the pull requests from a branch of this repository, open or not, the newest first."""

    def open(self, branch: str, base: str, title: str, body: str) -> PullRequest: ...

    def get(self, number: int) -> PullRequest: ...

    def edit(self, number: int, body: str) -> None: ...

    def reopen(self, number: int) -> None: ...

    def comment(self, number: int, body: str) -> None: ...

    def comments(self, number: int) -> list[Comment]:
        """Return the reviews and comments of people who may write to the repository, the oldest first."""

    def failed_statuses(self, commit: str) -> list[FailedStatus]:
        """Return the jobs whose latest run on the commit has failed."""

    def check_access(self) -> str:
        """Raise an error with its fix unless the login may open pull requests here. Return a line about the login."""
