from __future__ import annotations

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and task ids.

    \b
      eval "$(mdfleet completion bash)"    # in ~/.bashrc, or with zsh in ~/.zshrc
      mdfleet completion fish | source     # in config.fish
    """
    from click.shell_completion import get_completion_class

    completer_class = get_completion_class(shell)
    assert completer_class
    root_command = click.get_current_context().find_root().command
    click.echo(completer_class(root_command, {}, "mdfleet", "_MDFLEET_COMPLETE").source())
