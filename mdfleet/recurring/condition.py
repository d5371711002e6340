"""Running a template's `when`, as a check is run, and telling a quiet turn from a command that is broken."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from mdfleet import words
from mdfleet.checks.checker import CheckerPool
from mdfleet.checks.runner import Job, JobCommand, JobResult
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError, is_transient
from mdfleet.git.default_target import base_of_pull_request
from mdfleet.git.pools import pool_of
from mdfleet.git.repository import Repository
from mdfleet.recurring.history import Baseline, Skip
from mdfleet.store.board import Board
from mdfleet.system.process import NOT_FOUND

_NOTHING_TO_DO = 1
_LONGEST_OUTPUT = 12_000
# Python exits with 1 when it crashes, and so does `missing | grep x`. `! missing` even exits with 0.
_TRACEBACK = "Traceback (most recent call last):"
_GIT_ERROR = "fatal: "  # In `git log MISTAKE | grep .`, only this tells that git has failed.
_MISSING_PROGRAM = re.compile(r"\S*sh: .*: (?:command )?not found|\S*python[\d.]*: No module named \S+")


@dataclass(frozen=True)
class Outcome:
    """The task is filed unless there is a `skip`."""

    skip: Skip | None
    output: str = ""
    baseline: Baseline | None = None  # what the next turn compares with


class _CrashWatch:
    """Looks through the standard error of a command for a sign that it did not get as far as an answer."""

    def __init__(self) -> None:
        self.has_crashed = False

    def begin(self) -> None:
        self.has_crashed = False

    def on_line(self, line: str, stderr: bool) -> None:
        if stderr and (line == _TRACEBACK or line.startswith(_GIT_ERROR) or _MISSING_PROGRAM.fullmatch(line)):
            self.has_crashed = True


def evaluate(
    board: Board,
    name: str,
    command: str,
    resolved: ResolvedSettings,
    baseline: Baseline | None,
    should_stop: Callable[[], bool],
) -> Outcome:
    """Raises Stopped if told to stop, and any error after which the same turn should be tried again."""
    assert resolved.repo
    log_name = f"recurring-{name}"
    watch = _CrashWatch()
    checkers = CheckerPool(board, resolved.repo, "when", should_stop)
    try:
        repo = pool_of(board.layout, resolved.repo).repo
        seen = Baseline(time.time(), _fresh_tip(repo, resolved))
        baseline = _with_known_commit(repo, baseline or seen, seen.commit)
        commands = (JobCommand("when", command, (log_name,)),)
        with checkers.borrow() as checker:
            result = checker.run(Job(seen.commit, commands, _variables(baseline), listener=watch))
        checkers.prune(keep=1)
    except MdfleetError as error:
        if is_transient(error):
            raise
        why = words.one_line(f"`when` could not run: {error}", 1000)
        return Outcome(Skip(time.time(), command, why, is_trouble=True), baseline=baseline)

    ended = result.last
    if ended.ok and not (command.startswith("!") and _lacks_its_program(result)):
        return Outcome(None, words.tail(ended.tail, _LONGEST_OUTPUT), seen)
    is_quiet = ended.code == _NOTHING_TO_DO and not (ended.timed_out or result.in_setup or watch.has_crashed)
    why = _how_it_ended(result)
    if not is_quiet:
        log = board.layout.log(log_name).relative_to(board.layout.root)
        why = f"{why.removesuffix('.')}. {_fix(result)} The whole output is in {log}."
    return Outcome(Skip(time.time(), command, why, is_trouble=not is_quiet), baseline=baseline)


def _fresh_tip(repo: Repository, resolved: ResolvedSettings) -> str:
    """The commit that the task would start from."""
    repo.require()
    target = resolved.target or repo.current_branch()
    if target is None:
        raise MdfleetError(f"no branch is checked out in {repo.root}", "Set `target` to the branch to land on.")
    if resolved.land == "pr":
        target = base_of_pull_request(repo, target)
    repo.fetch(target)
    return repo.tip(target)


def _with_known_commit(repo: Repository, baseline: Baseline, tip: str) -> Baseline:
    """A cloned queue has no commit to compare with, and a rewritten branch may have lost it. Then the time decides."""
    if baseline.commit and repo.resolve(baseline.commit):
        return baseline
    commit = repo.git("rev-list", "-1", "--first-parent", f"--min-age={int(baseline.time)}", tip)
    return Baseline(baseline.time, commit or tip)


def _variables(baseline: Baseline) -> dict[str, str]:
    moment = datetime.fromtimestamp(baseline.time).astimezone()
    return {"MDFLEET_LAST_COMMIT": baseline.commit, "MDFLEET_LAST_TIME": moment.isoformat(timespec="seconds")}


def _how_it_ended(result: JobResult) -> str:
    text = f"`setup`, before `when`, {result.last}" if result.in_setup else f"`when` {result.last}"
    # Git may follow its error with lines of advice.
    git_errors = [line for line in result.last.tail.splitlines() if line.startswith(_GIT_ERROR)]
    line = next(reversed(git_errors), _last_line(result))
    if line:
        text += f": {words.one_line(line)}"
    return text


def _last_line(result: JobResult) -> str:
    return result.last.tail.strip().rpartition("\n")[2]


def _lacks_its_program(result: JobResult) -> bool:
    return result.last.code == NOT_FOUND or bool(_MISSING_PROGRAM.fullmatch(_last_line(result)))


def _fix(result: JobResult) -> str:
    if result.last.timed_out:
        return "Make it quicker, or raise `check_timeout`."
    if result.in_setup:
        return "Correct `setup`."
    if _lacks_its_program(result):
        return "Install the program, or commit the script: the command runs in a clean checkout."
    return "Correct it, so that it exits with 0 if there is work and with 1 if there is none."
