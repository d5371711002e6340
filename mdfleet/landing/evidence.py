"""The `## Evidence` section of a finished task's file: what landed, and how it was checked."""

from __future__ import annotations

from collections.abc import Sequence

from mdfleet import words
from mdfleet.config.settings import Settings
from mdfleet.model import globs, markdown
from mdfleet.model.record import Record
from mdfleet.model.usage import totals
from mdfleet.runs.denials import count_denials, explain_denials

NO_CHECK = "- Check: none was set"
TOO_LATE = "- Note: this task was edited or sent a note while it was landing, too late for its agent to see"
_VERDICT_WORDS = {"approve": "approved", "reject": "rejected", "ask": "asked", "none": "gave no verdict"}


def section(
    record: Record, commit: str | None, where: str, paths: Sequence[str], results: Sequence[str], notes: Sequence[str]
) -> str:
    lines = [f"- Commit: {commit} on {where}" if commit else "- Commit: none; no file was changed"]
    if record.follow_up:
        lines.append(f"- Follow-up: {record.follow_up.title}")
    if paths:
        lines.append(f"- Files: {words.listing(map(markdown.inline, paths), 50)}")
    if commit and record.landing.checked:
        lines.append(
            f"- Recheck: the checks passed on {record.landing.checked[:10]}, not on this commit. "
            "The work then landed over commits that touch none of its files"
        )
    if results:
        lines += results
    else:
        lines.append(NO_CHECK if commit else "- Check: none was run")
    lines += tests_and_reviews(record)
    if record.attempts.denied:
        lines.append(f"- Denied: {words.plural(count_denials(record), 'tool call')}")
    lines += effort(record)
    lines += notes
    summary = markdown.quote(record.work.summary)
    return markdown.section("Evidence", summary, "\n".join(lines), old_tests_output(record), explain_denials(record))


def tests_and_reviews(record: Record) -> list[str]:
    lines = list(record.tests.evidence)
    for verdict in record.review.verdicts:
        reviewer = words.one_line(verdict.reviewer)
        said = _VERDICT_WORDS[verdict.kind]
        if verdict.kind == "approve" and verdict.work != record.work.commit:
            said += " an earlier version"
        lines.append(f"- Review: {reviewer} {said}: {words.one_line(verdict.text, 1000)}")
        if verdict.doubt:
            lines.append(f"- Review: {reviewer} still doubts: {verdict.doubt}")
    if record.approvals.review:
        lines.append("- Review: a person approved")
    return lines


def old_tests_output(record: Record) -> str:
    if not record.tests.output.strip():
        return ""
    return f"The old tests on the new code printed:\n\n{markdown.code(record.tests.output)}"


def check_passed(command: str, seconds: float | None = None, flaky: bool = False) -> str:
    line = f"- Check: {markdown.inline(command)} passed"
    if seconds is not None:
        line += f" in {words.duration(seconds)}"
    if flaky:
        line += " (flaky: it failed once first)"
    return line


def reminders(record: Record, settings: Settings, paths: Sequence[str]) -> list[str]:
    """What the user may have to do now that the work has landed."""
    lines = []
    if record.work.ignored:
        ignored = words.listing(map(markdown.inline, record.work.ignored), 20)
        lines.append(f"- Left out, since git ignores them: {ignored}")
    if record.work.set_aside:
        refs = words.listing(map(markdown.inline, record.work.set_aside), 20)
        lines.append(f"- Left out, since the agent left them in its stash or on another branch: {refs}")
    inputs = [path for path in paths if globs.matches(settings.setup_inputs, path)]
    if inputs and settings.setup:
        changed = words.listing(map(markdown.inline, inputs))
        lines.append(f"- Install: {changed} changed, so install the project's dependencies again in your checkout")
    return lines


def author(record: Record) -> tuple[str, str | None]:
    """Who did the work, and with which model."""
    if record.claim.person:
        return f"{record.claim.person} (by hand)", None
    if record.author_runs:
        last = record.author_runs[-1]
        return last.agent, last.model
    return "mdfleet", None


def effort(record: Record) -> list[str]:
    """Who did the work, how long it took and what it cost."""
    agent, model = author(record)
    lines = [f"- Agent: {words.one_line(agent)}"]
    if model:
        lines[0] += f" ({words.one_line(model)})"
    if record.escalation.chain:
        chain = " to ".join(map(words.one_line, record.escalation.chain))
        lines.append(f"- Escalated: from {chain}; the time and cost are those of all of them")
    if record.workflow.picked and not record.follow_up:
        lines.append(f"- Picked: {words.one_line(record.workflow.picked)}; the time and cost are those of all entries")
    return [*lines, _time(record), _cost(record)]


def _time(record: Record) -> str:
    if record.claim.person:
        seconds = record.work.handed_in - record.claim.time
    else:
        seconds = sum(run.seconds for run in record.latest_runs)
    line = f"- Time: {words.duration(seconds)}"
    if record.latest_runs:
        line += f" in {words.plural(len(record.latest_runs), 'run')}"
    return line


def _cost(record: Record) -> str:
    usage = totals(record.latest_runs)
    if usage.cost_usd is None:
        line = "- Cost: unknown"
    else:
        line = f"- Cost: {words.money(usage.cost_usd, usage.estimated)}"
    if usage.tokens is not None:
        line += f", {usage.tokens:,} tokens"
    return line
