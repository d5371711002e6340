"""The `mdfleet` command: finds the subcommand, and turns errors into messages and exit codes.

The command NAME is the function NAME in `commands/NAME.py`. Only that module is imported, so that it starts quickly.
"""

from __future__ import annotations

import functools
import gc
import importlib
import itertools
import keyword
import logging
import os
import sys
from typing import Any

import click

from mdfleet import __version__, words
from mdfleet.cli import verbose
from mdfleet.errors import MdfleetError, is_disk_full

logger = logging.getLogger(__name__)

# The sections of `mdfleet --help`.
SECTIONS = {
    "Set up": ["init", "demo", "doctor", "config", "import", "mcp", "completion"],
    "Run": ["run", "start", "stop", "pause", "resume", "status", "dismiss"],
    "Tasks": ["add", "answer", "approve", "send", "edit", "retry", "cancel", "refile", "undo", "bisect"],
    "Phone": ["notify"],
    "Compare": ["compare", "pick"],
    "Experiments": ["finish", "drop"],
    "Look": [
        "tasks",
        "ready",
        "task",
        "cancelled",
        "search",
        "lanes",
        "recurring",
        "usage",
        "daily",
        "serve",
        "report",
        "watch",
    ],
    "By hand": ["claim", "done", "release", "attach"],
    "Inside a run": ["ask", "reject", "check", "inbox", "remember"],
}
_HIDDEN = ["guard", "audit", "relay"]  # Only mdfleet itself calls these.
_COMMANDS = [*itertools.chain(*SECTIONS.values()), *_HIDDEN]
# In a sandbox, only these commands run where they are typed.
_WITHOUT_QUEUE = ("done", "ask", "approve", "reject", "completion")
# These commands end so soon that they need no garbage collection.
_SHORT_LIVED = {"add", "done", "guard", "ready", "status", "tasks"}


@functools.cache
def _load(name: str) -> click.Command:
    if keyword.iskeyword(name):
        name += "_"
    module = importlib.import_module(f"mdfleet.cli.commands.{name}")
    command: click.Command = getattr(module, name)
    verbose.add_hidden_option(command)
    return command


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        return _load(name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:<10}", _load(name).get_short_help_str(66)) for name in names])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        if name not in _COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command: {words.one_line(name)}. {words.suggest(name, _COMMANDS)}")
        # Importing modules and reading tasks creates many objects but no garbage, so frequent collections waste time.
        gc.set_threshold(1_000_000 if name in _SHORT_LIVED else 20_000)
        if name == "mcp" and not ctx.resilient_parsing:
            from mdfleet.mcp import enclosing_run

            enclosing_run.restore_variables()
        if name in _COMMANDS and not ctx.resilient_parsing:
            _relay_from_sandbox(ctx, name, args[1:])
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly when the reader of a pipe has gone.
        except (MdfleetError, OSError) as error:
            logger.debug("the command failed", exc_info=True)
            raise click.ClickException(words.printable(_explain(error))) from None


def _relay_from_sandbox(ctx: click.Context, name: str, args: list[str]) -> None:
    """Inside a sandboxed run, have the command run outside, and exit with its code."""
    if not os.environ.get("MDFLEET_RUN") or name in (*_WITHOUT_QUEUE, "relay"):
        return
    from mdfleet.store.run_folder import RunFolder

    folder = RunFolder.current()
    if folder and folder.relay.exists():
        from mdfleet.cli import sandboxed

        ctx.exit(sandboxed.run(folder, _load(name), args))


def _explain(error: MdfleetError | OSError) -> str:
    if is_disk_full(error):
        return f"{str(error).rstrip().removesuffix('.')}. Free some space and try again."
    if isinstance(error, MdfleetError):
        return str(error)
    return f"{error}. Correct that and try again, or add --verbose to see where it happened."


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--queue", metavar="DIR", help="The queue to use, instead of the project's or the central one.")
@click.option("--verbose", is_flag=True, expose_value=False, callback=verbose.set_up_logging, help=verbose.HELP)
@click.version_option(__version__, prog_name="mdfleet")
def cli(queue: str | None) -> None:
    """Run a fleet of coding agents from a folder of markdown files.

    \b
      mdfleet demo                       see it work, with no account
      mdfleet init --auto; mdfleet run   start on this repository
      mdfleet add "Fix the login page"   or drop a .md file into queue/todo/

    Any unique prefix of a task's id will do.
    """
    if queue:
        os.environ["MDFLEET_QUEUE"] = queue


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        cli(prog_name="mdfleet")
    except Exception as error:
        if verbose.is_on():
            raise
        cause = words.one_line(f"{type(error).__name__}: {error}", 500)
        sys.exit(
            f"Unexpected error: {cause}\nRun the command again with --verbose, and send its output as a bug report."
        )
    finally:
        gc.freeze()  # Otherwise the collector would visit every object once more at exit.
