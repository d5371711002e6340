"""The hidden `relay` command, which runs one command for a sandboxed agent. Its standard input is the connection."""

from __future__ import annotations

import base64
import json
import os
import socket
import tempfile
import threading
from pathlib import Path

import click

from mdfleet.api.session import refused_inside_a_run
from mdfleet.cli import common

# None of these takes a path to read or write, except for `add --attach`. Each applies the rules for a run.
_RELAYED = (
    *("add", "check", "guard", "inbox", "lanes", "mcp", "ready"),
    *("remember", "search", "send", "status", "task", "tasks"),
)


@click.command(hidden=True)
@click.pass_context
def relay(ctx: click.Context) -> None:
    """Run a command that a sandboxed agent has sent."""
    common.require_run()
    connection = socket.socket(fileno=os.dup(0))
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    request = json.loads(connection.makefile("rb").readline())
    threading.Thread(target=_exit_with_caller, args=(connection,), daemon=True).start()

    name, *args = request["args"]
    root = ctx.find_root()
    assert isinstance(root.command, click.Group)
    command = root.command.get_command(root, name)
    if command is None or name not in _RELAYED:
        raise refused_inside_a_run(f"mdfleet {name}")
    with command.make_context(name, args, parent=root) as inner, tempfile.TemporaryDirectory() as scratch:
        if "attach" in inner.params:  # The paths were the sandbox's, so only the contents that came with them are used.
            inner.params["attach"] = _write_attachments(request["attachments"], Path(scratch))
        command.invoke(inner)


def _exit_with_caller(connection: socket.socket) -> None:
    try:
        connection.recv(1)
    finally:
        os._exit(1)


def _write_attachments(encoded: dict[str, str], folder: Path) -> list[str]:
    paths = [folder / os.path.basename(name) for name in encoded]
    for path, text in zip(paths, encoded.values(), strict=True):
        path.write_bytes(base64.b64decode(text))
    return [str(path) for path in paths]
