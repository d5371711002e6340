"""Run a fleet of coding agents from a folder of markdown files.

The commands, their JSON and the files in a queue are the public interface, along with the names here, which are for
adding an agent. Modules are private.
"""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

__all__ = [
    "Acted",
    "Agent",
    "Allowance",
    "Command",
    "Denied",
    "Fault",
    "Finished",
    "Launch",
    "Printed",
    "Retrying",
    "Returned",
    "Said",
    "Started",
    "Usage",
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
        Used,
    )
    from mdfleet.model.usage import Usage


def __getattr__(name: str) -> object:
    """Imported on first use, so that commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'mdfleet' has no attribute {name!r}")
    from mdfleet.agents import protocol

    return getattr(protocol, name)
