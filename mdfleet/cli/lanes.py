"""`lanes`, `lanes suggest` and `lanes remove`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mdfleet import words
from mdfleet.cli.common import acting, json_option, open_board, person, print_json, queue_option, say, warn
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import globs
from mdfleet.model.verbs import Verb
from mdfleet.onboarding import lane_drafts
from mdfleet.reports import lane_map
from mdfleet.runs.edit_guard import protected_paths
from mdfleet.store.board import Board
from mdfleet.store.view import View
from mdfleet.system import files


@click.group(invoke_without_command=True)
@queue_option
@json_option
def lanes(as_json: bool) -> None:
    """Show who owns, holds and waits for which paths.

    \b
      mdfleet lanes
      mdfleet lanes suggest --dry-run
    """
    if click.get_current_context().invoked_subcommand:
        return
    board = open_board()
    for problem in load_config(board.layout).problems:
        warn(f"Warning: {problem}")
    found = lane_map.describe(View(board), _tracked(board))
    print_json(found) if as_json else _show(found)


def _repo(board: Board) -> str | None:
    project = load_config(board.layout).project or locate.project_of(Path.cwd())
    return str(project) if project else None


def _tracked(board: Board) -> list[str]:
    repo = _repo(board)
    return pool_of(board.layout, repo).repo.git.fields("ls-files", "-z") if repo else []


def _show(found: dict[str, Any]) -> None:
    from mdfleet.cli import tables

    rows = [
        [lane["name"], lane["agent"] or "", *(words.listing(lane[key], 8) for key in ("owns", "holders", "waiters"))]
        for lane in found["lanes"]
    ]
    if rows:
        tables.show(tables.table(["LANE", "AGENT", "OWNS", "HELD BY", "WAITING"], rows, ["OWNS", "HELD BY", "WAITING"]))
    else:
        say("No lanes. `mdfleet lanes suggest` drafts some.")
    sections = {
        "Held": [f"{holder['id']}: {words.listing(holder['paths'], 8)}" for holder in found["holders"]],
        "Waiting": [f"{waiter['id']}: {waiter['why']}" for waiter in found["waiters"]],
        "Overlaps": [f"{' and '.join(o['lanes'])}: {' meets '.join(o['patterns'])}" for o in found["overlaps"]],
        "Unowned": [words.listing(found["unowned"], 40)] if found["unowned"] else [],
    }
    for title, lines in sections.items():
        if lines:
            say(f"\n{title}\n" + "\n".join(f"  {line}" for line in lines))


@lanes.command()
@queue_option
@click.option("--dry-run", is_flag=True, help="Print the drafts and write nothing.")
@json_option
def suggest(dry_run: bool, as_json: bool) -> None:
    """Draft lane files from the layout and from which files change together.

    Lanes that exist are left alone. A lane binds only the tasks that name it.
    """
    with acting() as board:
        repo = _repo(board)
        if repo is None:
            raise MdfleetError("there is no repository to draft lanes for", "Run this inside one.")
        config = load_config(board.layout)
        settings = config.settings.for_repo(repo)
        owned = [pattern for lane in config.lanes.values() for pattern in lane.owns]
        spoken_for = [*owned, *settings.shared, *protected_paths(board.layout, repo, settings)]
        free = [path for path in _tracked(board) if not globs.matches(spoken_for, path)]
        commits = lane_drafts.recent_changes(pool_of(board.layout, repo).repo)
        drafts, shared = lane_drafts.suggest(free, commits, config.lanes, owned)
        folder = board.layout.make(board.layout.lanes)
        drafts = [draft for draft in drafts if not (folder / f"{draft.name}.md").exists()]
        if drafts and not dry_run:
            for draft in drafts:
                files.atomic_write(folder / f"{draft.name}.md", draft.text)
            board.note("", Verb.GIVEN_LANES, person(), words.listing(draft.name for draft in drafts))
    if as_json:
        print_json({"lanes": [{"name": draft.name, "owns": draft.owns} for draft in drafts], "shared": shared})
        return
    for draft in drafts:
        say(f"{'Would write' if dry_run else 'Wrote'} lanes/{draft.name}.md: {words.listing(draft.owns, 8)}")
    say("Edit them to taste; their text goes to each task in the lane." if drafts else "Nothing to add.")
    if shared:
        say(f"No one lane could own these, so consider them for `shared`: {words.listing(shared, 10)}")


@lanes.command()
@queue_option
@click.argument("name")
def remove(name: str) -> None:
    """Remove a lane. Deleting its file is not enough: that could be an accident, so its last contents stay in use."""
    with acting() as board, board.locked():
        lane = load_config(board.layout).lane(name)
        if lane is None:
            raise MdfleetError(f"no lane {name}", words.suggest(name, load_config(board.layout).lanes))
        for folder in (board.layout.lanes, board.layout.last_good / "lanes"):
            for file in files.names_in(folder):
                if file.lower() == f"{lane.name.lower()}.md":
                    (folder / file).unlink()
        board.note("", Verb.EDITED, person(), f"removed lane {lane.name}")
        entries = board.scan().entries.values()
        left = [task_file.id for task_file in entries if (task_file.task.lane or "").lower() == lane.name.lower()]
    say(f"Removed lane {lane.name}.")
    if left:
        warn(f"These tasks still name it, and cannot land until that is changed: {words.listing(sorted(left), 10)}")
