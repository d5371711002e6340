"""Whether a local target has fallen behind the remote's branch that it tracks."""

from __future__ import annotations

import shlex

from mdfleet import words
from mdfleet.errors import MdfleetError
from mdfleet.git.remote import remote_branch, upstream_of
from mdfleet.git.remote_target import RemoteTarget
from mdfleet.git.repository import Repository


def lag(repo: Repository, branch: str) -> MdfleetError | None:
    """Fetch a local branch's upstream, and say how far the branch is behind. Offline, the last known tip is used."""
    name = upstream_of(repo, branch)
    upstream = remote_branch(repo, name or "")
    if upstream is None:
        return None
    if not upstream.is_busy:  # The other fetch may hang, and a warning is not worth waiting for.
        RemoteTarget(upstream).try_refresh()
    tip = upstream.last_known()
    if not tip:
        return None
    count = int(repo.git.maybe("rev-list", "--count", f"refs/heads/{branch}..{tip}", "--") or 0)
    if not count:
        return None
    commits = words.plural(count, "commit")
    return MdfleetError(
        f"{branch} is {commits} behind {upstream.name}, so work starts from old code, and is checked against it",
        f"Pull, or land on the remote: mdfleet config set target={shlex.quote(upstream.name)}",
    )
