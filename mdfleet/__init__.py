"""Run a fleet of coding agents from a folder of markdown files.

The names here are the public Python API: `Fleet` with its results and errors, and the classes for adding an agent.
The commands, their JSON and the files in a queue are public too. Modules are private.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

__all__ = [
    "Acted",
    "Agent",
    "Allowance",
    "BadInput",
    "BadUsage",
    "Bisection",
    "CancelledDiff",
    "CancelledTask",
    "CancelledWork",
    "ChangedFile",
    "Command",
    "Comparison",
    "ComparisonEntry",
    "DailyFigures",
    "Denied",
    "EntryDiff",
    "Fault",
    "Finished",
    "Fleet",
    "HistoryEntry",
    "LaneMap",
    "Launch",
    "MdfleetError",
    "NoSuchTask",
    "PickedTask",
    "Printed",
    "QueueFile",
    "RecurringTask",
    "Report",
    "Retrying",
    "Returned",
    "Revert",
    "Said",
    "SearchHit",
    "SentTask",
    "Stale",
    "Started",
    "Status",
    "StopRequest",
    "Storage",
    "TaskInfo",
    "Usage",
    "UsageReport",
    "Used",
    "__version__",
]

if TYPE_CHECKING:
    from mdfleet.agents.protocol import (
        Acted,
        Agent,
        Allowance,
        Command,
        Denied,
        Fault,
        Finished,
        Launch,
        Printed,
        Retrying,
        Returned,
        Said,
        Started,
        Storage,
        Used,
    )
    from mdfleet.api.bisect import Bisection
    from mdfleet.api.cancelled import CancelledDiff, CancelledWork
    from mdfleet.api.comparisons import Comparison, ComparisonEntry, EntryDiff, PickedTask
    from mdfleet.api.daily import DailyFigures
    from mdfleet.api.diffs import ChangedFile
    from mdfleet.api.errors import BadInput, BadUsage, MdfleetError, NoSuchTask, Stale
    from mdfleet.api.fleet import Fleet
    from mdfleet.api.history import HistoryEntry
    from mdfleet.api.lanes import LaneMap
    from mdfleet.api.messages import SentTask
    from mdfleet.api.recurring import RecurringTask
    from mdfleet.api.report import Report
    from mdfleet.api.search import QueueFile, SearchHit
    from mdfleet.api.status import Status
    from mdfleet.api.steering import CancelledTask, Revert
    from mdfleet.api.supervision import StopRequest
    from mdfleet.api.tasks import TaskInfo
    from mdfleet.api.usage import UsageReport
    from mdfleet.model.usage import Usage

# The modules that hold the public names, in the order in which they are searched.
_MODULES = (
    "agents.protocol",
    "api.errors",
    "api.fleet",
    "api.tasks",
    "api.steering",
    "api.messages",
    "api.supervision",
    "api.status",
    "api.history",
    "api.diffs",
    "api.search",
    "api.lanes",
    "api.recurring",
    "api.usage",
    "api.daily",
    "api.report",
    "api.comparisons",
    "api.bisect",
    "api.cancelled",
)


def __getattr__(name: str) -> object:
    """Import a public name when it is first used, so that commands start quickly."""
    if name in __all__:
        for module_name in _MODULES:
            module = importlib.import_module(f"mdfleet.{module_name}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'mdfleet' has no attribute {name!r}")
