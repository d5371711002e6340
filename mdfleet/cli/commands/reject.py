from __future__ import annotations

import os

import click

from mdfleet.cli import common, verdict
from mdfleet.errors import MdfleetError


@click.command()
@click.argument("changes", metavar="TEXT...", nargs=-1, required=True)
@common.json_option
def reject(changes: tuple[str, ...], as_json: bool) -> None:
    """As a reviewer, send the work back to its author.

    Say what must change; - reads that from standard input.

    \b
      mdfleet reject "orders.py drops the last page. Fix that, and add a test."
    """
    if not os.environ.get("MDFLEET_RUN"):
        fix = 'To send work back yourself, run: mdfleet answer ID "what to change"'
        raise MdfleetError("`mdfleet reject` is for a reviewer inside its run", fix)
    verdict.post("reject", changes, as_json)
