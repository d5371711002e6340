"""Carries out one call of a tool, from its arguments to the text that the model gets."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import NamedTuple

from mdfleet import words
from mdfleet.api.fleet import Fleet
from mdfleet.api.session import open_session
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.mcp import changing, enclosing_run, reading, results
from mdfleet.mcp.tool import Effect
from mdfleet.system.login import login_name

logger = logging.getLogger(__name__)

TOOLS = {tool.name: tool for tool in [*reading.TOOLS, *changing.TOOLS]}

_LONGEST_ERROR = 4000
_NO_SUPERVISOR = "No supervisor is running, so nothing starts or lands until the user runs `mdfleet start`."


class Reply(NamedTuple):
    text: str
    is_error: bool = False


def call(name: str, arguments: Mapping[str, object]) -> Reply:
    """A tool that is not offered inside a run can still be called there. It is `Fleet` that refuses it."""
    warnings: list[str] = []
    try:
        result = _carry_out(name, arguments, warnings)
        warnings += result.pop("warnings", [])  # The report has some of its own.
        return Reply(results.render({"warnings": warnings or None, **result}))
    except MdfleetError as error:
        cause, fix = error.cause, error.fix
    except OSError as error:
        cause, fix = str(error), "Correct that and try again."
    except Exception as error:
        logger.exception("the tool %s failed", name)
        cause, fix = f"unexpected error: {type(error).__name__}: {error}", "Report this as a bug in mdfleet."
    failure = MdfleetError(words.shorten(cause, _LONGEST_ERROR), words.shorten(fix, _LONGEST_ERROR))
    text = words.shorten("\n".join([str(failure), *warnings]), 3 * _LONGEST_ERROR)
    return Reply(text.encode(errors="replace").decode(), is_error=True)


def _carry_out(name: str, arguments: Mapping[str, object], warnings: list[str]) -> results.Json:
    if name not in TOOLS:
        raise BadInput(f"there is no tool {name}", words.suggest(name, TOOLS))
    tool = TOOLS[name]

    # Each call opens the queue, so that the server can be started before `mdfleet init`.
    session = open_session(None, f"{login_name()} through MCP", warnings.append)
    if not session.run:
        enclosing_run.require_started_by_user(session.layout)
    fleet = Fleet.from_session(session)
    result = tool.call(fleet, arguments)
    if tool.effect is not Effect.READS and not fleet.running:
        warnings.append(_NO_SUPERVISOR)
    return result
