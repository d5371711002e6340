"""The report's "Time lost to limits": how long tasks waited for their providers' accounts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from mdfleet.budgets.accounts import FIRST_COOLDOWN
from mdfleet.model.states import Phase, State
from mdfleet.model.usage import RunRecord
from mdfleet.model.verbs import Verb
from mdfleet.reports.usage import account_name
from mdfleet.store import limit_log, spend
from mdfleet.store.audit.reader import AuditEntry
from mdfleet.store.limit_log import LimitWait
from mdfleet.store.view import Json, View

_METHOD = (
    "Each wait runs from the end of a run that a limit cut short until that task's next run, or until now. "
    "It includes any time in which no slot was free or no supervisor ran. "
    "Tasks that wait for a resting account without such a run count as one wait."
)
# After one of these events, a task no longer waits for its account.
_ENDS_A_WAIT = (Verb.BLOCKED, Verb.PAUSED, Verb.CLAIMED, Verb.CANCELLED, Verb.DISMISSED, Verb.FINISHED)


def time_lost(view: View, trail: Sequence[AuditEntry], since: float) -> Json:
    """The waits from `since` on, in total and by account and cause."""
    waits = find_waits(view, trail, since)
    groups = defaultdict(list)
    for wait in waits:
        groups[wait.account, wait.cause].append(wait)
    rows = [{"account": account, "cause": cause, **_totals(group)} for (account, cause), group in groups.items()]
    rows.sort(key=lambda row: -row["seconds"])
    return {**_totals(waits), "by": rows, "method": _METHOD}


def find_waits(view: View, trail: Sequence[AuditEntry], since: float) -> list[LimitWait]:
    """The parts of all waits that lie between `since` and now."""
    waits = [*_waits_after_runs(view, trail), *limit_log.read(view.board.layout)]
    return within(waits, since, view.snapshot.now)


def within(waits: Iterable[LimitWait], start: float, end: float) -> list[LimitWait]:
    """The parts of these waits that lie in a period."""
    overlapping = [wait for wait in waits if wait.end >= start and wait.start <= end]
    return [replace(wait, start=max(wait.start, start), end=min(wait.end, end)) for wait in overlapping]


def _waits_after_runs(view: View, trail: Sequence[AuditEntry]) -> Iterator[LimitWait]:
    stop_times = _stop_times(view, trail)
    # A workflow's record repeats the runs of its steps. The steps come first here, and each run is counted once.
    task_ids = sorted(stop_times, key=lambda task_id: view.board.record(task_id).step is None)
    counted = set()
    for task_id in task_ids:
        runs = spend.own_runs(view.board, task_id)
        for run in runs:
            if run.fault not in FIRST_COOLDOWN or run.started in counted:
                continue
            counted.add(run.started)
            end = _end_of_wait(run, runs, stop_times[task_id])
            yield LimitWait(account_name(run), str(run.fault), run.ended, end)


def _stop_times(view: View, trail: Sequence[AuditEntry]) -> dict[str, list[float]]:
    """For each task that may have waited in the period, the times at which a wait would have ended without a run."""
    stop_times = {}
    for task_file in view.unfinished():
        if task_file.state is State.TODO or task_file.record.phase is Phase.QUEUED:
            stop_times[task_file.id] = [view.snapshot.now]
    for entry in trail:
        if entry.event.task:
            times = stop_times.setdefault(entry.event.task, [])
            if entry.event.verb in _ENDS_A_WAIT:
                times.append(entry.time)
    return stop_times


def _end_of_wait(run: RunRecord, runs: Iterable[RunRecord], stop_times: Iterable[float]) -> float:
    ends = [other.started for other in runs if other.started >= run.ended and other is not run]
    ends += [time for time in stop_times if time >= int(run.ended)]  # The audit trail has only whole seconds.
    return max(min(ends, default=run.ended), run.ended)


def _totals(waits: Sequence[LimitWait]) -> Json:
    return {
        "waits": len(waits),
        "seconds": round(clock_time(waits), 1),
        "task_seconds": round(sum(wait.end - wait.start for wait in waits), 1),
    }


def clock_time(waits: Iterable[LimitWait]) -> float:
    """The seconds in which at least one task waited."""
    total = 0.0
    counted_until = 0.0
    for wait in sorted(waits, key=lambda wait: wait.start):
        if wait.end > counted_until:
            total += wait.end - max(wait.start, counted_until)
            counted_until = wait.end
    return total
