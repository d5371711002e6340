"""Running the check as a landing would, in a worktree that no supervisor uses."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.checks import git_hooks
from mdfleet.checks.local_runner import LocalRunner
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.config.settings import RECOMMENDED
from mdfleet.doctor import cluster, proof
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, shown
from mdfleet.doctor.subject import Site, Subject
from mdfleet.errors import MdfleetError
from mdfleet.model import commit_subject
from mdfleet.store import create
from mdfleet.store.board import Board
from mdfleet.system import files, process, process_tree
from mdfleet.system.locks import Lock

_NAME = "doctor"
_LINES = 15
_LEAK_FIX = "Make it relative to the project's folder, have `setup` make it, or name its folder in `link`."

OnSlow = Callable[[str | None], None]


def findings(subject: Subject, quick: bool, on_slow: OnSlow) -> Iterator[Finding]:
    if subject.board is None or subject.trouble:
        return
    several = len(subject.sites) > 1 or subject.board.layout.central
    for site in subject.sites:
        root, check = site.pool.repo.root, site.settings.check
        where = f" in {shown(root)}" if several else ""
        yield from _missing_keys(site, where)
        if not check:
            key = f'repos."{shown(root)}".check' if several else "check"
            fix = f"mdfleet config set {shlex.quote(key)}={shlex.quote(create.suggest_check(root) or 'make test')}"
            yield Finding(WARNING, f"no check is set{where}, so work lands unchecked", fix)
        elif quick:
            yield Finding(OK, f"the check{where} is `{check}`; with --quick it is not run")
        if not quick:
            yield from try_out(subject.board, site, f"{site.target}{where}", on_slow)


def try_out(board: Board, site: Site, where: str, on_slow: OnSlow) -> Iterator[Finding]:
    """Run `setup`, the check and the hooks as landing does, and prove that the check reads the commit."""
    check = site.settings.check
    if check and site.settings.runner == "ray":
        yield from _on_a_node(board, site, check, f"{where} on a node", on_slow)
        site = replace(site, settings=replace(site.settings, check=None))  # agents still need `setup` here
    has_hooks = bool(site.settings.hooks and git_hooks.installed(site.pool.repo))
    if not (site.settings.check or site.settings.setup or has_hooks):
        return
    lock = Lock(site.pool.folder / f"{_NAME}.lock")
    if not lock.take():
        yield Finding(WARNING, "another `mdfleet doctor` is running the check", "Try again when it has finished.")
        return
    try:
        with _scratch_runner(board, site) as runner:
            before = _git_settings(site)
            yield from _here(runner, site, where, has_hooks, on_slow)
            changed = sorted({name for name, _ in before ^ _git_settings(site)})
        if changed:
            message = f"`setup` or the check changed {words.listing(changed)} in .git, which all checkouts share"
            yield Finding(WARNING, message, "Take the step that installs hooks out of it, and install yours again.")
    finally:
        lock.give_up()


def _missing_keys(site: Site, where: str) -> Iterator[Finding]:
    repo = site.pool.repo
    warning = git_hooks.not_run(repo) if site.settings.hooks is None else None
    if warning:
        yield Finding(WARNING, warning + where, "mdfleet config set hooks=true")
    missing = [key for key in ("allow", *RECOMMENDED) if getattr(site.settings, key) in (None, ())]
    if missing:
        yield Finding(OK, f"recommended, and not set{where}: {', '.join(missing)}", "mdfleet init --auto")


def _on_a_node(board: Board, site: Site, check: str, where: str, on_slow: OnSlow) -> Iterator[Finding]:
    def run(commit: str) -> JobResult | None:
        with _slow(on_slow, check):
            return cluster.check(board, site, check, commit)

    def run_again(commit: str) -> JobResult:
        again = run(commit)
        if again is None:
            raise MdfleetError("the cluster lost its nodes during the proof", "Run `mdfleet doctor` again.")
        return again

    outcome = run(site.tip)
    yield from cluster.shunned(board, site)
    if outcome and outcome.in_setup:
        fix = "Install what it needs on the nodes, or correct it."
        yield Finding(PROBLEM, f"`setup` {outcome.last} for {where}, so nothing can land", fix, _output(outcome.last))
    elif outcome:
        yield _verdict(check, outcome.last, where)
        if outcome.last.ok:
            yield from proof.findings(site, check, run_again)


def _here(runner: LocalRunner, site: Site, where: str, has_hooks: bool, on_slow: OnSlow) -> Iterator[Finding]:
    check = site.settings.check

    def run(commit: str) -> JobResult:
        with _slow(on_slow, check or site.settings.setup):
            return runner.run(Job(commit, (JobCommand("check", check or "true", (_NAME,)),)), lambda: False)

    outcome = run(site.tip)
    if outcome.in_setup:
        message = f"`setup` {outcome.last} in a clean worktree of {where}, so no run can start"
        yield Finding(PROBLEM, message, _fix(outcome.last, "Correct `setup`"), _output(outcome.last))
        return
    if check:
        yield _verdict(check, outcome.last, where)
        yield from (Finding(WARNING, f"the check may not read the commit: {leak}", _LEAK_FIX) for leak in outcome.leaks)
    elif site.settings.setup:
        yield Finding(OK, f"`setup` passes on {where}")
    if has_hooks:
        with _slow(on_slow, "the hooks"):
            finding = _hooks(runner, site)
        yield finding
    if check and outcome.last.ok:
        yield from proof.findings(site, check, run)


def _hooks(runner: LocalRunner, site: Site) -> Finding:
    """They are shown a commit that changes nothing, so that a refusal can only be for a missing tool or the subject."""
    subject = commit_subject.sample_subject(site.settings.commit_message)
    commit = site.pool.repo.scratch_commit(f"{site.tip}^{{tree}}", [site.tip], subject)
    result = runner.run_hooks(_NAME, commit, f"{subject}\n", lambda: False)
    if isinstance(result, git_hooks.Accepted):
        return Finding(OK, "the repository's hooks run in a worktree")
    if result.by == "commit-msg":
        fix = "Set `commit_message` to a form that it accepts, or agents must hand in again with `done --subject`."
        return Finding(WARNING, f"the commit-msg hook refuses “{subject}”", fix, _output(result.ended))
    fix = "Have `setup` install what it needs, or do without: mdfleet config set hooks=false"
    return Finding(WARNING, f"{result.by} {result.ended} on a commit that changes nothing", fix, _output(result.ended))


@contextlib.contextmanager
def _scratch_runner(board: Board, site: Site) -> Iterator[LocalRunner]:
    worktree = site.pool.named(_NAME)
    # Not the supervisor's registry: one that starts meanwhile would take these processes for orphans.
    registry = site.pool.folder / f"{_NAME}-processes"
    try:
        process_tree.end_orphans(registry)
        worktree.discard()  # as left by a doctor that was killed
        yield LocalRunner(board.layout, site.settings, worktree, registry)
    finally:
        worktree.discard()
        worktree.forget()


@contextlib.contextmanager
def _slow(on_slow: OnSlow, command: str | None) -> Iterator[None]:
    on_slow(command)
    try:
        yield
    finally:
        on_slow(None)


def _git_settings(site: Site) -> set[tuple[str, str]]:
    """The names and contents of the repository's config and hooks."""
    git_dir = site.pool.repo.common_dir
    names = ["config", *(f"hooks/{name}" for name in files.names_in(git_dir / "hooks"))]
    return {(name, files.read_text(git_dir / name)) for name in names}


def _verdict(check: str, ended: process.Ended, where: str) -> Finding:
    if ended.ok:
        return Finding(OK, f"`{check}` passes on {where}, in {words.duration(ended.seconds)}")
    message = f"`{check}` {ended} in a clean worktree of {where}"
    if "MDFLEET_TASK" in check:
        return Finding(WARNING, message, "It depends on the task, so it may still pass for a real one.", _output(ended))
    fix = _fix(ended, "Mend the branch or `check`")
    return Finding(PROBLEM, f"{message}, so only work that mends it can land", fix, _output(ended))


def _fix(ended: process.Ended, mend: str) -> str:
    if ended.timed_out:
        return "Raise `check_timeout`, or see that the command ends by itself."
    return (
        f"{mend}. If it passes in your checkout, it needs something uncommitted: add that to `copy`, `link` or `setup`."
    )


def _output(ended: process.Ended) -> str | None:
    return "\n".join(words.tail(ended.tail, 2000).splitlines()[-_LINES:]) or None
