"""What the evidence says of the checks that a commit has passed."""

from __future__ import annotations

from mdfleet.checks.checker import Checker
from mdfleet.landing import evidence
from mdfleet.landing.candidate import Candidate
from mdfleet.landing.gates.hooks import HookGate
from mdfleet.model import markdown
from mdfleet.model.lenient_keys import NOBODY


class Results:
    def __init__(self, checker: Checker, hooks: HookGate) -> None:
        self._checker = checker
        self._hooks = hooks

    def lines(self, candidate: Candidate, checked: str) -> list[str]:
        """Lines of evidence on how the candidate's checks went on the commit `checked`, which contains it."""
        lines = []
        for check in candidate.checks:
            seconds = self._checker.passed[checked, check].seconds
            lines.append(evidence.check_passed(check.command, seconds, flaky=self._checker.failed[checked, check] > 0))
        if candidate.paths and not lines:
            lines.append(evidence.NO_CHECK)
        lines += candidate.remarks
        lines += [f"- Warning: {warning}" for warning in self.warnings(candidate)]
        return lines

    def warnings(self, candidate: Candidate) -> list[str]:
        """The reasons why a landing may prove less than it seems to."""
        warnings = []
        if candidate.checks:
            for leak in self._checker.leaks:
                warnings.append(
                    f"the check may not have read the commit: {leak}. `mdfleet doctor` puts that to the test."
                )
        if candidate.paths and candidate.resolved.settings.hooks is None and self._hooks.warning:
            warnings.append(f"{self._hooks.warning}. Set `hooks` to true or false.")
        named = candidate.task_file.task.reviewer
        if candidate.paths and named and named.lower() != NOBODY and not candidate.resolved.reviewer:
            warnings.append(f"{markdown.inline(f'reviewer: {named}')} names no agent, so nobody reviewed the work.")
        return warnings
