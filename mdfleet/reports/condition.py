"""Whether the fleet starts runs now and, if it does not, why and until when."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mdfleet.budgets.accounts import Cooldown
from mdfleet.model.states import Phase
from mdfleet.reports.need import Kind, Need
from mdfleet.store import control, notices, spend
from mdfleet.store.view import View


@dataclass(frozen=True)
class Condition:
    """`state` is for programs, and `label` says it to people. `until` is set if it will end by itself."""

    state: str
    label: str
    until: float | None = None


def describe(view: View, needs: Sequence[Need], cooldowns: Mapping[str, Cooldown]) -> Condition:
    """The first of the conditions that holds. `cooldowns` has those that have not ended, by account."""
    asked = control.read(view.board.layout)
    kinds = {need.kind for need in needs if not need.task}
    if not view.supervisor and asked.paused_by:
        return Condition("stopped", "Stopped, and paused")
    if not view.supervisor:
        return Condition("stopped", "Stopped")
    if Kind.SUPERVISOR in kinds:
        return Condition("stuck", "Stuck")
    if asked.stop == view.supervisor.started:
        return Condition("stopping", "Stopping")
    if asked.paused_by:
        return Condition("paused", "Paused")

    groups = {notice.group for notice in notices.read(view.board.layout)}
    if "daily budget" in groups or Kind.BUDGET in kinds:
        _, midnight = spend.day_bounds(view.snapshot.now)
        return Condition("budget", "Out of budget", midnight)
    if Kind.PAUSE in kinds and "breaker" in groups:
        return Condition("breaker", "Paused: runs keep failing")
    if Kind.PAUSE in kinds:
        return Condition("trouble", "Paused itself")
    return _standstill(view, kinds, cooldowns) or Condition("running", "Running")


def _standstill(view: View, kinds: set[Kind], cooldowns: Mapping[str, Cooldown]) -> Condition | None:
    """The trouble of one account or agent is that of the fleet only while no other run is under way."""
    assert view.supervisor
    if any(task_file.record.phase is Phase.RUNNING for task_file in view.unfinished()):
        return None
    holds = set(view.supervisor.holds.values())
    awaited = []
    for account, cooldown in cooldowns.items():
        # The whole sentence cannot be compared, because the supervisor may have written it in another time zone.
        if any(why.startswith(f"{account} ") and f"({cooldown.cause})" in why for why in holds):
            awaited.append(cooldown)
    if awaited:
        ends = [cooldown.until for cooldown in awaited if not cooldown.needs_a_person]
        return Condition("accounts", "Waiting for accounts", min(ends, default=None))
    has_no_slot = Kind.SETTINGS in kinds and not view.snapshot.config.settings.max_concurrent
    if has_no_slot or (holds and kinds & {Kind.ACCOUNT, Kind.SETTINGS}):
        return Condition("trouble", "Held up")
    return None
