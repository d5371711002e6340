"""Runs the repository's commit hooks on the work, takes their fixes, and rejects what they refuse."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from mdfleet import words
from mdfleet.checks import git_hooks
from mdfleet.checks.check import Check, Failure, queue_checks
from mdfleet.checks.checker import Checker
from mdfleet.checks.git_hooks import Accepted, Refused
from mdfleet.git.repository import Repository
from mdfleet.landing import commit_message
from mdfleet.landing.blame import Blame
from mdfleet.landing.gates.protocol import Amend, Gate, Hold, ProposedCommit, Reject
from mdfleet.model import markdown
from mdfleet.model.transition import Transition
from mdfleet.runs import policy

_HOW_TO_REWORD = (
    "Hand in again with a subject that it accepts: `mdfleet done --subject '...'`. To replace the body as well, add "
    "`--amend` and give the whole summary. `git log` shows this repository's style."
)


@dataclass(frozen=True)
class _EarlierRun:
    tree: str  # what the hooks were shown
    result: Accepted


class HookGate(Gate):
    """One instance serves a merge queue for its whole life, so that hooks run once for each piece of work."""

    def __init__(self, repo: Repository, checker: Checker, blame: Blame, should_stop: Callable[[], bool]) -> None:
        self._repo = repo
        self._checker = checker
        self._blame = blame
        self._should_stop = should_stop
        self._earlier: dict[tuple[str, str], _EarlierRun] = {}  # by work and message
        self._installed: list[str] | None = None

    @cached_property
    def warning(self) -> str | None:
        """What to tell the user of a queue in which `hooks` is not set."""
        return git_hooks.skipped_warning(self._repo)

    def start_batch(self, checker: Checker) -> None:
        """Look for hooks afresh, and run them in this checker's worktree."""
        self._checker = checker
        self._installed = None

    def keep_only(self, waiting_work: Collection[str]) -> None:
        self._earlier = {(work, text): run for (work, text), run in self._earlier.items() if work in waiting_work}

    def inspect(self, proposed: ProposedCommit) -> Reject | Hold | Amend | None:
        if not proposed.resolved.settings.hooks:
            return None
        if self._installed is None:
            self._installed = git_hooks.installed(self._repo)
        if not self._installed:
            return None

        result = self._run(proposed)
        if isinstance(result, Refused):
            if not proposed.is_first:
                return Hold()  # the fault may be in the work below it
            return Reject(self._after_refusal(proposed, result))
        remark = f"- Hooks: {' and '.join(self._installed)} passed"
        if result.tree != proposed.tree:
            fixed = [markdown.inline(change.path) for change in self._repo.changes(proposed.tree, result.tree)]
            remark += f", with fixes to {words.listing(fixed)}"
        return Amend(result.tree, result.message, remark)

    def _run(self, proposed: ProposedCommit) -> Accepted | Refused:
        key = (proposed.record.work.commit, proposed.message)
        earlier = self._earlier.get(key)
        if earlier and earlier.tree == proposed.tree:
            return earlier.result
        if earlier and earlier.tree == earlier.result.tree:
            # The hooks had nothing to fix, and only the parent has changed since.
            return Accepted(proposed.tree, earlier.result.message)

        commit = self._repo.scratch_commit(proposed.tree, [proposed.parent], proposed.message)
        runner = self._checker.local_runner()
        result = runner.run_hooks(proposed.task_file.id, commit, proposed.message, self._should_stop)
        if isinstance(result, Accepted):
            result = Accepted(result.tree, commit_message.with_trailers(result.message, proposed.message))
            self._earlier[key] = _EarlierRun(proposed.tree, result)
        return result

    def _after_refusal(self, proposed: ProposedCommit, refused: Refused) -> Transition:
        on_target = self._failure_on_target(proposed, refused)
        if on_target:
            return self._blame.wait_for_fix(proposed.task_file, proposed.resolved, proposed.parent, on_target)

        what = f"The repository's {refused.by} hook refused the commit: it {refused.ended}."
        details = [markdown.code(words.tail(refused.ended.tail))]
        if refused.by == "setup":
            what = f"`setup` {refused.ended} on this work."
        if refused.by == "commit-msg":
            without_trailers = proposed.message.rpartition("\n\n")[0]
            details += ["The message was:", markdown.code(without_trailers), _HOW_TO_REWORD]
        return policy.fail_attempt(proposed.record, proposed.resolved, what, "\n\n".join(filter(None, details)))

    def _failure_on_target(self, proposed: ProposedCommit, refused: Refused) -> Failure | None:
        """A hook needs `setup` and may run the tests. The work is not at fault if those fail without it too."""
        task_id = proposed.task_file.id
        if refused.by == "commit-msg":
            return None
        if refused.by == "setup":
            checks = [Check.of_task("true", task_id)]  # `setup` runs before any check
        else:
            checks = [check for check in queue_checks(proposed.task_file, proposed.resolved) if not check.scope]
        on_target = self._checker.confirmed_failure(proposed.parent, checks)
        if on_target is None:
            return None
        commit = self._repo.scratch_commit(proposed.tree, [proposed.parent], task_id)
        work_fixes_it = self._checker.first_failure(commit, checks) is None
        return None if work_fixes_it else on_target
