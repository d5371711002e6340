"""Setting the demo up, and playing the person who answers its question."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from mdfleet import words
from mdfleet.config.loader import with_settings
from mdfleet.config.settings import BUILT_IN_AGENTS
from mdfleet.demo import script, tour
from mdfleet.errors import MdfleetError
from mdfleet.git.command import NO_HOOKS, OWN_IDENTITY, Git
from mdfleet.model.events import Event
from mdfleet.model.states import Block
from mdfleet.store import create
from mdfleet.store.board import Board
from mdfleet.system import files

_PYTHON = shlex.quote(sys.executable)


def shop(folder: Path, agent: str | None, variables: Sequence[str]) -> Board:
    board = _build(folder / "shop", script.PROJECT, f"{_PYTHON} -m unittest", agent, variables)
    _write(board.layout.lanes, {f"{lane}.md": text for lane, text in script.LANES.items()})
    _write(board.layout.root / "todo", {f"{task}.md": scene.text for task, scene in script.SCENES.items()})
    return board


def experiment(folder: Path, agent: str | None, variables: Sequence[str]) -> Board:
    board = _build(folder / "tour", tour.PROJECT, f"{_PYTHON} -c 'import build, improve'", agent, variables)
    task = tour.TASK.format(metric=json.dumps(f"{_PYTHON} eval.py", ensure_ascii=False), trials=len(tour.IDEAS))
    _write(board.layout.root / "todo", {f"{tour.TASK_ID}.md": task})
    return board


def _build(project: Path, contents: dict[str, str], check: str, agent: str | None, variables: Sequence[str]) -> Board:
    if agent and agent not in BUILT_IN_AGENTS:
        raise MdfleetError(f"unknown agent {agent}", words.suggest(agent, BUILT_IN_AGENTS))
    if files.names_in(project.parent):
        raise MdfleetError(f"{project.parent} is not empty", "Give --dir a new folder.")
    _write(project, contents)
    git = Git(project, NO_HOOKS)
    git("init", "--quiet", "--template=", "--initial-branch=main")
    git("config", "commit.gpgsign", "false")  # a scratch project is not worth a passphrase
    git("add", "--all", "--force")
    git("commit", "--quiet", f"--message=Start the {project.name}", env=OWN_IDENTITY)

    board = create.init(project, central=False, by="the demo").board
    name = agent or "scripted"
    settings = {
        "agent": name,
        "max_concurrent": "4",
        "settle": "1s",
        "check": check,
    }
    if agent is None:
        settings["agents.scripted.command"] = json.dumps([sys.executable, "-m", "mdfleet.demo.scripted_agent"])
    settings |= {f"agents.{name}.env.{variable}": f"${variable}" for variable in variables}
    files.atomic_write(board.layout.settings, with_settings(board.layout.settings.read_bytes(), settings))
    return board


def answer_questions(board: Board, tell: Callable[[str], None]) -> None:
    """Type into each task's first question, exactly as a person would."""
    answered = set()

    def listen(event: Event) -> None:
        if board.record(event.task).question.kind is Block.QUESTION and event.task not in answered:
            answered.add(event.task)
            answer = script.ANSWER if event.task == "shipping" else "Use your judgement."
            tell(f"You would now open queue/{event.target} and type an answer. The demo types: {answer}")
            files.append(board.layout.root / event.target, f"{answer}\n".encode())

    board.listeners.append(listen)


def _write(folder: Path, contents: dict[str, str]) -> None:
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        files.atomic_write(folder / name, text, durable=False)
