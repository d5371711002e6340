"""What failed on a commit on GitHub. CI reports there in two ways: commit statuses, and check runs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable

from msgspec import Struct

from mdfleet import words
from mdfleet.forges.client import Client, Refused
from mdfleet.forges.protocol import FailedStatus, ForgeUnavailable

# A job that was cancelled or waits for a person has found nothing wrong with the code.
_FAILED = ("failure", "timed_out")
_MAX_DETAILED = 10  # Details take two requests for each job, and the jobs of a large matrix mostly fail alike.
_MAX_ANNOTATIONS = 20
# The agent is told 4,000 characters of each job. Its output gets what the annotations and the log leave.
_REPORT_LENGTH = 3950
_ANNOTATIONS_LENGTH = 1200
_LOG_LENGTH = 2000
_LOG_TIMESTAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")


class _Status(Struct):
    id: int
    context: str
    state: str
    target_url: str | None = None
    description: str | None = None


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    annotations_count: int = 0


class _App(Struct, frozen=True):
    slug: str = ""


class _Suite(Struct, frozen=True):
    id: int


class _CheckRun(Struct):
    id: int
    name: str
    output: _Output
    conclusion: str | None = None
    html_url: str | None = None
    app: _App | None = None
    check_suite: _Suite | None = None

    @property
    def is_actions_job(self) -> bool:
        return self.app == _App("github-actions")

    @property
    def summary(self) -> str:
        parts = [self.output.title, self.output.summary, self.output.text]
        if self.conclusion == "timed_out":
            parts.insert(0, "The job timed out.")
        return words.printable("\n\n".join(filter(None, parts)))


class _Annotation(Struct):
    path: str
    start_line: int
    annotation_level: str | None = None
    message: str | None = None


class _WorkflowRun(Struct):
    workflow_id: int
    event: str
    check_suite_id: int = 0


class Checks:
    def __init__(self, client: Client, repo: str) -> None:
        self._client = client
        self._repo = repo
        self._details: dict[int, str] = {}  # by the id of a check run that has ended

    def failed(self, commit: str) -> list[FailedStatus]:
        failures = []
        # This list has only the latest status of each context.
        for status in self._client.list(f"{self._repo}/commits/{commit}/status", _Status, inside="statuses"):
            if status.state in ("failure", "error"):
                url = status.target_url or ""
                failures.append(FailedStatus(f"status-{status.id}", status.context, url, status.description or ""))

        for index, run in enumerate(self._failed_runs(commit)):
            details = ""
            if index < _MAX_DETAILED:
                details = self._details_of(run)
            output = words.shorten(run.summary, _REPORT_LENGTH - len(details))
            text = f"{output}\n\n{details}".strip()
            failures.append(FailedStatus(f"check-{run.id}", run.name, run.html_url or "", text))
        return failures

    def _failed_runs(self, commit: str) -> list[_CheckRun]:
        path = f"{self._repo}/commits/{commit}/check-runs"
        runs = sorted(self._client.list(path, _CheckRun, inside="check_runs", filter="all"), key=lambda run: run.id)
        # Two workflows may each have a job named `test`, and one workflow may have run twice.
        workflows: dict[_Suite | None, tuple[int, str]] = {}
        if any(run.is_actions_job and run.conclusion in _FAILED for run in runs):
            path = f"{self._repo}/actions/runs"
            for each in self._client.list(path, _WorkflowRun, inside="workflow_runs", head_sha=commit):
                workflows[_Suite(each.check_suite_id)] = (each.workflow_id, each.event)
        latest = {(run.app, workflows.get(run.check_suite), run.name): run for run in runs}
        return [run for run in latest.values() if run.conclusion in _FAILED]

    def _details_of(self, run: _CheckRun) -> str:
        if run.id not in self._details:
            parts = []
            if run.output.annotations_count:
                parts.append(_if_available(self._annotations, run))
            if run.is_actions_job:
                parts.append(_if_available(self._log_tail, run))
            self._details[run.id] = "\n\n".join(filter(None, parts))
        return self._details[run.id]

    def _annotations(self, run: _CheckRun) -> str:
        annotations = self._client.list(f"{self._repo}/check-runs/{run.id}/annotations", _Annotation)
        failures = (each for each in annotations if each.annotation_level == "failure")
        lines = []
        for each in itertools.islice(failures, _MAX_ANNOTATIONS):
            lines.append(words.one_line(f"{each.path}:{each.start_line}: {each.message or ''}", 400))
        return words.shorten("\n".join(lines), _ANNOTATIONS_LENGTH)

    def _log_tail(self, run: _CheckRun) -> str:
        """A job of GitHub Actions has the id of its check run. What follows the log's last error is only clean-up."""
        log = self._client.get_text(f"{self._repo}/actions/jobs/{run.id}/logs")
        before, marker, after = log.rpartition("##[error]")
        if marker:
            log = before + marker + after.partition("\n")[0]
        return words.tail(_LOG_TIMESTAMP.sub("", log[-10 * _LOG_LENGTH :]), _LOG_LENGTH)


def _if_available(read: Callable[[_CheckRun], str], run: _CheckRun) -> str:
    """A log expires, and comes from another server, which a firewall may block. The failure is told without it."""
    try:
        return read(run)
    except Refused:
        return ""
    except ForgeUnavailable as error:
        if error.retry_at:
            raise
        return ""
