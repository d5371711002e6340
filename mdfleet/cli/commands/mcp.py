from __future__ import annotations

import sys

import click

from mdfleet.cli import common
from mdfleet.errors import MdfleetError


@click.command()
@common.queue_option
def mcp() -> None:
    """Let your own coding agent use the queue, as an MCP server.

    The agent starts this command, and talks to it over standard input and output. It needs the extra mdfleet[mcp].

    \b
      claude mcp add mdfleet -- mdfleet mcp
      codex mcp add mdfleet -- mdfleet mcp
      gemini mcp add mdfleet mdfleet mcp
    """
    try:
        from mdfleet.mcp import server
    except ImportError as error:
        cause = f"the MCP SDK is not installed, or is too old ({error})"
        raise MdfleetError(cause, "Install mdfleet with its extra: pip install 'mdfleet[mcp]'") from None
    if sys.stdin.isatty():
        common.warn("This waits for an MCP client. `mdfleet mcp --help` shows how to add it to one; Ctrl-D ends it.")
    server.serve()
