"""The branch that a task's work goes to, when that depends on the user's checkout and not on the settings alone."""

from __future__ import annotations

import shlex
from functools import lru_cache

from mdfleet.errors import MdfleetError
from mdfleet.git.command import git_dir_of
from mdfleet.git.remote import remote_branch, upstream_of
from mdfleet.git.repository import Repository
from mdfleet.system import files


def base_of_pull_request(repo: Repository, target: str) -> str:
    """A local branch stands for its upstream, so that the user's unpushed commits are never in a pull request."""
    if remote_branch(repo, target):
        return target
    upstream = upstream_of(repo, target)
    if upstream:
        return upstream
    cause = f"`land: pr` needs a branch on a remote, and {target} tracks none"
    fix = f"Run `git push -u origin {shlex.quote(target)}`, or set `target` to a branch like origin/main."
    if not repo.git("remote"):
        cause = f"`land: pr` needs a remote, and {repo.root} has none"
        fix = f"Add one with `git remote add origin URL`. {fix}"
    raise MdfleetError(cause, fix)


def predict(repo: Repository, target: str | None, is_pull_request: bool) -> str | None:
    """Return the target that a task with this `target` key would get now, or None if claiming it would fail."""
    try:
        signatures = files.signature(git_dir_of(repo.root) / "HEAD"), files.signature(repo.common_dir / "config")
        return _predict(repo, target, is_pull_request, signatures)
    except MdfleetError:
        return None


@lru_cache(maxsize=64)
def _predict(repo: Repository, target: str | None, is_pull_request: bool, signatures: object) -> str | None:
    """Git is asked again only once the `signatures` of the files that decide have changed."""
    target = target or repo.current_branch()
    if target and is_pull_request:
        return base_of_pull_request(repo, target)
    return target
