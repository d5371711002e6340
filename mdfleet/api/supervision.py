"""Operations on the supervisor: pause, resume and stop."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.api.arguments import require_flag
from mdfleet.api.session import Session
from mdfleet.store import control, supervisor_status


@dataclass(frozen=True)
class StopRequest:
    """The supervisor that was told to stop. `pid` and `started` are None if none was running.

    `ended_runs` counts the runs that a dead supervisor had left behind, which were ended instead.
    """

    pid: int | None
    started: float | None
    ended_runs: int


def pause(session: Session) -> None:
    with session.changing("pause") as board:
        control.pause(board, session.by)


def resume(session: Session) -> None:
    with session.changing("resume") as board:
        control.resume(board, session.by)


def stop(session: Session, now: bool) -> StopRequest:
    require_flag("now", now)
    with session.changing("stop") as board:
        supervisor = supervisor_status.read(board.layout)
        if supervisor is None:
            from mdfleet.runs.orphans import end_orphans

            return StopRequest(pid=None, started=None, ended_runs=end_orphans(board.layout))
        control.stop(board, session.by, supervisor.started, now)
    return StopRequest(supervisor.pid, supervisor.started, ended_runs=0)
