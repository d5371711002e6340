from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

import click

from mdfleet.cli import common


@click.command()
@click.argument("show", type=click.Choice(["tasks", "experiment"]), default="tasks")
@click.option("--agent", metavar="NAME", help="Use this real agent, on your account, instead of the scripted one.")
@click.option(
    "--env", "variables", metavar="NAME", multiple=True, help="Pass a variable, such as a billing key, to it."
)
@click.option("--dir", "folder", type=click.Path(path_type=Path), help="An empty folder to work in.")
def demo(show: str, agent: str | None, variables: tuple[str, ...], folder: Path | None) -> None:
    """Watch a small fleet work on a scratch project: tasks, or an experiment.

    It needs no account and no network, and touches nothing outside its folder.

    \b
      mdfleet demo
      mdfleet demo experiment
      mdfleet demo --agent claude
    """
    from mdfleet.cli import demo_runner

    common.refuse_inside_run()
    folder = (folder or Path(tempfile.mkdtemp(prefix="mdfleet-demo-"))).resolve()
    os.environ["MDFLEET_HOME"] = str(folder / "home")
    all_finished = demo_runner.run(show, folder, agent, variables)
    if not all_finished:
        sys.exit(common.NOTHING_TO_DO)
