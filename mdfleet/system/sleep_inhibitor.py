"""Keeps the machine from going to sleep while there is work, on systems that have a program for that."""

from __future__ import annotations

import logging
import shutil
import subprocess

# Each command inhibits sleep for as long as `cat` runs. `cat` exits when its input closes, even if mdfleet is killed.
_INHIBIT_COMMANDS = (
    ("caffeinate", "-i", "cat"),
    ("systemd-inhibit", "--what=idle", "--who=mdfleet", "--why=Agents are at work", "cat"),
)

logger = logging.getLogger(__name__)


class SleepInhibitor:
    """Inhibits idle sleep by keeping a helper process alive."""

    def __init__(self) -> None:
        self._argv = next((argv for argv in _INHIBIT_COMMANDS if shutil.which(argv[0])), None)
        self._helper: subprocess.Popen[bytes] | None = None

    def set_active(self, wanted: bool) -> None:
        """Start or stop inhibiting sleep. Repeating a call has no effect."""
        if wanted:
            self._start()
        else:
            self._stop()

    def _start(self) -> None:
        if self._helper or not self._argv:
            return
        try:
            self._helper = subprocess.Popen(
                self._argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        except OSError as error:
            logger.debug("could not start %s: %s", self._argv[0], error)
        else:
            logger.debug("started %s as process %d", self._argv[0], self._helper.pid)

    def _stop(self) -> None:
        helper = self._helper
        if not helper:
            return
        self._helper = None
        try:
            helper.communicate(timeout=2)
        except subprocess.TimeoutExpired:
            helper.kill()
            helper.wait()
        logger.debug("process %d exited with %d", helper.pid, helper.returncode)
