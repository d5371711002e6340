"""Seconds from starting `mdfleet send ID "..." --now` to the model's next request, with the agent in a long command.

Usage: steering.py [claude] [codex] [gemini] [opencode]. It needs the real programs, which `make agents` installs.
The model is the tests' scripted server.
"""

import os
import sys
import time
from pathlib import Path

from harness import row, scratch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fleet import FleetDriver, wait_for
from support.real import Model, steps

PROGRAMS = ("claude", "codex", "gemini", "opencode")
MESSAGES = 3


def long_command(number):
    return f"touch began-{number} && sleep 600"


def time_message(fleet, model, number):
    """Wait until the agent is in the last message's command, and interrupt it with the next."""
    wait_for(lambda: list(fleet.home.glob(f"worktrees/*/*/began-{number - 1}")), "the agent's long command")
    sent = time.time()
    fleet.cli("send", "work", steps(long_command(number)), "--now")
    wait_for(lambda: list(fleet.home.glob(f"worktrees/*/*/began-{number}")), "the agent to obey")
    return model.requests(long_command(number))[0]["time"] - sent


def measure(folder, program, sandbox):
    fleet = FleetDriver(folder).make_repo().init()
    model = Model(fleet)
    try:
        agents = {program: getattr(model, program)(permissions="full")}
        fleet.configure(agent=program, agents=agents, attempts=1, sandbox=sandbox)
        fleet.drop("work", text=steps(long_command(0)))
        fleet.start()
        seconds = [time_message(fleet, model, number) for number in range(1, MESSAGES + 1)]
    finally:
        for supervisor in fleet.supervisors:
            supervisor.interrupt()
        model.close()
    return f"{min(seconds):.1f} to {max(seconds):.1f}"


def main():
    row("Program", "Seconds", "With `sandbox = true`", "Load average")
    row(*["---"] * 4)
    for program in [program for program in PROGRAMS if program in sys.argv] or PROGRAMS:
        cells = []
        for sandbox in (False, True):
            with scratch() as folder:
                cells.append(measure(folder, program, sandbox))
        row(program, *cells, f"{os.getloadavg()[0]:.0f}")


if __name__ == "__main__":
    main()
