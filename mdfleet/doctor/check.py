"""The check topic: run `setup`, the check and the hooks as landing would, in a worktree of its own."""

from __future__ import annotations

import contextlib
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.checks import git_hooks
from mdfleet.checks.local_runner import LocalRunner
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.config.editor import explicit_keys
from mdfleet.config.layout import Layout
from mdfleet.config.settings import RECOMMENDED
from mdfleet.doctor import cluster, proof
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, abbreviate_home
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import MdfleetError
from mdfleet.git.repository import Repository
from mdfleet.model import commit_subject
from mdfleet.sandbox.support import Support
from mdfleet.system import files, process, process_tree
from mdfleet.system.locks import Lock
from mdfleet.toolchains.check_suggestion import suggest_check

# Each slow command runs inside the context that this function returns for the command's text.
ShowRunning = Callable[[str], contextlib.AbstractContextManager[None]]

_NAME = "doctor"
_OUTPUT_LINES = 15
_NEEDS_UNCOMMITTED = (
    "If it passes in your checkout, it needs something uncommitted: add that to `copy`, `link` or `setup`."
)
_READ_ONLY = re.compile(r"(?i)read-only file system|\bEROFS\b")


class FailedCommand(Finding):
    """A warning that a command failed in the trial, although it may pass for a real task."""


def findings(inventory: Inventory, quick: bool, show_running: ShowRunning) -> Iterator[Finding]:
    board = inventory.board
    if board is None or inventory.load_error:
        return
    name_repos = len(inventory.targets) > 1 or board.layout.central
    sandbox_starts = isinstance(inventory.sandbox, Support)
    for target in inventory.targets:
        in_repo = ""
        check_key = "check"
        if name_repos:
            in_repo = f" in {abbreviate_home(target.repo.root)}"
            check_key = f'repos."{abbreviate_home(target.repo.root)}".check'

        yield from _missing_settings(board.layout, target, in_repo, sandbox_starts)
        if target.settings.sandbox is True and not sandbox_starts:
            continue  # The sandbox topic reports this, and nothing is run without the sandbox.
        if not target.settings.check:
            suggestion = suggest_check(target.repo.root) or "make test"
            fix = f"mdfleet config set {shlex.quote(check_key)}={shlex.quote(suggestion)}"
            yield Finding(WARNING, f"no check is set{in_repo}, so work lands unchecked", fix)
        elif quick:
            yield Finding(OK, f"the check{in_repo} is `{target.settings.check}`; with --quick it is not run")
        if not quick:
            yield from run_trial(board.layout, target, target.name + in_repo, show_running)


def run_trial(layout: Layout, target: TargetBranch, label: str, show_running: ShowRunning) -> Iterator[Finding]:
    """Run `setup`, the check and the hooks, and prove that the check reads the commit.

    `label` names the target in the messages.
    """
    if target.settings.check and target.settings.runner == "ray":
        yield from _run_on_node(layout, target, target.settings.check, f"{label} on a node", show_running)
        # Agents run on this machine, so `setup` and the hooks must work here too.
        target = replace(target, settings=replace(target.settings, check=None))
    # Hooks that `setup` installs during the trial do not count.
    has_hooks = bool(target.settings.hooks and git_hooks.installed(target.repo))
    if not (target.settings.check or target.settings.setup or has_hooks):
        return

    lock = Lock(target.pool.folder / f"{_NAME}.lock")
    if not lock.try_acquire():
        yield Finding(WARNING, "another `mdfleet doctor` is running the check", "Try again when it has finished.")
        return
    try:
        with _scratch_runner(layout, target) as runner:
            before = _read_config_and_hooks(target.repo)
            yield from _run_locally(runner, target, label, has_hooks, show_running)
            after = _read_config_and_hooks(target.repo)
        changed = sorted(name for name in before | after if before.get(name) != after.get(name))
        if changed and target.settings.sandbox is not True:  # From a sandbox, only the user can have done that.
            message = f"`setup` or the check changed {words.listing(changed)} in .git, which all checkouts share"
            yield Finding(WARNING, message, "Take the step that installs hooks out of it, and install yours again.")
    finally:
        lock.release()


def _missing_settings(layout: Layout, target: TargetBranch, in_repo: str, sandbox_starts: bool) -> Iterator[Finding]:
    if target.settings.hooks is None:
        warning = git_hooks.skipped_warning(target.repo)
        if warning:
            yield Finding(WARNING, warning + in_repo, "mdfleet config set hooks=true")
    recommended = list(RECOMMENDED)
    if target.settings.sandbox is not True:  # In the sandbox, every command is allowed.
        recommended.insert(0, "allow")
    if sandbox_starts:
        recommended.append("sandbox")
    written = explicit_keys(layout, str(target.repo.root))
    missing = [key for key in recommended if key not in written or getattr(target.settings, key) in (None, ())]
    if missing:
        yield Finding(OK, f"recommended, and not set{in_repo}: {', '.join(missing)}", "mdfleet init --auto")


def _run_on_node(
    layout: Layout, target: TargetBranch, check: str, label: str, show_running: ShowRunning
) -> Iterator[Finding]:
    def run_if_possible(commit: str) -> JobResult | None:
        with show_running(check):
            return cluster.run_check(layout, target, check, commit)

    def run_for_proof(commit: str) -> JobResult:
        result = run_if_possible(commit)
        if result is None:
            raise MdfleetError("the cluster lost its nodes during the proof", "Run `mdfleet doctor` again.")
        return result

    result = run_if_possible(target.tip)
    yield from cluster.quarantined_nodes(layout, target)
    if result is None:
        return
    if result.in_setup:
        fix = "Install what it needs on the nodes, or correct it."
        yield Finding(PROBLEM, f"`setup` {result.last} for {label}, so nothing can land", fix, _output(result.last))
        return
    yield _describe_check(check, result.last, label, _NEEDS_UNCOMMITTED)
    if result.last.ok:
        yield from proof.findings(target, check, run_for_proof)


def _run_locally(
    runner: LocalRunner, target: TargetBranch, label: str, has_hooks: bool, show_running: ShowRunning
) -> Iterator[Finding]:
    check = target.settings.check

    def run_check(commit: str) -> JobResult:
        job = Job(commit, (JobCommand("check", check or "true", (_NAME,)),))
        with show_running(check or target.settings.setup or "the hooks"):
            return runner.run(job, lambda: False)

    result = run_check(target.tip)
    if result.in_setup:
        message = f"`setup` {result.last} in a clean worktree of {label}, so no run can start"
        fix = _fix_for_failure(result.last, "Correct `setup`.", _likely_cause(target, result.last))
        yield Finding(PROBLEM, message, fix, _output(result.last))
        return
    if check:
        yield _describe_check(check, result.last, label, _likely_cause(target, result.last))
        fix = "Make it relative to the project's folder, have `setup` make it, or name its folder in `link`."
        if target.settings.sandbox is True:
            fix = "Install it again with `pip install -e`, or have `setup` do that."
        for leak in result.leaks:
            yield Finding(WARNING, f"the check may not read the commit: {leak}", fix)
    elif target.settings.setup:
        yield Finding(OK, f"`setup` passes on {label}")
    if has_hooks:
        with show_running("the hooks"):
            finding = _run_hooks(runner, target)
        yield finding
    if check and result.last.ok:
        yield from proof.findings(target, check, run_check)


def _run_hooks(runner: LocalRunner, target: TargetBranch) -> Finding:
    """Run the hooks on an empty commit. A refusal can then only be due to the subject or to a missing tool."""
    subject = commit_subject.sample_subject(target.settings.commit_message)
    commit = target.repo.scratch_commit(f"{target.tip}^{{tree}}", [target.tip], subject)
    result = runner.run_hooks(_NAME, commit, f"{subject}\n", lambda: False)
    if isinstance(result, git_hooks.Accepted):
        return Finding(OK, "the repository's hooks run in a worktree")
    if result.by == "commit-msg":
        fix = "Set `commit_message` to a form that it accepts, or agents must hand in again with `done --subject`."
        return FailedCommand(WARNING, f"the commit-msg hook refuses “{subject}”", fix, _output(result.ended))
    fix = "Have `setup` install what it needs, or do without: mdfleet config set hooks=false"
    if target.settings.sandbox is True:
        fix = f"{_likely_cause(target, result.ended)} {fix}"
    message = f"{result.by} {result.ended} on a commit that changes nothing"
    return FailedCommand(WARNING, message, fix, _output(result.ended))


@contextlib.contextmanager
def _scratch_runner(layout: Layout, target: TargetBranch) -> Iterator[LocalRunner]:
    worktree = target.pool.named(_NAME)
    # In the supervisor's registry, these processes would be ended as orphans by any supervisor that starts.
    registry = target.pool.folder / f"{_NAME}-processes"
    try:
        # A doctor that was killed may have left processes and a worktree.
        process_tree.end_orphans(registry)
        worktree.discard()
        yield LocalRunner(layout, target.settings, worktree, registry)
    finally:
        worktree.discard()
        worktree.delete_slot()


def _read_config_and_hooks(repo: Repository) -> dict[str, str]:
    hooks = [f"hooks/{name}" for name in files.list_folder(repo.common_dir / "hooks")]
    return {name: files.read_text(repo.common_dir / name) for name in ["config", *hooks]}


def _describe_check(check: str, ended: process.ProcessResult, label: str, likely_cause: str) -> Finding:
    if ended.ok:
        return Finding(OK, f"`{check}` passes on {label}, in {words.duration(ended.seconds)}")
    message = f"`{check}` {ended} in a clean worktree of {label}"
    if "MDFLEET_TASK" in check:
        fix = "It depends on the task, so it may still pass for a real one."
        return FailedCommand(WARNING, message, fix, _output(ended))
    fix = _fix_for_failure(ended, "Fix the branch or `check`.", likely_cause)
    return Finding(PROBLEM, f"{message}, so only work that fixes it can land", fix, _output(ended))


def _fix_for_failure(ended: process.ProcessResult, advice: str, likely_cause: str) -> str:
    if ended.timed_out:
        return "Raise `check_timeout`, or make sure that the command ends by itself."
    return f"{advice} {likely_cause}"


def _likely_cause(target: TargetBranch, ended: process.ProcessResult) -> str:
    """Say why a command that passes in the user's checkout may have failed on this machine."""
    settings = target.settings
    if ended.ok or settings.sandbox is not True:
        return _NEEDS_UNCOMMITTED
    if _READ_ONLY.search(ended.tail):
        return "It wrote where the sandbox is read-only: have it write in the project, or name the folder in `allow`."
    cause = (
        "If it passes in your checkout, it needs something that the sandbox leaves out. Name an ignored file in "
        "`copy`, an ignored folder in `link`, and a socket such as Docker's, a credential or a $VARIABLE in `allow`."
    )
    if target.not_shown:
        named_first = sorted(target.not_shown, key=lambda path: path not in ended.tail)
        cause += f" The sandbox lacks {words.listing(named_first)}."
    if not settings.check_network:
        cause += " With `check_network = false`, the check has no network."
    if settings.setup_outputs:
        cause += " If your own install lacks a package, install it, or take `setup_outputs` out so that `setup` runs."
    return cause


def _output(ended: process.ProcessResult) -> str | None:
    lines = words.tail(ended.tail, 2000).splitlines()
    return "\n".join(lines[-_OUTPUT_LINES:]) or None
