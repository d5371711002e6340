"""Whether git can make the commits that land."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from mdfleet import words
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, shown
from mdfleet.doctor.subject import Site, Subject
from mdfleet.errors import MdfleetError
from mdfleet.executors import environment
from mdfleet.git.command import Git, require_version
from mdfleet.git.repository import Repository
from mdfleet.system import process

_SIGNING_SECONDS = 30


def findings(subject: Subject) -> Iterator[Finding]:
    require_version()
    yield Finding(OK, Git(subject.scratch)("version").replace(" version", ""))
    for repo in subject.repos:
        try:
            site = subject.site(repo)
        except MdfleetError as error:
            yield Finding.of(error)
            continue
        yield Finding(OK, f"work lands on {site.target} in {shown(repo)}")
        yield from _other_targets(subject, site)
        yield _identity(site.pool.repo)
        if site.pool.repo.git.maybe("config", "--type=bool", "commit.gpgsign") == "true":
            yield _signing(site, subject.scratch)


def _other_targets(subject: Subject, site: Site) -> Iterator[Finding]:
    repo = site.pool.repo
    named = {resolved.target for resolved in subject.task_terms if resolved.repo == str(repo.root) and resolved.target}
    for target in sorted(named - {site.target}):
        try:
            repo.tip(target)
        except MdfleetError as error:
            yield Finding.of(error, WARNING, about="a task's target")


def _identity(repo: Repository) -> Finding:
    if who := repo.git.maybe("var", "GIT_COMMITTER_IDENT"):
        return Finding(OK, f"commits are by {who.rpartition('>')[0]}>")
    fix = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
    return Finding(WARNING, "git does not know who you are, so commits will land in mdfleet's name", fix)


def _signing(site: Site, scratch: Path) -> Finding:
    """Signs a commit that nothing refers to. It runs as a command with a time limit, since a signer may wait."""
    repo = site.pool.repo
    ended = process.run(
        ["git", "commit-tree", "-S", "-m", "A test of signing", f"{site.tip}^{{tree}}"],
        cwd=repo.root,
        env=environment.inheritable() | repo.missing_identity(),
        registry=scratch / "processes",
        timeout=_SIGNING_SECONDS,
        on_line=lambda *_: None,
        should_stop=lambda _: False,
    )
    if ended.ok:
        return Finding(OK, "commits are signed, and signing works now")
    off = f"git -C {shlex.quote(os.fspath(repo.root))} config commit.gpgsign false"
    fix = f"Make the key usable with no prompt (gpg-agent, ssh-add), or turn signing off: {off}"
    return Finding(PROBLEM, f"signing a commit {ended}, so nothing can land", fix, words.tail(ended.tail, 600) or None)
