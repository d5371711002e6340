"""`run`, `start`, `stop`, `pause` and `resume`."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.cli.common import NOTHING_TO_DO, acting, only_people, open_board, person, queue_option, remind_to_run, say
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.model import values
from mdfleet.store import control, supervisor_status
from mdfleet.system import files

if TYPE_CHECKING:
    from mdfleet.supervisor.loop import Supervisor

_MAX_LOG = 8 * 1024 * 1024
_UNTIL = click.option("--until", metavar="WHEN", help="Stop then, keeping the work: 07:00, a date and time, or 8h.")


@click.command()
@queue_option
@click.option("--until-idle", is_flag=True, help="Exit when nothing more can be done: 0 if all is finished, else 3.")
@_UNTIL
@click.option("--log", type=click.Path(path_type=Path), hidden=True, help="The file that standard output goes to.")
def run(until_idle: bool, until: str | None, log: Path | None) -> None:
    """Supervise the queue: start agents, check their work, land it.

    On a terminal it shows the board of `watch`. Ctrl-C stops the agents and keeps their work; the next run goes on
    from there.

    \b
      mdfleet run
      mdfleet run --until-idle
      mdfleet run --until 07:00
    """
    from mdfleet.cli import live
    from mdfleet.notify.notifier import notifying
    from mdfleet.supervisor.loop import Supervisor

    only_people()
    board, deadline = open_board(), _deadline(until)
    with live.showing(board) as show:
        tell = partial(_tell, show, log)
        board.listeners.append(lambda event: tell(str(event)))
        supervisor = Supervisor(board, tell, deadline)
        stop_on_signals(supervisor)
        with notifying(board, tell, until_idle):
            unfinished = supervisor.run(until_idle)
    if until_idle and unfinished:
        for task_id, why in unfinished.items():
            say(f"{task_id} {why}")
        sys.exit(NOTHING_TO_DO)


def stop_on_signals(supervisor: Supervisor) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # respect nohup
            signal.signal(number, lambda *_: supervisor.stop())


def _deadline(typed: str | None) -> float:
    now = time.time()
    if typed is None:
        return math.inf
    if (deadline := values.deadline(typed, now)) <= now:
        raise BadInput(f"{words.moment(deadline)} has passed", "Give --until a time to come.")
    return deadline


def _tell(show: Callable[[str], None], log: Path | None, text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not stop the work from being saved
        show(f"{time.strftime('%H:%M:%S')} " + text.replace("\n", "\n         "))
        if log and log.stat().st_size > _MAX_LOG:
            shutil.copy(log, log.with_suffix(".older"))
            os.truncate(log, 0)


@click.command()
@queue_option
@_UNTIL
def start(until: str | None) -> None:
    """Start a supervisor in the background.

    \b
      mdfleet start
      mdfleet start --until 07:00
    """
    only_people()
    layout = open_board().layout
    _deadline(until)
    layout.state_dir.mkdir(parents=True, exist_ok=True)
    log = layout.state_dir / "supervisor.log"
    argv = [sys.executable, "-P", "-m", "mdfleet", "run", "--queue", str(layout.root), "--log", str(log)]
    with log.open("ab") as output:
        earlier = output.tell()
        child = subprocess.Popen(
            argv + (["--until", until] if until else []),
            cwd=layout.root.parent,
            env={**os.environ, "MDFLEET_HOME": str(layout.home)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def said() -> str:
        return files.read_whole(log, 2 * _MAX_LOG)[0][earlier:].decode(errors="replace").strip()

    while "Supervising" not in said():
        if child.poll() is not None and "Supervising" not in said():
            raise MdfleetError(said().removeprefix("Error: ") or "the supervisor did not start")
        time.sleep(0.03)
    say(f"{said()}\nIt runs as process {child.pid} and logs to {log}. Stop it with `mdfleet stop`.")


@click.command()
@queue_option
@click.option("--now", is_flag=True, help="Stop the agents too, keeping their work.")
@click.option("--drain", is_flag=True, help="Let running agents finish and land first. This is the default.")
@click.option("--no-wait", is_flag=True, help="Return at once, not when it has stopped.")
def stop(now: bool, drain: bool, no_wait: bool) -> None:
    """Stop the supervisor, once its running agents have finished.

    \b
      mdfleet stop
      mdfleet stop --now
    """
    if now and drain:
        raise click.UsageError("Give --now or --drain, not both.")
    with acting() as board:
        if (running := supervisor_status.read(board.layout)) is None:
            from mdfleet.runs.orphans import end_orphans

            ended = end_orphans(board.layout)
            say("No supervisor is running." + (f" Ended {words.plural(ended, 'run')} that one left." if ended else ""))
            return
        control.stop(board, person(), running.started, now)
    say("Stopping." if now else "Stopping once the running agents have finished; `mdfleet stop --now` does not wait.")
    if not no_wait:
        while (current := supervisor_status.read(board.layout)) and current.started == running.started:
            time.sleep(0.1)
        say("Stopped.")


@click.command()
@queue_option
def pause() -> None:
    """Start no new runs. Those under way finish and land.

    The pause holds across restarts. To pause one task, move its file to blocked/.

    \b
      mdfleet pause
    """
    with acting() as board:
        control.pause(board, person())
    say("Paused. `mdfleet resume` lets it go on.")


@click.command()
@queue_option
def resume() -> None:
    """Go on after a pause, and try resting accounts again.

    \b
      mdfleet resume
    """
    with acting() as board:
        control.resume(board, person())
    say("Resumed.")
    remind_to_run(board)
