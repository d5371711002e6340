"""The `--verbose` flag, which logs what a bug report needs."""

from __future__ import annotations

import logging

import click

from mdfleet import __version__
from mdfleet.system import logs

logger = logging.getLogger(__name__)


def is_on() -> bool:
    return logger.isEnabledFor(logging.DEBUG)


def turn_on() -> None:
    import platform

    logs.configure(verbose=True)
    python = platform.python_version()
    logger.debug("mdfleet %s, Python %s, %s, %s", __version__, python, _git_version(), platform.platform())


def add_hidden_option(command: click.Command) -> None:
    """Let `--verbose` also follow the name of this command, or of one of its subcommands."""
    command.params.append(click.Option(["--verbose"], is_flag=True, hidden=True, expose_value=False, callback=_on_flag))
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            add_hidden_option(subcommand)


def _on_flag(ctx: click.Context, _: click.Parameter, given: bool) -> None:
    if given and not is_on() and not ctx.resilient_parsing:
        turn_on()


def _git_version() -> str:
    import subprocess

    try:
        return subprocess.run(["git", "version"], capture_output=True, text=True).stdout.strip()
    except OSError as error:
        return f"no git ({error.strerror})"
