"""Describe the installed command's subcommands, arguments and flags, as short sentences."""

from importlib.metadata import entry_points
from unittest import mock

import click


def describe():
    """For each command, what it accepts and what it requires."""
    (script,) = entry_points(group="console_scripts", name="mdfleet")
    # The entry point calls `main` on the top command, which is how to find that without knowing its module.
    with mock.patch.object(click.Command, "main", autospec=True) as main, mock.patch("gc.freeze"):
        script.load()()
    return dict(_walk("mdfleet", main.call_args.args[0]))


def _walk(name, command):
    context = click.Context(command, **command.context_settings)
    accepts = []
    requires = []
    position = 0
    for parameter in command.get_params(context):
        if isinstance(parameter, click.Argument):
            position += 1
            label = f"argument {position}"
            accepts.append(label)
        else:
            label = max(parameter.opts, key=len)
            for flag in [*parameter.opts, *parameter.secondary_opts]:
                accepts.append(f"{flag} alone" if parameter.is_flag else f"{flag} VALUE")
        if parameter.multiple or parameter.nargs == -1:
            accepts.append(f"{label} repeated")
        if parameter.required:
            requires.append(label)
        for choice in getattr(parameter.type, "choices", ()):
            accepts.append(f"{label} = {choice}")

    is_group = isinstance(command, click.Group)
    if is_group and not command.invoke_without_command:
        requires.append("a subcommand")
    yield name, {"accepts": sorted(accepts), "requires": requires}
    if is_group:
        for subcommand in command.list_commands(context):
            yield from _walk(f"{name} {subcommand}", command.get_command(context, subcommand))
