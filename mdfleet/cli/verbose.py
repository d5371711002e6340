"""The `--verbose` flag, which logs what a bug report needs."""

from __future__ import annotations

import logging

import click

from mdfleet import __version__
from mdfleet.system import logs

logger = logging.getLogger(__name__)

HELP = "Log versions, each step and tracebacks, for a bug report."


def is_on() -> bool:
    return logger.isEnabledFor(logging.DEBUG)


def add_hidden_option(command: click.Command) -> None:
    """Let `--verbose` also follow the name of this command, or of one of its subcommands."""
    command.params.append(click.Option(["--verbose"], is_flag=True, hidden=True, expose_value=False, callback=_turn_on))
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            add_hidden_option(subcommand)


def set_up_logging(ctx: click.Context, parameter: click.Parameter, given: bool) -> None:
    """The callback of the top command's `--verbose`. click calls it whether or not the flag is given."""
    logs.configure(verbose=False)
    _turn_on(ctx, parameter, given)


def _turn_on(ctx: click.Context, _: click.Parameter, given: bool) -> None:
    if not given or is_on() or ctx.resilient_parsing:
        return

    import platform

    logs.configure(verbose=True)
    python = platform.python_version()
    logger.debug("mdfleet %s, Python %s, %s, %s", __version__, python, _git_version(), platform.platform())


def _git_version() -> str:
    import subprocess

    try:
        return subprocess.run(["git", "version"], capture_output=True, text=True).stdout.strip()
    except OSError as error:
        return f"no git ({error.strerror})"
