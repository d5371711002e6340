"""What is written about finished work: the review, and `## Evidence`."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.config.settings import Settings
from mdfleet.git.repository import Repository
from mdfleet.model import globs, markdown
from mdfleet.model.record import Record
from mdfleet.model.usage import totals
from mdfleet.runs.denials import explain_denials
from mdfleet.store.reader import TaskFile

NO_CHECK = "- Check: none was set"
TOO_LATE = "- Note: this task was edited or sent a note while it was landing, too late for its agent to see"
_DIFF_LIMIT = 30_000


def result(command: str, seconds: float | None, flaky: bool) -> str:
    took = "" if seconds is None else f" in {words.duration(seconds)}"
    return f"- Check: {markdown.inline(command)} passed{took}" + (" (flaky: it failed once first)" if flaky else "")


def section(
    record: Record, commit: str | None, where: str, paths: Sequence[str], results: Sequence[str], notes: Sequence[str]
) -> str:
    facts = [f"- Commit: {commit} on {where}" if commit else "- Commit: none; no file was changed"]
    facts += [f"- Files: {words.listing(map(markdown.inline, paths), 50)}"] if paths else []
    facts += results or [NO_CHECK if commit else "- Check: none was run"]
    return markdown.section(
        "Evidence",
        markdown.quote(record.work.summary),
        "\n".join([*facts, *_effort(record), *notes]),
        explain_denials(record),
    )


def reminders(record: Record, settings: Settings, paths: Sequence[str]) -> list[str]:
    """What a person may have to see to, once the work has landed."""
    lines = []
    if record.work.ignored:
        lines.append(
            f"- Left out, since git ignores them: {words.listing(map(markdown.inline, record.work.ignored), 20)}"
        )
    inputs = [path for path in paths if globs.matches(settings.setup_inputs, path)]
    if inputs and settings.setup:
        changed = words.listing(map(markdown.inline, inputs))
        lines.append(f"- Install: {changed} changed, so install the project's dependencies again in your checkout")
    return lines


def review(repo: Repository, task_file: TaskFile, parent: str, commit: str, results: Sequence[str]) -> tuple[str, ...]:
    diff = repo.diff(parent, commit)
    cut = (
        f"The diff is cut short. See all of it with `mdfleet task {task_file.id} diff`."
        if len(diff) > _DIFF_LIMIT
        else ""
    )
    return (
        markdown.quote(task_file.record.work.summary),
        "\n".join([*(results or [NO_CHECK]), *_effort(task_file.record)]),
        markdown.code(repo.diff(parent, commit, "--stat")[-4000:]),
        markdown.code(diff[:_DIFF_LIMIT], "diff"),
        cut,
    )


def worker(record: Record) -> tuple[str, str | None]:
    if record.claim.person:
        return f"{record.claim.person} (by hand)", None
    return (record.runs[-1].agent, record.runs[-1].model) if record.runs else ("mdfleet", None)


def _effort(record: Record) -> list[str]:
    agent, model = worker(record)
    usage = totals(record.runs)
    seconds = (
        record.work.handed_in - record.claim.time if record.claim.person else sum(run.seconds for run in record.runs)
    )
    cost = (
        "unknown" if usage.cost_usd is None else ("about " if usage.estimated else "") + words.dollars(usage.cost_usd)
    )
    picked = f"- Picked: {words.one_line(record.workflow.picked or '')}; the time and cost are those of all entries"
    return [
        f"- Agent: {words.one_line(agent)}" + (f" ({words.one_line(model)})" if model else ""),
        *([picked] if record.workflow.picked else []),
        f"- Time: {words.duration(seconds)}" + (f" in {words.plural(len(record.runs), 'run')}" if record.runs else ""),
        f"- Cost: {cost}" + ("" if usage.tokens is None else f", {usage.tokens:,} tokens"),
    ]
