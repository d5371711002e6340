from __future__ import annotations

import click

from mdfleet.api import settings
from mdfleet.cli import common
from mdfleet.cli.render import toml_text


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
    common.print_result(data, as_json, "\n".join(toml_text.dotted_lines(data)))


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


def _change(changes: dict[str, str | None]) -> None:
    session = common.open_user_session()
    with session.changing("config") as board:
        settings.write(board, changes, session.by)
    if "agent" in changes or "target" in changes:
        session.warn_of_problems(settings.likely_mistakes(session.layout))
    for key, value in changes.items():
        if value is None:
            common.say(f"{key} is unset")
        else:
            common.say(f"{key} = {value}")
