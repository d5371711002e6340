"""Why a run ended, from how its process did and what its events said."""

from __future__ import annotations

from dataclasses import replace

from mdfleet import words
from mdfleet.agents.protocol import Fault, Launch
from mdfleet.errors import MdfleetError
from mdfleet.runs.limits import StopReason
from mdfleet.runs.monitor import Monitor
from mdfleet.runs.result import RunResult
from mdfleet.system.process import Ended


def classify_exit(ended: Ended, monitor: Monitor, cut: StopReason | None, launch: Launch, converses: bool) -> RunResult:
    finished = monitor.finished
    report = RunResult(
        output="" if converses else words.tail(ended.tail),
        converses=converses,
        last_words=monitor.last_words,
        run=monitor.run,
        denied=tuple(monitor.denied),
        progressed=monitor.steps > 0,
        resumed=bool(launch.conversation),
    )
    if not ended.started:
        fix = "A program in the repository must be committed, or listed in `copy`, and executable."
        return replace(report, failure=f"It could not be run: {ended.tail}. {fix}", output="", permanent=True)
    if finished and not finished.fault:
        return report
    if ended.stopped and cut in (None, StopReason.RESERVE):
        return replace(report, interrupted=True)
    if cut is StopReason.BUDGET:
        return replace(report, fault=Fault.OVER_BUDGET)
    if cut is StopReason.HANDOVER:
        return replace(report, nearly_full=True)
    # A cap that we did not set, as in `args`, would stop every further run too, so it counts as a failure.
    our_cap = launch.dollars is not None and (monitor.run.usage.cost_usd or 0) >= 0.9 * launch.dollars
    if finished and finished.fault is not Fault.FAILED and (finished.fault is not Fault.OVER_BUDGET or our_cap):
        return replace(report, fault=finished.fault, output=finished.text, resets_at=finished.resets_at)
    if (retry := monitor.retrying) and not ended.ok and (not finished or ended.stopped or ended.timed_out):
        return replace(report, fault=retry.fault, output=retry.text, resets_at=retry.resets_at)
    if ended.ok and not finished:
        return report
    what = "failed" if finished and not ended.timed_out else str(ended)
    if cut is StopReason.STALLED:
        what = "stalled: it showed no progress for as long as `stall` allows"
    output = (finished and finished.text) or report.output or monitor.printed or words.tail(ended.tail, 2000)
    return replace(report, failure=f"The agent {what}.", fault=Fault.FAILED, output=output)


def cannot_run(error: Exception) -> RunResult:
    first, _, rest = (str(error) if isinstance(error, MdfleetError | OSError) else repr(error)).partition("\n")
    return RunResult(failure=f"It could not be run: {first}", output=rest, permanent=True)
