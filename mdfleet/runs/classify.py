"""Why a run ended, judged from its exit code and from the events in its output."""

from __future__ import annotations

from dataclasses import replace

from mdfleet import words
from mdfleet.agents.protocol import Fault, Launch
from mdfleet.errors import MdfleetError
from mdfleet.runs.limits import StopReason
from mdfleet.runs.monitor import Monitor
from mdfleet.runs.result import RunResult
from mdfleet.system.process import ProcessResult


def classify_exit(
    ended: ProcessResult, monitor: Monitor, stop_reason: StopReason | None, launch: Launch, converses: bool
) -> RunResult:
    result = RunResult(
        run=monitor.run,
        last_words=monitor.last_words,
        denied=tuple(monitor.denied),
        output="" if converses else words.tail(ended.tail),
        converses=converses,
        resumed=bool(launch.conversation),
        progressed=monitor.progress > 0,
    )
    finished = monitor.finished
    if not ended.started:
        fix = "A program in the repository must be committed, or listed in `copy`, and executable."
        return replace(result, failure=f"It could not be run: {ended.tail}. {fix}", output="", permanent=True)
    for event in (finished, monitor.retrying):
        if event and event.fault is Fault.NO_SANDBOX:
            return replace(result, failure="The agent's own sandbox did not start.", output=event.text, permanent=True)
    if finished and not finished.fault:
        return result

    # mdfleet stopped it.
    if ended.stopped and stop_reason in (None, StopReason.RESERVE):
        return replace(result, interrupted=True)
    if stop_reason is StopReason.BUDGET:
        return replace(result, fault=Fault.OVER_BUDGET)
    if stop_reason is StopReason.HANDOVER:
        return replace(result, nearly_full=True)

    # The program named a cause.
    if finished and _is_known_cause(finished.fault, monitor, launch):
        return replace(result, fault=finished.fault, output=finished.text, resets_at=finished.resets_at)
    retrying = monitor.retrying
    gave_up_by_itself = finished and not ended.stopped and not ended.timed_out
    if retrying and not ended.ok and not gave_up_by_itself:
        return replace(result, fault=retrying.fault, output=retrying.text, resets_at=retrying.resets_at)

    if ended.ok and not finished:
        return result
    output = result.output or monitor.printed or words.tail(ended.tail, 2000)
    if finished and finished.text:
        output = finished.text
    failure = f"The agent {_how_it_failed(ended, monitor, stop_reason)}."
    return replace(result, failure=failure, fault=Fault.FAILED, output=output)


def cannot_run(error: Exception) -> RunResult:
    """The result of a run that mdfleet could not prepare or start."""
    first_line, _, rest = describe_error(error).partition("\n")
    return RunResult(failure=f"It could not be run: {first_line}", output=rest, permanent=True)


def describe_error(error: Exception) -> str:
    """An error that mdfleet does not expect is a bug, and its text alone may say little."""
    if isinstance(error, MdfleetError | OSError):
        return str(error)
    return repr(error)


def _is_known_cause(fault: Fault | None, monitor: Monitor, launch: Launch) -> bool:
    if fault is Fault.OVER_BUDGET:
        # A cap that mdfleet did not set, as in `args`, would stop every further run too. That is a plain failure.
        spent = monitor.run.usage.cost_usd or 0
        return launch.dollars is not None and spent >= 0.9 * launch.dollars
    return fault is not Fault.FAILED


def _how_it_failed(ended: ProcessResult, monitor: Monitor, stop_reason: StopReason | None) -> str:
    if stop_reason is StopReason.STALLED:
        return "stalled: it showed no progress for as long as `stall` allows"
    if monitor.finished and not ended.timed_out:
        return "failed"
    return str(ended)
