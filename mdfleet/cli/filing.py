"""`add`: filing a task, by a person or from inside a run."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import click

from mdfleet.cli import common
from mdfleet.cli.common import F, json_option, queue_option
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.config.settings import real_path
from mdfleet.errors import MdfleetError
from mdfleet.model import experiment, values
from mdfleet.store import actions
from mdfleet.store.attachments import filing as attaching
from mdfleet.store.board import Board
from mdfleet.store.run_folder import Request, RunFolder
from mdfleet.system import files

KEY_FLAGS = {
    "priority": ("0-4", "0 (first) to 4, P1, high, low and so on."),
    "depends_on": ("ID", "A task that must be done first. Repeatable."),
    "lane": ("NAME", "The lane that it owns."),
    "paths": ("GLOB", "Paths that it owns. Repeatable."),
    "agent": ("NAME", "The agent to run."),
    "model": ("NAME", "The agent's model."),
    "check": ("COMMAND", "Must pass, besides the queue's check."),
    "land": ("HOW", "merge, review or branch."),
    "plan": ("approve", "Wait for a yes to the plan before any edit."),
    "repo": ("DIR", "The repository, if not the queue's."),
    "target": ("BRANCH", "The branch to land on."),
    "dir": ("DIR", "The subfolder in which the agent starts."),
    "budget": ("AMOUNT", "Like '$2', or 500k tokens."),
    "timeout": ("TIME", "For each run, like 30m."),
    "attempts": ("N", "Failed runs before it is blocked."),
    "not_before": ("WHEN", "Like 22:00 or '2027-01-31 09:00'."),
    "labels": ("LABEL", "Repeatable."),
    "parent": ("ID", "The task that this is part of."),
}
WORKFLOW_FLAGS = {
    "pick": ("HOW", "With several agents: land the cheapest, fastest or smallest."),
    "metric": ("COMMAND", "Make it an experiment: the last number printed is the score."),
    "goal": ("max|min", "Which way the score should go."),
}
_EXPERIMENT_KEYS = [key for key in experiment.READERS if key not in WORKFLOW_FLAGS]  # the help only names these
_LISTS = ("depends_on", "paths", "labels", "needs")
_OTHER_NAMES = {"agent": ["--coder"], "labels": ["--label"], "paths": ["--path"], "priority": ["-p"]}
# An agent must not be able to file its way around a review, or into another repository.
_INHERITED = ("repo", "target", "land", "plan")


def key_flags(*keys: str, lists: Collection[str] = _LISTS) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for key in reversed(keys):
            flags = [_flag(key), *_OTHER_NAMES.get(key, []), key]
            metavar, text = (KEY_FLAGS | WORKFLOW_FLAGS).get(key, (None, None))
            text = (
                f"{text} Several, repeated or with commas, are compared." if key == "agent" and key in lists else text
            )
            option = click.option(*flags, metavar=metavar, help=text, hidden=not text, multiple=key in lists)
            function = option(function)
        return function

    return decorate


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


_MORE_FLAGS = (
    f"An experiment needs --metric, --goal and --paths. It also takes {', '.join(map(_flag, _EXPERIMENT_KEYS))}."
)


@click.command(epilog="\b\n" + textwrap.fill(_MORE_FLAGS, 76, break_on_hyphens=False))
@queue_option
@click.argument("words", metavar="TITLE", nargs=-1)
@click.option("--title", help="The title, in place of TITLE.")
@click.option("--description", "-d", metavar="TEXT", help="The task's text; - reads standard input.")
@click.option("--attach", metavar="FILE", multiple=True, help="A picture, log or other file for the agent. Repeatable.")
@key_flags(*KEY_FLAGS, lists=(*_LISTS, "agent"))
@click.option("--spec", is_flag=True, help="Make it a spec: plan it in steps, and split it into tasks.")
@click.option("--auto", is_flag=True, help="With --spec: stop for no approval.")
@key_flags(*WORKFLOW_FLAGS, *_EXPERIMENT_KEYS)
@click.option("--wait", is_flag=True, help="Inside a run: park this task until the new one has landed.")
@json_option
def add(
    words: tuple[str, ...], title: str | None, description: str | None, wait: bool, as_json: bool, **flags: Any
) -> None:
    """File a task, and print its id.

    \b
      mdfleet add "Fix the login page"
      mdfleet add "List orders" --lane api --depends-on orders-table --check 'pytest tests/api'
      mdfleet add "Fix the broken layout" --attach shot.png --attach console.log
      git diff | mdfleet add "Review this change" -d -
      mdfleet add "Let customers export their orders" --spec
      mdfleet add "Speed up the parser" --agent claude,codex --pick cheapest
      mdfleet add "Raise the accuracy" --metric 'python eval.py' --goal max --paths model.py
    """
    if bool(words) == bool(title):
        raise click.UsageError('Give one title: mdfleet add "Fix the login page"')
    file_task(common.text_argument(title or " ".join(words)), common.text_argument(description), flags, wait, as_json)


def file_task(title: str, description: str, flags: dict[str, Any], wait: bool, as_json: bool) -> None:
    keys = _keys(flags)
    attached = attaching.read(map(Path, flags.get("attach", ())))
    if run := common.current_run():
        task_id = _from_run(run, title, description, keys, attached, wait)
        common.print_json({"id": task_id, "title": title, "state": "todo"}) if as_json else common.say(task_id)
        return
    if wait:
        raise MdfleetError("--wait parks the task that is running, so it works only inside a run", "Use --depends-on.")
    with common.acting() as board:
        task_id, text = actions.draft(board, title, description, _full_ids(board, keys) | _place(board, keys))
        text += attaching.listing(board.layout, task_id, attached)
        attaching.keep(board.layout, task_id, attached)
        board.file(task_id, text.encode(), common.person(), title)
    common.report(board, task_id, as_json, task_id)


def _keys(flags: dict[str, Any]) -> dict[str, Any]:
    keys = {key: flags[key] for key in (*KEY_FLAGS, *WORKFLOW_FLAGS, *_EXPERIMENT_KEYS) if flags.get(key)}
    for key in keys.keys() & {*_LISTS, "agent"}:
        keys[key] = list(dict.fromkeys(item for typed in keys[key] for item in values.Raw(typed, []).items()))
    # Outside their own kind of task these keys would be taken for the user's, and silently do nothing.
    if flags.get("auto") and not flags.get("spec"):
        raise click.UsageError("--auto is for a spec. Add --spec.")
    if "pick" in keys and len(keys.get("agent", ())) < 2:
        raise click.UsageError("--pick chooses among agents. Name two or more: --agent claude,codex")
    if "metric" not in keys and (stray := next((key for key in experiment.READERS if key in keys), None)):
        raise click.UsageError(f"{_flag(stray)} is for an experiment. Add --metric.")
    if len(keys.get("agent", ())) == 1:
        keys["agent"] = keys["agent"][0]
    return ({"kind": "spec"} if flags.get("spec") else {}) | ({"auto": "true"} if flags.get("auto") else {}) | keys


def _full_ids(board: Board, keys: dict[str, Any]) -> dict[str, Any]:
    def full(typed: str) -> str:
        try:
            return typed if board.record(values.task_id(typed)).state else actions.resolve(board, typed).id
        except actions.NoSuchTask:
            common.warn(f"Note: there is no task {typed} yet.")
            return typed

    resolved = {
        "depends_on": list(map(full, keys.get("depends_on", []))),
        "parent": "parent" in keys and full(keys["parent"]),
    }
    return keys | {key: value for key, value in resolved.items() if value}


def _place(board: Board, keys: dict[str, Any]) -> dict[str, str]:
    """The repository and subfolder, where the queue does not imply them."""
    if "repo" in keys:
        project = locate.project_of(Path(real_path(keys["repo"])))
        if project is None or not os.path.isdir(real_path(keys["repo"])):
            raise MdfleetError(f"{keys['repo']} is not a git repository", "Correct --repo.")
        return {"repo": str(project)}
    if not board.layout.central:
        return {}
    here = Path.cwd()
    checkout = None if here.is_relative_to(board.layout.root) else locate.checkout_of(here)
    if checkout is None:
        if load_config(board.layout).project:
            return {}
        raise MdfleetError("the central queue needs to know the repository", "Run this inside one, or give --repo.")
    subfolder = here.relative_to(checkout).as_posix()
    if subfolder != "." and keys.keys() & {"paths", "check", "metric"}:
        common.warn(f"Note: the agent starts in {subfolder}/, but paths and commands count from the repository's root.")
    return {"repo": str(locate.project_of(here)), "dir": keys.get("dir") or ("" if subfolder == "." else subfolder)}


def _from_run(
    run: RunFolder, title: str, description: str, keys: dict[str, Any], attached: Mapping[str, bytes], wait: bool
) -> str:
    from mdfleet.runs.requests import check_may_file

    board = common.open_board()
    parent = board.require(run.task_id)
    inherited = {key: getattr(parent.task, key) for key in _INHERITED}
    if clash := next(
        (key for key in _INHERITED if keys.get(key) not in (None, inherited[key], "review", "approve")), None
    ):
        raise MdfleetError(f"a task filed from a run takes `{clash}` from its parent", f"Leave out --{clash}.")
    pending = {request.task for _, request in run.requests() if request.kind == "add"}
    record = board.record(run.task_id)
    check_may_file(record, load_config(board.layout).settings, len(pending - set(record.relations.children)))
    task_id, text = actions.draft(board, title, description, inherited | keys | {"parent": parent.id})
    if wait and parent.id in keys.get("depends_on", []):
        raise MdfleetError("with --wait, the two tasks would wait for each other", "Leave out one of the flags.")
    text += attaching.listing(board.layout, task_id, attached)
    for name, data in attached.items():
        run.sent_files(task_id).mkdir(parents=True, exist_ok=True)
        files.atomic_write(run.sent_files(task_id) / name, data)
    run.post(Request("add", text, task_id, wait))
    if wait:
        common.warn(f"Stop now. You are resumed, with your work, once {task_id} has landed.")
    return task_id
