"""The times at which the loop must wake up although no file has changed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from mdfleet.model.schedule import Wait
from mdfleet.store.board_snapshot import BoardSnapshot

_OTHER_QUEUE_POLL = 1.0  # another queue frees its paths without an event in this one


class Timer(NamedTuple):
    due: float
    worth_waiting_for: bool  # `run --until-idle` stays for it


def task_timers(snapshot: BoardSnapshot, holds: Iterable[Wait], horizon: float) -> list[Timer]:
    """A cooldown or a retry that ends before `horizon` is worth waiting for. A task's `not_before` never is."""
    timers = [Timer(hold.until, hold.until < horizon) for hold in holds if hold.until]
    for task_file in snapshot.order:
        wait = snapshot.waits.get(task_file.id)
        if wait and wait.until:
            is_retry = wait.until == task_file.record.attempts.retry_at
            timers.append(Timer(wait.until, is_retry and wait.until < horizon))
    if snapshot.waits_for_another_queue():
        timers.append(Timer(snapshot.now + _OTHER_QUEUE_POLL, worth_waiting_for=True))
    return timers
