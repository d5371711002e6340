"""The `mdfleet` command. Each subcommand's module is imported only when it is called, to start quickly."""

from __future__ import annotations

import errno
import gc
import importlib
import os
import sys
from typing import Any

import click

from mdfleet import __version__, words
from mdfleet.errors import MdfleetError

# Help sections, and the module that defines each command.
SECTIONS = {
    "Set up": {
        "init": "init",
        "demo": "demo",
        "doctor": "doctor",
        "config": "setup",
        "import": "importing",
        "completion": "setup",
    },
    "Run": {**dict.fromkeys(["run", "start", "stop", "pause", "resume"], "running"), "status": "status"},
    "Tasks": {"add": "filing", **dict.fromkeys(["answer", "send", "retry", "cancel", "undo"], "steering")},
    "Phone": {"notify": "notify"},
    "Compare": dict.fromkeys(["compare", "pick"], "comparing"),
    "Look": {
        "tasks": "looking",
        "ready": "looking",
        "task": "looking",
        "search": "searching",
        "lanes": "lanes",
        "usage": "usage",
        "serve": "serve",
        "report": "report",
        "watch": "watch",
    },
    "By hand": dict.fromkeys(["claim", "done", "release"], "by_hand") | {"attach": "attach"},
    "Inside a run": dict.fromkeys(["ask", "check", "inbox", "remember"], "in_run"),
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}
_MODULES |= {"guard": "in_run", "audit": "auditing"}  # hidden, since only mdfleet calls them
_BRIEF = {"add", "done", "guard", "ready", "status", "tasks"}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULES:
            return None
        command: click.Command = getattr(importlib.import_module(f"mdfleet.cli.{_MODULES[name]}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in section}
            with formatter.section(title):
                formatter.write_dl([(f"{name:<10}", c.get_short_help_str(66)) for name, c in commands.items() if c])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command: {words.one_line(args[0])}. {words.suggest(args[0], _MODULES)}")
        # Modules and tasks are many objects and no garbage, so searching them only slows a command.
        gc.set_threshold(1_000_000 if args[0] in _BRIEF else 20_000)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MdfleetError as error:
            raise click.ClickException(words.printable(str(error))) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            fix = "Free some space" if error.errno == errno.ENOSPC else "Mend that"
            raise click.ClickException(words.printable(f"{error}. {fix} and try again.")) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--queue", metavar="DIR", help="The queue to use, instead of the project's or the central one.")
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
    finally:
        gc.freeze()  # or every object would be searched once more on the way out
