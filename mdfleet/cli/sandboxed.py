"""The CLI inside a sandbox, where the queue cannot be seen. Most commands are sent out to `commands/relay.py`."""

from __future__ import annotations

import base64
import json
import os
import socket
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from mdfleet.errors import MdfleetError
from mdfleet.store.run_folder import RunFolder
from mdfleet.system import sockets


def run(folder: RunFolder, command: click.Command, args: list[str]) -> int:
    """Run a command through the relay, and return its exit code. Paths hold only here, so they are read here."""
    params = command.make_context(command.name, list(args), resilient_parsing=True).params
    if command.name == "guard":
        return _guard(folder, params["agent_type"])
    attachments = {}
    if params.get("attach"):
        from mdfleet.store.attachments import filing

        attachments = filing.read(map(Path, params["attach"]))
    with open(os.devnull) as empty:
        stdin = sys.stdin or empty  # The caller may have closed its own.
        return _send(folder, [str(command.name), *args], stdin.fileno(), attachments)


def _guard(folder: RunFolder, agent_type: str) -> int:
    from mdfleet.agents import registry

    call = json.load(sys.stdin)
    for written in registry.create_adapter(agent_type).writes(call):
        with tempfile.TemporaryFile("w+") as plain_call:
            json.dump({"path": os.path.realpath(os.path.join(call.get("cwd", ""), written))}, plain_call)
            plain_call.seek(0)
            code = _send(folder, ["guard", "command"], plain_call.fileno(), {})
        if code:
            return code
    return 0


def _send(folder: RunFolder, args: Sequence[str], stdin: int, attachments: dict[str, bytes]) -> int:
    """The command gets this process's own streams, so its output needs no copying."""
    encoded = {name: base64.b64encode(data).decode() for name, data in attachments.items()}
    with socket.socket(socket.AF_UNIX) as connection:
        with sockets.short_address(folder.relay) as address:
            connection.connect(address)
        socket.send_fds(connection, [b"."], [stdin, sys.stdout.fileno(), sys.stderr.fileno()])
        connection.sendall(json.dumps({"args": args, "attachments": encoded}).encode() + b"\n")
        reply = connection.recv(1)
    if not reply:
        raise MdfleetError("the supervisor did not answer", "Try again.")
    return reply[0]
