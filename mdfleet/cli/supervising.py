"""What the commands that start a supervisor share: the `--until` option, the log's size, and signals."""

from __future__ import annotations

import math
import signal
import time
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import times

if TYPE_CHECKING:
    from mdfleet.supervisor.loop import Supervisor

MAX_LOG_BYTES = 8 * 1024 * 1024

until_option = click.option(
    "--until", metavar="WHEN", help="Stop then, keeping the work: 07:00, a date and time, or 8h."
)


def parse_deadline(until: str | None) -> float:
    if until is None:
        return math.inf
    now = time.time()
    deadline = times.parse_deadline(until, now)
    if deadline <= now:
        raise BadInput(f"{words.local_time(deadline)} has passed", "Give --until a time to come.")
    return deadline


def stop_on_signals(supervisor: Supervisor) -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # Under nohup, SIGHUP stays ignored.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda *_: supervisor.stop())
