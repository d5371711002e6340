from __future__ import annotations

import json
import textwrap
from typing import Any

import click

from mdfleet.api import keys as task_keys
from mdfleet.api.errors import BadInput, BadUsage
from mdfleet.cli import common
from mdfleet.cli.key_options import KEY_FLAGS, WORKFLOW_FLAGS, key_options
from mdfleet.model import experiment

_EXPERIMENT_KEYS = [key for key in experiment.READERS if key not in WORKFLOW_FLAGS]
_REPEATABLE = ("depends_on", "paths", "labels", "needs", "agent", "artifacts", "track", "limits", "prefer")
_EXPERIMENT_FLAGS = ", ".join(task_keys.flag_of(key) for key in _EXPERIMENT_KEYS)
_EPILOG = f"An experiment needs --metric, --goal and --paths. It also takes {_EXPERIMENT_FLAGS}."


@click.command(epilog="\b\n" + textwrap.fill(_EPILOG, 76, break_on_hyphens=False))
@common.queue_option
@click.argument("title_words", metavar="TITLE", nargs=-1)
@click.option("--title", help="The title, in place of TITLE.")
@click.option("--description", "-d", metavar="TEXT", help="The task's text; - reads standard input.")
@click.option("--attach", metavar="FILE", multiple=True, help="A picture, log or other file for the agent. Repeatable.")
@key_options(KEY_FLAGS, _REPEATABLE)
@click.option("--spec", is_flag=True, help="Make it a spec: plan it in steps, and split it into tasks.")
@click.option("--auto", is_flag=True, help="With --spec: stop for no approval.")
@key_options([*WORKFLOW_FLAGS, *_EXPERIMENT_KEYS], _REPEATABLE)
@click.option("--wait", is_flag=True, help="Inside a run: park this task until the new one has landed.")
@click.option("--many", is_flag=True, help="File a JSON array of tasks from standard input: all, or none.")
@common.json_option
def add(
    title_words: tuple[str, ...], title: str | None, description: str | None, many: bool, as_json: bool, **flags: Any
) -> None:
    """File a task, and print its id.

    \b
      mdfleet add "Fix the login page"
      mdfleet add "List orders" --lane api --depends-on orders-table --check 'pytest tests/api'
      mdfleet add "Fix the broken layout" --attach shot.png --attach console.log
      git diff | mdfleet add "Review this change" -d -
      mdfleet add "Let customers export their orders" --spec
      mdfleet add "Speed up the parser" --agent claude,codex --pick cheapest
      mdfleet add "Raise the accuracy" --metric 'python eval.py' --goal max --paths model.py
      echo '[{"name": "a", "title": "Make it"}, {"title": "Use it", "depends_on": "a"}]' | mdfleet add --many
    """
    if many:
        if title_words or title or description or any(flags.values()):
            raise click.UsageError("With --many, each task's title and keys go in the JSON on standard input.")
        _add_many(as_json)
        return
    if bool(title_words) == bool(title):
        raise click.UsageError('Give one title: mdfleet add "Fix the login page"')
    title = common.text_argument(title or title_words)
    description = common.text_argument(description)
    keys = _keys_from(flags)
    fleet = common.open_fleet()
    try:
        if as_json:
            common.print_json(fleet.add(title, description, **keys))
        else:
            common.say(fleet.enqueue(title, description, **keys))
    except BadUsage as error:
        raise click.UsageError(str(error)) from None


def _add_many(as_json: bool) -> None:
    try:
        given = json.loads(common.text_argument("-"))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"standard input is not JSON: {error}", "`mdfleet add --help` has an example.") from None
    filed = common.open_fleet().add_many(given)
    common.print_result(filed, as_json, "\n".join(task.id for task in filed))


def _keys_from(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that were given, in the order in which they are written into the task's file."""
    keys = {}
    for key in ("spec", "auto", *KEY_FLAGS, *WORKFLOW_FLAGS, *_EXPERIMENT_KEYS, "attach", "wait"):
        if flags[key]:
            keys[key] = flags[key]
    for key in _REPEATABLE:
        if key in keys:
            keys[key] = _split_at_commas(keys[key])
    if len(keys.get("agent", ())) == 1:
        keys["agent"] = keys["agent"][0]
    return keys


def _split_at_commas(given: tuple[str, ...]) -> list[str]:
    items = []
    for text in given:
        items += task_keys.items(text)
    return list(dict.fromkeys(items))
