"""Operations on the supervisor: pause, resume and stop, and dismissing its notices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mdfleet.api.arguments import require_flag, require_text
from mdfleet.api.session import Session
from mdfleet.errors import MdfleetError
from mdfleet.store import control, notices, supervisor_status

if TYPE_CHECKING:
    from mdfleet.reports.need import Need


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


def dismiss(session: Session, task_id: str | None) -> list[Need]:
    from mdfleet.reports import notice_needs

    with session.changing("dismiss") as board:
        found = {notice: need for notice, need in notice_needs.collect(session.view()).items() if need.dismissible}
        if task_id is not None:
            if require_text("id", task_id) not in [need.task for need in found.values()]:
                task_id = session.find(task_id).id
            found = {notice: need for notice, need in found.items() if need.task == task_id}
            if not found:
                raise MdfleetError(f"{task_id} has nothing to dismiss", "`mdfleet status` says what it needs.")
        with board.locked():
            notices.dismiss(board.layout, found)
    return list(found.values())


def stop(session: Session, now: bool) -> StopRequest:
    require_flag("now", now)
    with session.changing("stop") as board:
        supervisor = supervisor_status.read(board.layout)
        if supervisor is None:
            from mdfleet.runs.orphans import end_orphans

            ended_runs = end_orphans(board.layout)
            supervisor_status.forget_dead(board.layout)
            return StopRequest(pid=None, started=None, ended_runs=ended_runs)
        control.stop(board, session.by, supervisor.started, now)
    return StopRequest(supervisor.pid, supervisor.started, ended_runs=0)
