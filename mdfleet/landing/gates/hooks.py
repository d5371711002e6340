"""The hooks' part in the merge queue: running them once for each piece of work, and telling what they said."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from mdfleet import words
from mdfleet.checks import git_hooks
from mdfleet.checks.checker import Checker
from mdfleet.checks.git_hooks import Accepted, Refused
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.git.repository import Repository
from mdfleet.landing import commit_message
from mdfleet.model import markdown
from mdfleet.model.transition import Transition
from mdfleet.runs import policy
from mdfleet.store.reader import TaskFile

_REWORD = (
    "Hand in again with a subject that it accepts: `mdfleet done --subject '...'`. To replace the body as well, add "
    "`--amend` and give the whole summary. `git log` shows this repository's style."
)


@dataclass(frozen=True)
class Refusal:
    """The commit that a task would have made, and what kept it from being made."""

    task_file: TaskFile
    resolved: ResolvedSettings
    parent: str
    tree: str
    message: str
    refused: Refused

    def setback(self) -> Transition:
        by, ended = self.refused.by, self.refused.ended
        details = [markdown.code(words.tail(ended.tail))]
        what = f"The repository's {by} hook refused the commit: it {ended}."
        if by == "setup":
            what = f"`setup` {ended} on this work."
        if by == "commit-msg":
            details += ["The message was:", markdown.code(self.message.rpartition("\n\n")[0]), _REWORD]
        return policy.fail_attempt(self.task_file.record, self.resolved, what, "\n\n".join(filter(None, details)))


class HookGate:
    def __init__(self, repo: Repository, checker: Checker, should_stop: Callable[[], bool]) -> None:
        self._repo, self._checker, self._should_stop = repo, checker, should_stop
        self._seen: dict[tuple[str, str], tuple[str, Accepted]] = {}  # by work and message: the tree shown, the result

    @cached_property
    def warning(self) -> str | None:
        """For a queue in which `hooks` is not set."""
        return git_hooks.not_run(self._repo)

    def keep_only(self, works: Collection[str]) -> None:
        self._seen = {key: seen for key, seen in self._seen.items() if key[0] in works}

    def run(self, task_file: TaskFile, parent: str, tree: str, message: str) -> Accepted | Refused:
        """Work that they had nothing to fix in is not shown to them again when it is stacked on another parent."""
        key = task_file.record.work.commit, message
        if key in self._seen:
            shown, accepted = self._seen[key]
            if shown == tree:
                return accepted
            if shown == accepted.tree:
                return Accepted(tree, accepted.message)
        commit = self._repo.scratch_commit(tree, [parent], message)
        result = self._checker.local_runner().run_hooks(task_file.id, commit, message, self._should_stop)
        if isinstance(result, Accepted):
            result = Accepted(result.tree, commit_message.with_trailers(result.message, message))
            self._seen[key] = tree, result
        return result
