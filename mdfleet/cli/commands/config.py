"""The `config show`, `config set` and `config unset` commands."""

from __future__ import annotations

from typing import Any

import click

from mdfleet.api import settings
from mdfleet.cli import common
from mdfleet.cli.settings_editing import as_toml, toml_key, warn_of_likely_mistakes, write_settings


@click.group()
def config() -> None:
    """Show or change the settings in mdfleet.toml.

    \b
      mdfleet config show
      mdfleet config set max_concurrent=10 check='pytest -q'
      mdfleet config set 'agents.mine.command=["./my-agent"]'
      mdfleet config unset budget
    """


@config.command()
@common.queue_option
@common.json_option
def show(as_json: bool) -> None:
    """Print every setting, defaults included."""
    data = settings.read(common.open_session())
    common.print_result(data, as_json, "\n".join(_dotted_lines(data)))


@config.command("set")
@common.queue_option
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
def set_(pairs: tuple[str, ...]) -> None:
    """Change settings. A running supervisor picks them up at once."""
    if len(pairs) == 2 and "=" not in pairs[0]:  # `config set KEY VALUE` is accepted too.
        pairs = ("=".join(pairs),)
    changes: dict[str, str | None] = {}
    for pair in pairs:
        key, equals_sign, value = pair.partition("=")
        if not equals_sign:
            raise click.UsageError(f"{pair} is not KEY=VALUE. Quote a value that has spaces: check='pytest -q'")
        changes[key.strip()] = value
    _change(changes)


@config.command()
@common.queue_option
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
def unset(keys: tuple[str, ...]) -> None:
    """Put settings back to their defaults."""
    _change(dict.fromkeys(keys))


def _dotted_lines(table: dict[str, Any], prefix: str = "") -> list[str]:
    lines = []
    for key, value in table.items():
        name = prefix + toml_key(key)
        if isinstance(value, dict):
            lines += _dotted_lines(value, f"{name}.")
        elif value is None:
            lines.append(f"# {name} is not set")
        else:
            lines.append(f"{name} = {as_toml(value)}")
    return lines


def _change(changes: dict[str, str | None]) -> None:
    with common.changing_board() as board:
        write_settings(board, changes)
    if "agent" in changes or "target" in changes:
        warn_of_likely_mistakes(board.layout)
    for key, value in changes.items():
        if value is None:
            common.say(f"{key} is unset")
        else:
            common.say(f"{key} = {value}")
