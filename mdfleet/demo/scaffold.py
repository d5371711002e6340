"""Create a demo's repository and queue, and answer and follow up in the user's place."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from mdfleet import words
from mdfleet.config.agent_types import BUILT_IN
from mdfleet.config.editor import change_settings
from mdfleet.demo import shop_project, tour_project
from mdfleet.errors import MdfleetError
from mdfleet.git.command import NO_HOOKS, OWN_IDENTITY, Git
from mdfleet.model.events import Event
from mdfleet.model.states import Block, State
from mdfleet.model.verbs import Verb
from mdfleet.store import create
from mdfleet.store.board import Board
from mdfleet.system import files

_PYTHON = shlex.quote(sys.executable)


def create_shop(folder: Path, agent: str | None, variables: Sequence[str]) -> Board:
    """Create the shop in `folder`. `agent` is None for the scripted agent. `variables` are passed to the agent."""
    board = _create_project(folder / "shop", shop_project.PROJECT, f"{_PYTHON} -m unittest", agent, variables)
    lanes = {f"lanes/{name}.md": text for name, text in shop_project.LANES.items()}
    tasks = {f"todo/{task_id}.md": task.text for task_id, task in shop_project.TASKS.items()}
    _write_files(board.layout.root, lanes | tasks)
    return board


def create_experiment(folder: Path, agent: str | None, variables: Sequence[str]) -> Board:
    """Create the round trip's project in `folder`, with its experiment in `todo/`."""
    check = f"{_PYTHON} -c 'import build, improve'"
    board = _create_project(folder / "tour", tour_project.PROJECT, check, agent, variables)
    metric = json.dumps(f"{_PYTHON} eval.py", ensure_ascii=False)
    task = tour_project.TASK.format(metric=metric, trials=len(tour_project.IDEAS))
    _write_files(board.layout.root / "todo", {f"{tour_project.TASK_ID}.md": task})
    return board


def answer_questions(board: Board, show: Callable[[str], None]) -> None:
    """Answer each task's first question by appending to its file, as a user would."""
    answered = set()

    def on_event(event: Event) -> None:
        if board.record(event.task).question.kind is not Block.QUESTION or event.task in answered:
            return
        answered.add(event.task)
        answer = shop_project.ANSWER if event.task == "shipping" else "Use your judgement."
        show(f"You would now open queue/{event.target} and type an answer. The demo types: {answer}")
        files.append(board.layout.root / event.target, f"{answer}\n".encode())

    board.listeners.append(on_event)


def follow_up(board: Board, show: Callable[[str], None]) -> None:
    """Ask for more of a finished task by typing into its file and moving that back, as a user would."""
    texts = {task_id: task.follow_up.text for task_id, task in shop_project.TASKS.items() if task.follow_up}

    def on_event(event: Event) -> None:
        if event.verb != Verb.FINISHED or event.task not in texts:
            return
        text = texts.pop(event.task)
        show(f"For more, you would type into queue/{event.target} and move it to todo/. The demo types: {text}")
        file = board.layout.root / event.target
        files.append(file, f"\n{text}\n".encode())
        file.rename(board.layout.folders[State.TODO] / file.name)

    board.listeners.append(on_event)


def _create_project(
    project: Path, contents: dict[str, str], check: str, agent: str | None, variables: Sequence[str]
) -> Board:
    if agent and agent not in BUILT_IN:
        raise MdfleetError(f"unknown agent {agent}", words.suggest(agent, BUILT_IN))
    if files.list_folder(project.parent):
        raise MdfleetError(f"{project.parent} is not empty", "Give --dir a new folder.")

    _write_files(project, contents)
    git = Git(project, NO_HOOKS)
    git("init", "--quiet", "--template=", "--initial-branch=main")
    git("config", "commit.gpgsign", "false")  # The demo must not ask for the user's passphrase.
    git("add", "--all", "--force")
    git("commit", "--quiet", f"--message=Start the {project.name}", env=OWN_IDENTITY)
    board = create.init(project, central=False, by="the demo").board

    name = agent or "scripted"
    settings = {"agent": name, "max_concurrent": "4", "settle": "1s", "check": check}
    if agent is None:
        settings["agents.scripted.command"] = json.dumps([sys.executable, "-m", "mdfleet.demo.scripted_agent"])
    for variable in variables:
        settings[f"agents.{name}.env.{variable}"] = f"${variable}"
    files.atomic_write(board.layout.settings, change_settings(board.layout.settings.read_bytes(), settings))
    return board


def _write_files(folder: Path, contents: dict[str, str]) -> None:
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        files.atomic_write(folder / name, text, durable=False)
