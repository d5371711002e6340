"""Suspends a supervisor, as Ctrl-Z or a laptop's sleep does."""

import contextlib
import os
import signal

from mdfleet.config.layout import Layout
from mdfleet.store.audit.repository import audit_lock
from mdfleet.store.board import Board


@contextlib.contextmanager
def suspended(fleet, supervisor):
    """It is stopped while it holds neither of the queue's locks, so that commands still work."""
    layout = Layout(fleet.queue)
    with audit_lock(layout), Board(layout).locked():
        supervisor.process.send_signal(signal.SIGSTOP)
        os.waitpid(supervisor.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        supervisor.process.send_signal(signal.SIGCONT)
