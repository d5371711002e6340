"""The hidden `guard` command, which an agent program runs before each edit."""

from __future__ import annotations

import json
import os
import signal
import sys

import click

from mdfleet.cli import common

_DENY = 2  # An exit code.
_TIMEOUT = 25  # Seconds. An agent program lets the write through if a hook outlasts the program's own time limit.


@click.command(hidden=True)
@click.argument("agent_type", default="command")
def guard(agent_type: str) -> None:
    """The pre-edit hook: reads a tool call as JSON, and exits with 2 to deny it."""
    signal.signal(signal.SIGALRM, _raise_timeout)
    signal.alarm(_TIMEOUT)
    try:
        reason = _reason_to_deny(agent_type)
    except Exception as error:  # Whatever went wrong, the write must not happen.
        reason = f"mdfleet could not tell whether you may write this ({error!r}), so it is denied. Try again."
    if reason:
        common.warn(reason)
        sys.exit(_DENY)


def _raise_timeout(*_: object) -> None:
    raise TimeoutError("the queue is busy")


def _reason_to_deny(agent_type: str) -> str | None:
    # These imports are here so that a failed import also denies the write.
    from mdfleet.agents import registry
    from mdfleet.runs.edit_guard import objection

    call = json.load(sys.stdin)
    run = common.require_run()
    board = common.open_session().board
    for path in registry.create_adapter(agent_type).writes(call):
        reason = objection(board, run, os.path.join(call.get("cwd", ""), path))
        if reason:
            return reason
    return None
