"""Finds the run that a server is inside, although its client may have dropped the run's variables.

Codex, for one, gives a server only a few variables such as PATH and HOME. Without `MDFLEET_RUN`, a server that a
task's agent has started would act as the user.
"""

from __future__ import annotations

import contextlib
import os

import psutil

from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError
from mdfleet.system import files
from mdfleet.system.process_mark import INSPECTION_ERRORS, ProcessMark


def restore_variables() -> None:
    """Take the run's variables from the nearest ancestor of this process that has them."""
    if os.environ.get("MDFLEET_RUN") and os.environ.get("MDFLEET_HOME"):
        return
    for ancestor in psutil.Process().parents():
        with contextlib.suppress(*INSPECTION_ERRORS):
            env = ancestor.environ()
            if not env.get("MDFLEET_RUN") or not env.get("MDFLEET_HOME"):
                continue
            # With a home of its own, the server belongs to another fleet, such as that of a project's tests.
            home = os.environ.setdefault("MDFLEET_HOME", env["MDFLEET_HOME"])
            if os.path.realpath(os.path.expanduser(home)) == os.path.realpath(env["MDFLEET_HOME"]):
                os.environ["MDFLEET_RUN"] = os.environ.get("MDFLEET_RUN") or env["MDFLEET_RUN"]
            return


def require_started_by_user(layout: Layout) -> None:
    """Raise if this process descends from one of the queue's commands. That shows even when no variable is left."""
    own = psutil.Process()
    lineage = [own, *own.parents()]
    for name in files.list_folder(layout.processes):
        mark = ProcessMark(layout.processes / name)
        if any(mark.is_on(process) for process in lineage):
            cause = "this server was started by one of the queue's own processes, and MDFLEET_RUN did not reach it"
            raise MdfleetError(cause, "Have the client pass on MDFLEET_RUN and MDFLEET_HOME, or use the commands.")
