from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys

import click

from mdfleet import words
from mdfleet.cli import common
from mdfleet.config.layout import Layout
from mdfleet.errors import MdfleetError


@click.command()
@common.queue_option
@common.id_argument
@click.option("--here", is_flag=True, help="Under tmux, use this window instead of a new one.")
def attach(task_id: str, here: bool) -> None:
    """Pause a task and open its conversation in its worktree.

    It goes back to the fleet when you leave, or is handed in if `mdfleet done` was run. An agent with no
    conversation gives you a shell.

    \b
      mdfleet attach list-orders
    """
    from mdfleet.api import by_hand

    session = common.open_user_session()
    task_id = by_hand.require_attachable(session, task_id)
    if os.environ.get("TMUX") and shutil.which("tmux") and not here:
        _open_tmux_window(session.layout, task_id)
        common.say(f"Opened {task_id} in a new tmux window.")
    else:
        outcome = by_hand.attach(session, task_id, common.say)
        common.say(f"{task_id} {outcome}.")


def _open_tmux_window(layout: Layout, task_id: str) -> None:
    # The window gets the tmux server's environment, so the variables that locate the queue and the agent are passed.
    environment = ["env", f"MDFLEET_HOME={layout.home}", f"PATH={os.environ.get('PATH', os.defpath)}"]
    command = [sys.executable, "-P", "-m", "mdfleet", "attach", "--here", "--queue", str(layout.root), "--", task_id]
    script = f"{shlex.join([*environment, *command])} || {{ echo 'Press Enter to close.'; read -r _; }}"
    name = words.one_line(task_id, 30).replace("#", "")  # tmux would read a # as the start of a format.
    tmux = subprocess.run(["tmux", "new-window", "-n", name, "sh", "-c", script], capture_output=True, text=True)
    if tmux.returncode:
        raise MdfleetError(f"tmux would not open a window: {words.one_line(tmux.stderr)}", "Use --here.")
