from __future__ import annotations

import click

from mdfleet import words
from mdfleet.cli import common


@click.command()
@common.queue_option
@click.argument("query_words", metavar="WORDS...", nargs=-1)
@click.option("--limit", type=click.IntRange(min=0), default=10, metavar="N", help="Show at most this many (10).")
@click.option("--show", "path", metavar="PATH", help="Print one result whole.")
@common.json_option
def search(query_words: tuple[str, ...], limit: int, path: str | None, as_json: bool) -> None:
    """Find the tasks and notes that hold all of these words.

    \b
      mdfleet search rate limit
      mdfleet search --show notes/list-orders/KNOWLEDGE.md
    """
    query = " ".join(query_words).strip()
    if bool(query) == bool(path):
        raise click.UsageError("Give either words to look for, or --show PATH.")
    fleet = common.open_fleet()
    if path:
        file = fleet.show(path)
        common.print_result(file, as_json, file.text.rstrip("\n"))
        return

    hits = fleet.search(query, limit)
    if as_json:
        common.print_json(hits)
    elif hits:
        for hit in hits:
            common.say(f"{hit.path}  {hit.title}\n    {hit.snippet}")
        common.warn("Read one with `mdfleet search --show PATH`.")
    elif len(query.split()) > 1:
        common.say(f"Nothing holds all of {words.one_line(query)!r}.")
    else:
        common.say(f"Nothing holds {words.one_line(query)!r}.")
