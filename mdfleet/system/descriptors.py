"""The limit on open files, which is only 256 in a shell on macOS."""

from __future__ import annotations

import contextlib
import resource
from typing import NamedTuple

# A run holds two locks, two pipes and a selector. Starting a process takes eight descriptors for a moment.
_PER_RUN = 12
# These are for the supervisor itself, the merge queues, checks and the threads that free worktrees.
_RESERVED = 80
_HEADROOM = 4  # Where the system allows it, the limit is raised to this many times the need.


class Allowance(NamedTuple):
    runs: int
    limit: int


def needed_for(runs: int) -> int:
    return _RESERVED + _PER_RUN * runs


def make_room_for(runs: int) -> Allowance:
    """Raise this process's limit if need be, and return how many of the runs fit. That is at least one.

    Commands inherit the limit, and some become slow under a huge one, so it is not simply set to the maximum.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed_for(runs):
        return Allowance(runs, soft)
    for wanted in (_HEADROOM * needed_for(runs), needed_for(runs)):
        if hard != resource.RLIM_INFINITY:
            wanted = min(wanted, hard)
        with contextlib.suppress(ValueError, OSError):  # macOS has a maximum that its hard limit does not show.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
            break
    fitting = (soft - _RESERVED) // _PER_RUN
    return Allowance(min(max(fitting, 1), runs), soft)
