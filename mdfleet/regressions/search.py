"""Finds the commit that made a command fail, and makes sure of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from mdfleet.git.repository import Repository
from mdfleet.regressions.narrowing import Narrowing
from mdfleet.regressions.tester import Run, Status, Tester

# A command that fails at random gives the same result in all of these runs, on both sides, at most 1 time in 256.
_REPEATS = 4


class Outcome(StrEnum):
    FOUND = "found"
    SEVERAL_SUSPECTS = "several_suspects"
    FLAKY = "flaky"
    PASSES = "passes"
    NEVER_PASSED = "never_passed"
    GOOD_FAILS = "good_fails"
    COMMAND_NOT_FOUND = "command_not_found"
    UNTESTABLE = "untestable"


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    run: Run  # The run that shows the outcome. If a commit was found, this is a run on that commit.
    last_good: str | None = None
    suspects: tuple[str, ...] = ()  # oldest first
    merge: str | None = None  # The merge that brought the commit to the target, if it came from another branch.
    batch_end: str | None = None  # The commit that the target moved to, if it got several commits in one step.


class Search:
    def __init__(self, repo: Repository, branch: str, tester: Tester, revert_of: Callable[[str], str | None]) -> None:
        """`revert_of` returns the commit that undid a given commit, if one did."""
        self._repo = repo
        self._tester = tester
        self._revert_of = revert_of
        self._former_tips = set((repo.git.maybe("rev-list", "--walk-reflogs", repo.ref_of(branch)) or "").split())

    def run(self, tip: str, good: str | None) -> Finding:
        at_tip = self._tester.test(tip)
        if at_tip.status is Status.SKIPPED and at_tip.could_not_start:
            return Finding(Outcome.COMMAND_NOT_FOUND, at_tip)
        if at_tip.status is Status.SKIPPED:
            return Finding(Outcome.UNTESTABLE, at_tip)
        if at_tip.status is Status.PASSES:
            return self._flakiness([tip]) or Finding(Outcome.PASSES, at_tip)

        commits = self._first_parents(tip)
        narrowing = Narrowing(commits, self._tester.test)
        if good:
            # If `good` is on a branch that was merged, this is the commit at which that branch began.
            position = min(len(self._first_parents(f"{good}..{tip}")), len(commits) - 1)
            at_good = narrowing.visit(position)
            if at_good.commit == good and at_good.status is Status.FAILS:
                return self._flakiness([good]) or Finding(Outcome.GOOD_FAILS, at_good)

        finding = self._search_line(commits, narrowing)
        if finding is None and at_tip.could_not_start:
            return Finding(Outcome.COMMAND_NOT_FOUND, at_tip)
        if finding is None:
            return self._flakiness([tip]) or Finding(Outcome.NEVER_PASSED, at_tip)
        finding = self._look_into_merge(finding)
        assert finding.last_good
        return self._flakiness([finding.run.commit, finding.last_good]) or finding

    def _search_line(self, commits: Sequence[str], narrowing: Narrowing) -> Finding | None:
        while True:
            bounds = narrowing.narrow()
            if bounds is None:
                return None
            good, bad = bounds
            batch_end = self._batch_end(commits, bad)
            # Checks ran only on the last commit of a batch, so an earlier one may have a fault that never reached the
            # target. A commit that was undone is not the cause either. In both cases a later commit passes.
            later = [commit for commit in (batch_end, self._revert_of(commits[bad])) if commit in commits[:bad]]
            runs = [narrowing.visit(commits.index(commit)) for commit in later]
            if all(run.status is not Status.PASSES for run in runs):
                break

        run = self._tester.test(commits[bad])
        if good - bad > 1:
            return Finding(Outcome.SEVERAL_SUSPECTS, run, commits[good], tuple(reversed(commits[bad:good])))
        return Finding(Outcome.FOUND, run, commits[good], batch_end=batch_end)

    def _batch_end(self, commits: Sequence[str], position: int) -> str | None:
        """Return the commit that the target moved to, if it never stood at this one."""
        if commits[position] in self._former_tips:
            return None
        for commit in reversed(commits[:position]):
            if commit in self._former_tips:
                return commit
        return None

    def _look_into_merge(self, finding: Finding) -> Finding:
        """Go on along a merged branch that fails by itself. If there is none, the merge is at fault."""
        if finding.outcome is not Outcome.FOUND:
            return finding
        merge = finding.run.commit
        mainline, *branches = self._repo.git("rev-parse", f"{merge}^@").split()
        for branch in branches:
            if self._tester.test(branch).status is not Status.FAILS:
                continue
            own = self._first_parents(f"{mainline}..{branch}")
            commits = self._first_parents(f"--max-count={len(own) + 1}", branch)
            inner = self._search_line(commits, Narrowing(commits, self._tester.test))
            if inner:
                return replace(self._look_into_merge(inner), merge=merge, batch_end=None)
        return finding

    def _flakiness(self, commits: Sequence[str]) -> Finding | None:
        """Run the command again on commits that were tested, and return a finding if a result changes."""
        for commit in commits:
            first = self._tester.test(commit)
            for _ in range(_REPEATS):
                again = self._tester.run(commit)
                if again.status is Status.PASSES and first.status is not Status.PASSES:
                    return Finding(Outcome.FLAKY, first)
                if again.status is not first.status:
                    return Finding(Outcome.FLAKY, again)
        return None

    def _first_parents(self, *revisions: str) -> list[str]:
        return self._repo.git("rev-list", "--first-parent", *revisions, "--").split()
