from __future__ import annotations

import click

from mdfleet import words
from mdfleet.cli import common
from mdfleet.model import times
from mdfleet.store.run_folder import AgentRequest

_MAX_OPTIONS = 20


@click.command()
@click.argument("question", nargs=-1, required=True)
@click.option("--option", "options", metavar="TEXT", multiple=True, help="A possible answer. Repeatable.")
@click.option("--default", metavar="TEXT", help="The answer to take if none comes in time.")
@click.option("--after", metavar="TIME", help="How long to wait for one, like 2h.")
def ask(question: tuple[str, ...], options: tuple[str, ...], default: str | None, after: str | None) -> None:
    """Ask a person. The task is blocked when this run ends, unless it is an experiment's trial.

    \b
      mdfleet ask "Which database?" --option Postgres --option SQLite --default SQLite --after 2h
    """
    if (default is None) != (after is None):
        raise click.UsageError("--default and --after go together: --default SQLite --after 2h")
    seconds = 0.0 if after is None else times.parse_duration(after)
    choices = [words.one_line(option, 500) for option in options[:_MAX_OPTIONS]]
    run = common.require_run()
    run.post(AgentRequest("ask", common.required_text(question), options=choices, default=default, after=seconds))
    if run.info().reviewing:
        common.say("Asked. Stop now; a new review is given the answer.")
    elif run.info().is_trial:
        # A plain command's last line on standard output would become the trial's hypothesis.
        click.echo("Asked. Later trials get the answer. Go on without it, and end with `mdfleet done`.", err=True)
    else:
        common.say("Asked. Stop now; you are resumed with the answer.")
