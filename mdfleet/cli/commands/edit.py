from __future__ import annotations

import shlex
import tempfile

import click

from mdfleet.api.errors import MdfleetError
from mdfleet.cli import common


@click.command()
@common.queue_option
@common.id_argument
@click.argument("source", metavar="[-]", required=False, type=click.Choice(["-"]))
@common.json_option
def edit(task_id: str, source: str | None, as_json: bool) -> None:
    """Change an unfinished task's text in your editor.

    The task may move meanwhile, and what mdfleet appends to it is kept. With -, the new text is read from standard
    input.

    \b
      mdfleet edit list-orders
      mdfleet edit list-orders - < better.md
    """
    fleet = common.open_user_fleet()
    if source:
        task = fleet.edit(task_id, common.text_argument(source))
        common.print_result(task, as_json, f"Saved {task.id}.")
        return

    task_id = fleet.full_id(task_id)
    original = fleet.read(task_id)
    fleet.edit(task_id, original, original=original)  # This changes nothing, but refuses a done task before any typing.
    text = click.edit(original, extension=".md", require_save=False)
    if text is None or text == original:
        common.print_result(fleet.task(task_id), as_json, "Nothing was changed.")
        return
    try:
        task = fleet.edit(task_id, text, original=original)
    except MdfleetError:
        _keep(task_id, text)
        raise
    common.print_result(task, as_json, f"Saved {task.id}.")


def _keep(task_id: str, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="mdfleet-", suffix=".md", delete=False) as file:
        file.write(text)
    command = f"mdfleet edit {shlex.quote(task_id)} - < {shlex.quote(file.name)}"
    common.warn(f"Your text is kept in {file.name}. Once it is right, run: {command}")
