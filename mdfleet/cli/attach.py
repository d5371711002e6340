"""`attach`."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys

import click

from mdfleet import words
from mdfleet.cli.common import acting, id_argument, person, queue_option, say
from mdfleet.errors import MdfleetError
from mdfleet.store import actions
from mdfleet.store.audit import history
from mdfleet.store.board import Board


@click.command()
@queue_option
@id_argument()
@click.option("--here", is_flag=True, help="Under tmux, use this window instead of a new one.")
def attach(task_id: str, here: bool) -> None:
    """Pause a task and open its conversation in its worktree.

    It goes back to the fleet when you leave, or is handed in if `mdfleet done` was run. An agent with no
    conversation gives you a shell.

    \b
      mdfleet attach list-orders
    """
    from mdfleet.runs import attach as attaching

    with acting() as board:
        task_file = actions.resolve(board, task_id)
        attaching.check(board, task_file)
        if os.environ.get("TMUX") and shutil.which("tmux") and not here:
            _new_window(board, task_file.id)
        else:
            say(
                f"{task_file.id} {attaching.attach(board, task_file.id, person(), say, lambda: history.commit(board))}."
            )


def _new_window(board: Board, task_id: str) -> None:
    """The window gets the tmux server's environment, so what finds the queue and the agent is passed on."""
    ours = [f"MDFLEET_HOME={board.layout.home}", f"PATH={os.environ.get('PATH', os.defpath)}"]
    again = ["env", *ours, sys.executable, "-P", "-m", "mdfleet", "attach", "--here", "--queue", str(board.layout.root)]
    script = f"{shlex.join([*again, '--', task_id])} || {{ echo 'Press Enter to close.'; read -r _; }}"
    name = words.one_line(task_id, 30).replace("#", "")  # tmux would expand a format
    opened = subprocess.run(["tmux", "new-window", "-n", name, "sh", "-c", script], capture_output=True, text=True)
    if opened.returncode:
        raise MdfleetError(f"tmux would not open a window: {words.one_line(opened.stderr)}", "Use --here.")
    say(f"Opened {task_id} in a new tmux window.")
