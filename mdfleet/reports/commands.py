"""The commands that a report suggests."""

import shlex


def task_command(name: str, task_id: str) -> str:
    """The mdfleet command with this name for this task, quoted for a shell."""
    if task_id.startswith("-"):
        return shlex.join(["mdfleet", name, "--", task_id])
    return shlex.join(["mdfleet", name, task_id])
