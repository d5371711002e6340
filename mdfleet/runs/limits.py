"""When a run must be ended although its program would go on."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto

from mdfleet.agents.protocol import Fault
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.model.record import Record
from mdfleet.runs.monitor import Monitor

# All in seconds for which the machine was awake.
LINGER = 5.0  # after the program's final event
TOOL_GRACE = 5.0  # for a tool call to end before a handover
RESERVE_GRACE = 30.0  # for a run to finish once the reserve is reached
_BUSY = 0.05  # of one core


class StopReason(Enum):
    LINGERED = auto()
    HOPELESS_RETRY = auto()
    BUDGET = auto()
    RESERVE = auto()
    HANDOVER = auto()
    STALLED = auto()


class Limits:
    def __init__(
        self, monitor: Monitor, record: Record, resolved: ResolvedSettings, reserve: float, fresh: bool
    ) -> None:
        self._monitor, self._record, self._resolved, self._reserve, self._fresh = (
            monitor,
            record,
            resolved,
            reserve,
            fresh,
        )
        self._since: dict[StopReason, float] = {}
        self._steps = 0
        self._moved = 0.0  # when it last showed life
        self._sampled = 0.0, 0.0  # when, and the processor time until then

    @property
    def in_reserve(self) -> bool:
        allowance = self._monitor.allowance
        return bool(self._reserve and allowance and allowance.used >= 1 - self._reserve)

    def cut(
        self, now: float, cpu: Callable[[], float], spent: bool, has_ended: Callable[[], bool]
    ) -> StopReason | None:
        """`has_ended` tells whether the agent has said `done` or `ask`, after which it needs no successor."""
        monitor = self._monitor
        if self._lasted(StopReason.LINGERED, monitor.finished is not None, now) >= 0:
            return StopReason.LINGERED if now - self._since[StopReason.LINGERED] > LINGER else None
        if monitor.retrying and monitor.retrying.fault in (Fault.BAD_LOGIN, Fault.NO_CREDIT, Fault.USAGE_LIMIT):
            return StopReason.HOPELESS_RETRY
        if spent:
            return StopReason.BUDGET
        if self._lasted(StopReason.RESERVE, self.in_reserve, now) > RESERVE_GRACE:
            return StopReason.RESERVE
        full = self._lasted(StopReason.HANDOVER, self._context_is_full(), now)
        if full >= (TOOL_GRACE if monitor.in_tool else 0) and not has_ended():
            return StopReason.HANDOVER
        return StopReason.STALLED if self._stalled(now, cpu) else None

    def excuse(self, now: float) -> None:
        """It is waiting for mdfleet, which is no stall."""
        self._moved = now

    def _lasted(self, cut: StopReason, holds: bool, now: float) -> float:
        """For how long a condition has held; negative if it does not."""
        if not holds:
            self._since.pop(cut, None)
            return -1.0
        return now - self._since.setdefault(cut, now)

    def _context_is_full(self) -> bool:
        monitor, limit, usage = self._monitor, self._resolved.settings.handover, self._monitor.run.usage
        if (
            self._record.conversation.handing_over
            or not monitor.conversation
            or not limit.reached(usage.context or 0, usage.window)
        ):
            return False
        # A successor that is over the limit from its first word would gain nothing by handing over again.
        return not (
            self._record.conversation.handovers
            and self._fresh
            and limit.reached(monitor.first_context or 0, usage.window)
        )

    def _stalled(self, now: float, cpu: Callable[[], float]) -> bool:
        """Life is an event of progress, or its processes being busy. Retrying is neither."""
        monitor, stall = self._monitor, self._resolved.settings.stall
        if monitor.steps != self._steps:
            self._steps, self._moved = monitor.steps, now
        when, used = self._sampled
        if now - max(when, self._moved) >= min(stall / 4, 30):
            self._sampled = now, cpu()
            if not monitor.retrying and abs(self._sampled[1] - used) > _BUSY * (now - when):
                self._moved = now
        return now - self._moved > stall
