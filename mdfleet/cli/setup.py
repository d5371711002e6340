"""`config` and `completion`."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

from mdfleet.agents import registry
from mdfleet.cli.common import acting, json_option, open_board, person, print_json, queue_option, say, warn
from mdfleet.config.loader import load_config, with_settings
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model.verbs import Verb
from mdfleet.store.board import Board
from mdfleet.system import files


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
@queue_option
@json_option
def show(as_json: bool) -> None:
    """Print every setting, defaults included."""
    loaded = load_config(open_board().layout)
    for problem in loaded.problems:
        warn(f"Warning: {problem}")
    data: dict[str, Any] = dataclasses.asdict(loaded.settings)
    data["budget"] = loaded.settings.budget and str(loaded.settings.budget)
    data["repos"] = loaded.settings.repos
    for agent in data["agents"].values():
        del agent["name"]
    if as_json:
        print_json(data)
    else:
        say("\n".join(_lines("", data)))


def _lines(prefix: str, table: dict[str, Any]) -> list[str]:
    lines = []
    for key, value in table.items():
        name = prefix + _key(key)
        if isinstance(value, dict):
            lines += _lines(f"{name}.", value)
        elif value is None:
            lines.append(f"# {name} is not set")
        else:
            lines.append(f"{name} = {as_toml(value)}")
    return lines


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else as_toml(key)


def as_toml(value: object) -> str:
    """A value as it would be typed into the file."""
    if isinstance(value, dict):
        pairs = [f"{_key(key)} = {as_toml(item)}" for key, item in value.items() if item is not None]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return json.dumps(whole, ensure_ascii=False, default=str)


@config.command("set")
@queue_option
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
def set_(pairs: tuple[str, ...]) -> None:
    """Change settings. A running supervisor picks them up at once."""
    if len(pairs) == 2 and "=" not in pairs[0]:
        pairs = ("=".join(pairs),)
    if bad := next((pair for pair in pairs if "=" not in pair), None):
        raise click.UsageError(f"{bad} is not KEY=VALUE. Quote a value that has spaces: check='pytest -q'")
    _change({key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)})


@config.command()
@queue_option
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
def unset(keys: tuple[str, ...]) -> None:
    """Put settings back to their defaults."""
    _change(dict.fromkeys(keys))


def warn_of_slips(board: Board) -> None:
    loaded = load_config(board.layout)
    settings = loaded.settings.for_repo(loaded.project)
    agent = settings.find_agent(settings.agent.partition(":")[0])
    if agent is None:
        warn(f"Warning: there is no agent {settings.agent} yet; give [agents.{settings.agent}] a command.")
    elif program := registry.missing_program(agent, None):
        warn(f"Warning: {program} is not installed. Install it, or choose another: mdfleet config set agent=NAME")
    if loaded.project and settings.target:
        try:
            pool_of(board.layout, loaded.project).repo.tip(settings.target)
        except MdfleetError as error:
            warn(f"Warning: {error}")


def write_settings(board: Board, changes: Mapping[str, str | None]) -> None:
    with board.locked():
        path = board.layout.settings
        old = next((place.read_bytes() for place in (path, board.layout.last_good / path.name) if place.exists()), b"")
        try:
            new = with_settings(old, changes)
        except BadInput as error:
            raise error.without_line() from None
        files.atomic_write(path.resolve(), new if new.strip() else b"# Every key is optional.\n")
        # Values stay out of the message: one may be a secret that is about to be taken out again.
        board.note("", Verb.CONFIGURED, person(), ", ".join(changes))
        if "check" in changes:  # this is no agent's doing, so waiting work need not pass the old one as well
            for task_file in board.scan().entries.values():
                if task_file.record.landing.ready:
                    claim = replace(task_file.record.claim, queue_check=None)
                    board.save_record(task_file.id, replace(task_file.record, claim=claim))


def _change(changes: dict[str, str | None]) -> None:
    with acting() as board:
        write_settings(board, changes)
    if changes.keys() & {"agent", "target"}:
        warn_of_slips(board)
    for key, value in changes.items():
        say(f"{key} is unset" if value is None else f"{key} = {value}")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and task ids.

    \b
      eval "$(mdfleet completion bash)"    # in ~/.bashrc; likewise zsh
      mdfleet completion fish | source     # in config.fish
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(click.get_current_context().find_root().command, {}, "mdfleet", "_MDFLEET_COMPLETE").source())
