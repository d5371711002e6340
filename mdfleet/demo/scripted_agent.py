"""The demo's stand-in for a model. It is a plain command, and uses only what any agent is given."""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path

from mdfleet.demo.shop_project import TASKS, DemoTask
from mdfleet.demo.tour_project import IDEAS, Idea

_SECONDS_PER_FILE = 0.5  # The agent is slowed down so that the user has something to watch.


def main() -> None:
    trial = os.environ.get("MDFLEET_TRIAL")
    if trial:
        _try_idea(IDEAS[int(trial) - 1])
    else:
        _work_on(TASKS[os.environ["MDFLEET_TASK"]])


def _try_idea(idea: Idea) -> None:
    for name, text in idea.files.items():
        Path(name).write_text(text, encoding="utf-8")
    _run("mdfleet", "done", idea.hypothesis)


def _work_on(task: DemoTask) -> None:
    task_text = Path(os.environ["MDFLEET_RUN"], "TASK.md").read_text(encoding="utf-8")
    if task.follow_up and task.follow_up.text in task_text:
        task = task.follow_up
    if task.ask_arguments and "## Answer" not in task_text:
        _run("mdfleet", "ask", *task.ask_arguments)
        return

    was_handed_back = "## Message" in task_text
    if task.mistake and not was_handed_back:
        _write_slowly(task.files | task.mistake)
        _run("mdfleet", "done", "Done, I think.")
        return

    if was_handed_back:
        print("reading why the work came back", flush=True)
        for name in task.mistake.keys() - task.files.keys():
            _run("git", "checkout", "--quiet", "main", "--", name)
    _write_slowly(task.files)
    _run("mdfleet", "done", task.summary)


def _write_slowly(files: dict[str, str]) -> None:
    for name, text in files.items():
        print(f"writing {name}", flush=True)
        time.sleep(_SECONDS_PER_FILE)
        Path(name).write_text(text, encoding="utf-8")


def _run(*command: str) -> None:
    subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
