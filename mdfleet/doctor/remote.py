"""Part of the git topic: whether a remote target can be fetched, and whether a local one is behind its upstream."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import MdfleetError
from mdfleet.git import upstream
from mdfleet.git.command import Git
from mdfleet.git.remote_target import RemoteTarget
from mdfleet.system import files

# The hook of git-lfs needs no mention, because mdfleet uploads LFS files itself.
_NOT_A_COMMAND_OF_THE_USERS = re.compile(r"\s*(#|$)|.*git[ -]lfs")


def findings(target: TargetBranch) -> Iterator[Finding]:
    repo = target.repo
    remote = repo.remote_target(target.name)
    if remote is None:
        yield from _local_findings(target)
        return
    yield _check_fetch(remote)
    if _has_pre_push_hook(repo.root):
        fix = "If it guards something, add its command to `check`."
        yield Finding(WARNING, "mdfleet pushes without running your pre-push hook", fix)
    if "git push" in (target.settings.after_land or "") and target.settings.land != "branch":
        fix = "Unless it pushes somewhere else, remove it: mdfleet config unset after_land"
        yield Finding(WARNING, f"after_land runs `git push`, although work is on {target.name} by then", fix)


def _local_findings(target: TargetBranch) -> Iterator[Finding]:
    if target.repo.resolve(f"refs/remotes/{target.name}"):
        fix = f"To land on the remote, rename the local one: git branch -m {shlex.quote(target.name)} NEW_NAME"
        yield Finding(WARNING, f"{target.name} is also a local branch, so work lands there and is not pushed", fix)
    if target.settings.land == "pr":  # Such work starts on the upstream anyway.
        return
    lag = upstream.lag(target.repo, target.name)
    if lag:
        yield Finding.from_error(lag, WARNING)


def _check_fetch(remote: RemoteTarget) -> Finding:
    try:
        remote.refresh()
    except MdfleetError as error:
        command = shlex.join(["git", "ls-remote", remote.branch.remote])
        fix = f"Nothing lands until `{command}` works without a prompt. Use ssh-agent or a credential helper."
        return Finding(PROBLEM, error.cause, error.fix or fix)
    return Finding(OK, f"{remote.branch.name} can be fetched from {remote.branch.url}")


def _has_pre_push_hook(root: Path) -> bool:
    hook = Path(Git(root)("rev-parse", "--path-format=absolute", "--git-path", "hooks/pre-push"))
    if hook.parent.name == "_":  # Husky installs a stub for every hook, which runs the file in the folder above.
        hook = hook.parent.parent / hook.name
    elif not os.access(hook, os.X_OK):
        return False
    return not all(_NOT_A_COMMAND_OF_THE_USERS.match(line) for line in files.read_text(hook).splitlines())
