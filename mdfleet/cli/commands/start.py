from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path

import click

from mdfleet import words
from mdfleet.cli import common, supervising, verbose
from mdfleet.errors import MdfleetError
from mdfleet.store.supervisor_status import SILENCE
from mdfleet.system import files

_STARTED = "Supervising"  # The supervisor prints this word once it has taken over the queue.


@click.command()
@common.queue_option
@supervising.until_option
def start(until: str | None) -> None:
    """Start a supervisor in the background.

    \b
      mdfleet start
      mdfleet start --until 07:00
    """
    layout = common.open_user_session().layout
    supervising.parse_deadline(until)  # Refuse a bad time before starting a process.
    layout.state_dir.mkdir(parents=True, exist_ok=True)
    log = layout.state_dir / "supervisor.log"

    argv = [sys.executable, "-P", "-m", "mdfleet", "run", "--queue", str(layout.root), "--log", str(log)]
    if until:
        argv += ["--until", until]
    if verbose.is_on():
        argv.append("--verbose")
    with log.open("ab") as output:
        offset = output.tell()
        supervisor = subprocess.Popen(
            argv,
            cwd=layout.root.parent,
            env={**os.environ, "MDFLEET_HOME": str(layout.home)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    common.say(_wait_for_start(supervisor, log, offset))
    common.say(f"It runs as process {supervisor.pid} and logs to {log}. Stop it with `mdfleet stop`.")


def _wait_for_start(supervisor: subprocess.Popen[bytes], log: Path, offset: int) -> str:
    """Return what the supervisor printed while starting, or raise that as the error if it exits instead."""
    deadline = time.monotonic() + SILENCE
    while time.monotonic() < deadline:
        exited = supervisor.poll() is not None  # If it has exited, the log that is read after this is complete.
        data, _ = files.read_up_to(log, 2 * supervising.MAX_LOG_BYTES)
        output = data[offset:].decode(errors="replace").strip()
        if _STARTED in output:
            return output
        if exited:
            raise MdfleetError(output.removeprefix("Error: ") or "the supervisor did not start")
        time.sleep(0.03)
    cause = f"the supervisor, process {supervisor.pid}, has not started within {words.duration(SILENCE)}"
    raise MdfleetError(cause, f"See {log}, or end it with `kill {supervisor.pid}`.")
