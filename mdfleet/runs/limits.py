"""When a run must be stopped although its program would go on. Times are seconds for which the machine was awake."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto

from mdfleet.agents.protocol import Fault
from mdfleet.budgets.accounts import OVERAGE, RESERVE
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model.record import Record
from mdfleet.runs.monitor import Monitor

LINGER = 5.0  # for the program to exit after its final event
TOOL_GRACE = 5.0  # for a tool call to end before a handover
RESERVE_GRACE = 30.0  # for a run to finish once its account's reserve is reached
_BUSY = 0.05  # the share of one core above which processes count as working
_LASTING_FAULTS = (Fault.BAD_LOGIN, Fault.NO_CREDIT, Fault.USAGE_LIMIT, Fault.NO_SANDBOX)


class StopReason(Enum):
    LINGERED = auto()  # the program said that it had finished, and did not exit
    USELESS_RETRY = auto()  # it is retrying an error that retrying cannot fix
    BUDGET = auto()
    RESERVE = auto()  # its account must rest: only the reserve is left, or the rest would be paid overage
    HANDOVER = auto()  # its context is nearly full
    STALLED = auto()


class Limits:
    def __init__(
        self,
        monitor: Monitor,
        record: Record,
        resolved: ResolvedSettings,
        reserve: float,
        fresh: bool,
        overage: bool = False,
    ) -> None:
        """`fresh` is whether the run began a new conversation, and `overage` whether it may pay for extra usage."""
        self._monitor = monitor
        self._conversation = record.conversation
        self._settings = resolved.settings
        self._reserve = reserve
        self._allows_overage = overage
        self._fresh = fresh
        self._since: dict[StopReason, float] = {}
        self._progress_seen = 0
        self._last_active = 0.0
        self._cpu_sampled_at = 0.0
        self._cpu_used = 0.0

    @property
    def reason_to_rest(self) -> str | None:
        """Why the account must rest although its provider would go on serving it."""
        allowance = self._monitor.allowance
        if allowance is None:
            return None
        if allowance.overage and not self._allows_overage:
            return OVERAGE
        if self._reserve and allowance.used >= 1 - self._reserve:
            return RESERVE
        return None

    def reason_to_stop(
        self, now: float, cpu_seconds: Callable[[], float], over_budget: bool, has_ended: Callable[[], bool]
    ) -> StopReason | None:
        """`has_ended` tells whether the agent has said `done` or `ask`, after which it needs no handover."""
        monitor = self._monitor
        lingered = self._duration(StopReason.LINGERED, monitor.finished is not None, now)
        if monitor.finished:
            return StopReason.LINGERED if lingered > LINGER else None
        if monitor.retrying and monitor.retrying.fault in _LASTING_FAULTS:
            return StopReason.USELESS_RETRY
        if over_budget:
            return StopReason.BUDGET
        if self.reason_to_rest == OVERAGE and not has_ended():  # each further request costs money, so it has no grace
            return StopReason.RESERVE
        if self._duration(StopReason.RESERVE, self.reason_to_rest is not None, now) > RESERVE_GRACE:
            return StopReason.RESERVE
        grace = TOOL_GRACE if monitor.in_tool else 0
        if self._duration(StopReason.HANDOVER, self._context_is_full(), now) >= grace and not has_ended():
            return StopReason.HANDOVER
        if self._is_stalled(now, cpu_seconds):
            return StopReason.STALLED
        return None

    def count_as_active(self, now: float) -> None:
        self._last_active = now

    def _duration(self, reason: StopReason, holds: bool, now: float) -> float:
        """For how long a condition has held without a break, or -1 if it does not hold."""
        if not holds:
            self._since.pop(reason, None)
            return -1.0
        return now - self._since.setdefault(reason, now)

    def _context_is_full(self) -> bool:
        monitor = self._monitor
        limit = self._settings.handover
        usage = monitor.run.usage
        if self._conversation.handing_over or not monitor.conversation:
            return False
        # A run that took over, and was over the limit from its first word, would gain nothing by handing over again.
        took_over = self._fresh and self._conversation.handovers > 0
        if took_over and limit.reached(monitor.first_context or 0, usage.window):
            return False
        return limit.reached(usage.context or 0, usage.window)

    def _is_stalled(self, now: float, cpu_seconds: Callable[[], float]) -> bool:
        """Stalled means no progress events and no CPU use. Retrying a request counts as neither."""
        stall = self._settings.stall
        if self._monitor.progress != self._progress_seen:
            self._progress_seen = self._monitor.progress
            self._last_active = now

        # Measuring the CPU is costly, so it is done only once the run has been quiet for a while.
        quiet_for = now - max(self._cpu_sampled_at, self._last_active)
        if quiet_for >= min(stall / 4, 30):
            used = cpu_seconds()
            was_busy = abs(used - self._cpu_used) > _BUSY * (now - self._cpu_sampled_at)
            self._cpu_sampled_at = now
            self._cpu_used = used
            if was_busy and not self._monitor.retrying:
                self._last_active = now
        return now - self._last_active > stall
