"""The errors that operations raise. Each is an `MdfleetError`, and its text is what the CLI prints."""

from mdfleet.errors import BadInput, MdfleetError
from mdfleet.store.board import Stale
from mdfleet.store.task_ids import NoSuchTask

__all__ = ["BadInput", "BadUsage", "MdfleetError", "NoSuchTask", "Stale"]


class BadUsage(BadInput):
    """An operation's arguments are wrong whatever the queue holds. The CLI exits with 2."""
