"""The operation that finds which task made a command fail, and then files a fix or a revert."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mdfleet import words
from mdfleet.api import filing, steering
from mdfleet.api.arguments import require_flag, require_path, require_text
from mdfleet.api.errors import BadInput, BadUsage, MdfleetError
from mdfleet.api.session import Session
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.config.settings import Settings
from mdfleet.git.command import Git
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository
from mdfleet.model.task import Task
from mdfleet.regressions import follow_up, origin, reproduction, wording
from mdfleet.regressions.origin import Origin
from mdfleet.regressions.search import Outcome, Search
from mdfleet.regressions.tester import Status, Tester, scratch_runner
from mdfleet.store import reverts

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# With these outcomes, the user may have seen something else because of what is uncommitted.
_MAY_DIFFER_IN_CHECKOUT = (Outcome.PASSES, Outcome.NEVER_PASSED, Outcome.COMMAND_NOT_FOUND, Outcome.GOOD_FAILS)


@dataclass(frozen=True)
class Suspect:
    commit: str
    task: str | None
    author: str
    subject: str


@dataclass(frozen=True)
class SkippedCommit:
    commit: str
    why: str


@dataclass(frozen=True)
class Bisection:
    """What a search found. `commit` is set only if `outcome` is "found", and `task` only if a task made the commit."""

    outcome: str
    task: str | None
    commit: str | None
    author: str | None
    subject: str | None
    message: str
    notes: list[str]
    command: str
    repo: str
    target: str
    last_good: str | None
    suspects: list[Suspect]
    skipped: list[SkippedCommit]
    runs: int
    output: str
    filed: str | None = None  # The follow-up or the revert.
    refused: str | None = None  # Why none was filed, although one was asked for.


def bisect(
    session: Session,
    command: str | Sequence[str],
    good: str | None,
    target: str | None,
    repo: str | os.PathLike[str] | None,
    fix: bool,
    undo: bool,
    progress: Callable[[str], None] | None,
) -> Bisection:
    session.require_user("bisect")
    session.require_queue()
    if all([require_flag("fix", fix), require_flag("undo", undo)]):
        raise BadUsage("--fix and --undo exclude each other. Give one of them.")
    typed = _shell_text(command)
    root, branch, settings = _where_to_search(session, repo, target)
    result, regression = _search(session, typed, good, root, branch, settings, progress or (lambda _: None))
    if not fix and not undo:
        return result
    if regression is None:
        return replace(result, refused="Nothing was filed, because no single commit is to blame.")

    try:  # The search may have taken long, so its result is returned even if nothing can be filed.
        if undo:
            return _undo(session, result, regression.culprit)
        return _fix(session, result, regression)
    except MdfleetError as error:
        return replace(result, refused=f"Nothing was filed: {error}")


def _search(
    session: Session,
    typed: str,
    good: str | None,
    root: str,
    branch: str,
    settings: Settings,
    progress: Callable[[str], None],
) -> tuple[Bisection, follow_up.Regression | None]:
    pool = pool_of(session.layout, root)
    repo = pool.repo
    repo.fetch(branch)
    tip = repo.tip(branch)
    checkout, folder = _users_place(session, repo)
    if good is not None:
        good = _good_commit(repo, checkout, require_text("good", good), branch, tip)
    prepared = reproduction.prepare(repo, tip, settings, typed, checkout, folder)
    if prepared.carried:
        progress(f"Adding your uncommitted {words.listing(prepared.carried)} to each commit.")

    with scratch_runner(session.layout, settings, pool) as runner:
        tester = Tester(runner, prepared, progress)
        finding = Search(repo, branch, tester, partial(origin.revert_of, session.board, repo)).run(tip, good)
        culprit = None
        if finding.outcome is Outcome.FOUND:
            culprit = origin.blame(session.board, repo, finding.run.commit, tester.passes)

    at_tip = tester.test(tip)
    notes = [f"The command may not have read each commit's code: {leak}." for leak in sorted(tester.leaks)]
    if finding.outcome in _MAY_DIFFER_IN_CHECKOUT:
        notes += _differences_in_checkout(checkout, branch, tip, prepared.carried)
    if culprit:
        notes += wording.culprit_notes(finding, culprit, at_tip)

    suspects = [origin.trace(session.board, repo, commit) for commit in finding.suspects]
    skipped = {run.commit: run.why for run in tester.runs if run.status is Status.SKIPPED}
    result = Bisection(
        outcome=finding.outcome.value,
        task=None,
        commit=None,
        author=None,
        subject=None,
        message=wording.headline(finding, culprit, branch, tester.runs),
        notes=notes,
        command=prepared.command,
        repo=root,
        target=branch,
        last_good=finding.last_good,
        suspects=[_as_suspect(suspect) for suspect in suspects],
        skipped=[SkippedCommit(commit, why) for commit, why in skipped.items()],
        runs=len(tester.runs),
        output="" if finding.outcome is Outcome.PASSES else finding.run.output,
    )
    if culprit is None:
        return result, None
    result = replace(result, **vars(_as_suspect(culprit)))
    return result, follow_up.Regression(root, branch, prepared, culprit, notes, at_tip.output)


def _as_suspect(traced: Origin) -> Suspect:
    return Suspect(traced.commit.id, traced.task, traced.commit.author, traced.commit.subject)


def _shell_text(command: str | Sequence[str]) -> str:
    """One word is a command line for the shell. Several are quoted, so that each stays one argument."""
    if isinstance(command, str):
        command = [command]
    if not isinstance(command, list | tuple):
        raise BadInput("`command` must be a string or a list of strings")
    parts = [require_text("command", part) for part in command]
    if not "".join(parts).strip() or "\0" in "".join(parts):
        raise BadUsage("Give the command that fails, after two hyphens: mdfleet bisect -- pytest -q")
    if len(parts) == 1:
        return parts[0].strip()

    quoted = []
    for part in parts:
        # The shell would not take `'NAME=a b'` for an assignment, so only the value is quoted.
        name = _ASSIGNMENT.match(part)
        prefix = name[0] if name else ""
        quoted.append(prefix + shlex.quote(part.removeprefix(prefix)))
    return " ".join(quoted)


def _where_to_search(
    session: Session, repo: str | os.PathLike[str] | None, target: str | None
) -> tuple[str, str, Settings]:
    """Return the repository, the branch and the settings that a task which was filed from here would get."""
    layout = session.layout
    root = None
    if repo is not None:
        root = filing.named_repository(session, str(require_path("repo", repo)))
    elif layout.central and session.folder and not session.folder.is_relative_to(layout.root):
        project = locate.project_of(session.folder)
        if project:
            root = str(project)
    if target is not None:
        target = require_text("target", target)

    config = load_config(layout)
    session.warn_of_problems(config.problems)
    resolved = config.resolve(Task("bisect", "", repo=root, target=target))
    if resolved.repo is None:
        raise BadInput("the queue needs to know the repository", "Give --repo, or run this inside one.")
    repository = pool_of(layout, resolved.repo).repo
    repository.require()
    branch = resolved.target or repository.current_branch()
    if branch is None:
        raise BadInput(f"no branch is checked out in {resolved.repo}", "Name the one to search with --target.")
    return resolved.repo, branch, resolved.settings


def _users_place(session: Session, repo: Repository) -> tuple[Path, Path]:
    """Return the user's checkout of the repository, and the folder in it where the command is to run."""
    folder = session.folder
    if folder and not folder.is_relative_to(session.layout.root) and locate.project_of(folder) == repo.root:
        return locate.checkout_of(folder) or repo.root, folder
    return repo.root, repo.root


def _good_commit(repo: Repository, checkout: Path, name: str, branch: str, tip: str) -> str:
    commit = Git(checkout).maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if commit is None:
        raise BadInput(f"there is no commit {name}", "Correct --good, or leave it out.")
    if not repo.is_ancestor(commit, tip):
        raise BadInput(f"{name} is not in the history of {branch}", "Correct --good, or leave it out.")
    return commit


def _differences_in_checkout(checkout: Path, branch: str, tip: str, carried: Sequence[str]) -> Iterator[str]:
    git = Git(checkout)
    if git.maybe("rev-parse", "--verify", "--quiet", "HEAD") != tip:
        yield f"Your checkout is not at the tip of {branch}. To search another branch, name it with --target."
    entries = git.fields("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    changed = [entry[3:] for entry in entries if entry[3:] not in carried]
    if changed:
        yield f"Your checkout has uncommitted changes, which were left out: {words.listing(changed)}."


def _fix(session: Session, result: Bisection, regression: follow_up.Regression) -> Bisection:
    with session.changing("bisect") as board:
        task_id, is_new = follow_up.file(board, regression, session.by)
    if is_new:
        note = f"Filed {task_id}, with the command as its check."
    else:
        note = f"{task_id} was filed for this already."
    return replace(result, filed=task_id, notes=[*result.notes, note])


def _undo(session: Session, result: Bisection, culprit: Origin) -> Bisection:
    instead = f"Use --fix, or run `git revert` on {culprit.commit.id[:10]} yourself."
    task_file, landed = culprit.task_file, culprit.landed
    if not culprit.named:
        raise MdfleetError("--undo reverts only a task's work, and this is a person's commit", instead)
    if task_file is None or landed is None:
        raise MdfleetError("this queue has no record of that landing", instead)
    if landed.undone_by:
        raise MdfleetError(f"{task_file.id} is undone already, by {landed.undone_by}", "Use --fix.")
    if landed.branch or (landed.repo, landed.target) != (result.repo, result.target):
        where = landed.branch or landed.target
        raise MdfleetError(f"{task_file.id} landed on {where}, and a person brought it to {result.target}", instead)
    if not pool_of(session.layout, landed.repo).repo.resolve(f"{landed.commit}^{{commit}}"):
        raise MdfleetError(f"the commit that {task_file.id} landed has been rewritten, and git has deleted it", instead)
    is_last = [landed] == reverts.to_undo(task_file.record, last=True)
    if not is_last and landed != reverts.to_undo(task_file.record)[-1]:
        cause = f"{task_file.id} has landed again since, and `mdfleet undo` would revert that later landing"
        raise MdfleetError(cause, instead)

    revert = steering.undo(session, task_file.id, is_last)
    notes = [*result.notes, f"Filed {revert.id}, which reverts {revert.reverts}."]
    notes += steering.describe_commits(session, revert)
    if revert.dependents:
        notes.append(f"These tasks depend on it: {words.listing(revert.dependents, 20)}.")
    return replace(result, filed=revert.id, notes=notes)
