"""Serving the `mdfleet` commands of a sandboxed agent, which cannot see the queue.

Each connection to a socket in the run folder is handed to a new `mdfleet relay` process outside the sandbox. That
process decides which commands may be run; see `cli/commands/relay.py`.
"""

from __future__ import annotations

import contextlib
import logging
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from mdfleet.store.run_folder import RunFolder
from mdfleet.system import sockets

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def serving(run: RunFolder, launcher: Path, env: Mapping[str, str]) -> Iterator[None]:
    """A command that is still running at the end of the block ends by itself, as soon as its caller has gone."""
    run.relay.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as server:
        with sockets.short_address(run.relay) as address:
            server.bind(address)
        server.listen()
        closing = threading.Event()
        env = {**env, "MDFLEET_RUN": str(run.path)}
        thread = threading.Thread(target=_accept, args=(server, closing, launcher, env), name="relay", daemon=True)
        thread.start()
        try:
            yield
        finally:
            closing.set()
            server.shutdown(socket.SHUT_RDWR)
            thread.join()
            run.relay.unlink(missing_ok=True)


def _accept(server: socket.socket, closing: threading.Event, launcher: Path, env: Mapping[str, str]) -> None:
    while not closing.is_set():
        try:
            connection, _ = server.accept()
        except OSError:  # The server was shut down, or descriptors are short.
            closing.wait(0.1)
            continue
        threading.Thread(target=_answer, args=(connection, launcher, env), name="relayed command", daemon=True).start()


def _answer(connection: socket.socket, launcher: Path, env: Mapping[str, str]) -> None:
    """The reply is one byte: the command's exit code."""
    with connection:
        try:
            argv = [str(launcher), "relay"]
            quiet = subprocess.DEVNULL
            code = subprocess.call(
                argv, stdin=connection.fileno(), stdout=quiet, stderr=quiet, cwd="/", env=env, start_new_session=True
            )
            connection.sendall(bytes([code % 256]))
        except OSError:
            logger.debug("a relayed command got no reply", exc_info=True)
