from __future__ import annotations

import click

from mdfleet import words
from mdfleet.api.convert import to_dict
from mdfleet.api.errors import BadUsage
from mdfleet.cli import common


@click.command()
@common.queue_option
@click.option("--since", metavar="WHEN", default="12h", help="12h (the default), 7d, today, 23:00 or a date.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print markdown.")
@common.json_option
def report(since: str, as_markdown: bool, as_json: bool) -> None:
    """Tell what needs you, what to read first, and what landed, failed and was spent.

    \b
      mdfleet report
      mdfleet report --since yesterday --markdown > report.md
    """
    if as_markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")
    try:
        result = common.open_fleet().report(since)
    except BadUsage as error:
        raise click.BadParameter(words.printable(str(error)), param_hint="--since") from None
    if as_json:
        common.print_json(result)
    elif as_markdown:
        from mdfleet.reports import markdown_report

        common.say(markdown_report.as_markdown(to_dict(result)).rstrip())
    else:
        from mdfleet.cli.render.report import show

        show(to_dict(result))
