"""The git topic: whether each target exists, and whether git can make the commits that land on it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

from mdfleet import words
from mdfleet.doctor import remote
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, abbreviate_home
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import MdfleetError
from mdfleet.executors import environment
from mdfleet.executors.local import LocalExecutor
from mdfleet.executors.protocol import ProcessSpec
from mdfleet.git.command import Git, require_version
from mdfleet.git.repository import Repository

_SIGNING_SECONDS = 30


def findings(inventory: Inventory) -> Iterator[Finding]:
    require_version()
    yield Finding(OK, Git(inventory.scratch)("version").replace(" version", ""))
    for path in inventory.repo_paths:
        try:
            target = inventory.find_target(path)
        except MdfleetError as error:
            yield Finding.from_error(error)
            continue
        where = f"{target.name} in {abbreviate_home(path)}"
        if target.settings.land == "pr":
            yield Finding(OK, f"work becomes pull requests for {where}")
        else:
            yield Finding(OK, f"work lands on {where}")
        yield from remote.findings(target)
        yield from _missing_task_targets(inventory, target)
        yield _check_identity(target.repo)
        if target.repo.signs_commits():
            yield _check_signing(target, inventory.scratch)


def _missing_task_targets(inventory: Inventory, target: TargetBranch) -> Iterator[Finding]:
    """Report each branch that a task names as its own target, and that does not exist."""
    branches = set()
    for resolved in inventory.task_settings:
        if resolved.target and resolved.repo == str(target.repo.root):
            branches.add(resolved.target)
    for branch in sorted(branches - {target.name}):
        try:
            target.repo.require_branch(branch)
        except MdfleetError as error:
            yield Finding.from_error(error, WARNING, about="a task's target")


def _check_identity(repo: Repository) -> Finding:
    identity = repo.git.maybe("var", "GIT_COMMITTER_IDENT")
    if identity:
        without_date = identity.rpartition(">")[0] + ">"
        return Finding(OK, f"commits are by {without_date}")
    fix = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
    return Finding(WARNING, "git does not know who you are, so commits will land in mdfleet's name", fix)


def _check_signing(target: TargetBranch, scratch: Path) -> Finding:
    """Sign an unreferenced commit. The command has a time limit, because the signer may wait for a passphrase."""
    repo = target.repo
    argv = ["git", "commit-tree", "-S", "-m", "A test of signing", f"{target.tip}^{{tree}}"]
    spec = ProcessSpec(argv, repo.root, environment.inheritable() | repo.missing_identity(), _SIGNING_SECONDS)
    # mdfleet signs commits outside any task, so the test is local even if tasks use another executor.
    ended = LocalExecutor(scratch / "processes").run(spec, lambda *_: None, lambda _: False)
    if ended.ok:
        return Finding(OK, "commits are signed, and signing works now")
    turn_off = f"git -C {shlex.quote(str(repo.root))} config commit.gpgsign false"
    fix = f"Make the key usable with no prompt (gpg-agent, ssh-add), or turn signing off: {turn_off}"
    return Finding(PROBLEM, f"signing a commit {ended}, so nothing can land", fix, words.tail(ended.tail, 600) or None)
