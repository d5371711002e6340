"""The queue topic: unreadable settings, task files that will not run, and `copy` or `link` entries that are missing."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator

from mdfleet import words
from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, abbreviate_home, truncate
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git import copies
from mdfleet.git.command import Git


def findings(inventory: Inventory) -> Iterator[Finding]:
    load_error = inventory.load_error
    if inventory.board is None:
        if load_error:
            yield Finding.from_error(load_error)
        return

    layout = inventory.board.layout
    yield Finding(OK, f"the queue is {abbreviate_home(layout.root)}")
    if load_error:
        yield config_problem(f"{load_error} Until then, the check, lanes and configured agents are not examined.")
    for problem in inventory.config.problems:
        if not problem.startswith("lanes/"):
            yield config_problem(problem)

    will_not_run = [*_ignored_files(inventory), *_invalid_tasks(inventory)]
    yield from truncate(will_not_run, "files will not run", "See them all with `mdfleet status`.")
    with contextlib.suppress(MdfleetError):  # The git topic reports the error.
        yield from _files_tracked_by_project(layout)
    for target in inventory.targets:
        yield from _missing_copies(target)
        yield from _missing_links(target)


def config_problem(problem: str) -> Finding:
    """Split a message of the config loader. Its first sentence is the cause, and the rest is the fix."""
    cause, _, fix = problem.partition(". ")
    return Finding(PROBLEM, cause, fix or "Correct the file.")


def _ignored_files(inventory: Inventory) -> Iterator[Finding]:
    for path, reason in inventory.scan.ignored.items():
        cause, _, advice = reason.partition("; ")
        fix = "Replace it or delete it."
        if advice:
            fix = f"{advice[0].upper()}{advice[1:]}."
        yield Finding(WARNING, f"{path} is ignored: {cause}", fix)


def _invalid_tasks(inventory: Inventory) -> Iterator[Finding]:
    for task_file in inventory.scan.task_files.values():
        if task_file.error:
            yield Finding.from_error(task_file.error, WARNING, about=task_file.place)
        elif not inventory.load_error and (task_file.task.lane or task_file.task.agent):
            try:
                inventory.config.resolve(task_file.task)
            except BadInput as error:  # The lane or the agent is unknown.
                yield Finding.from_error(error, WARNING, about=task_file.place)


def _files_tracked_by_project(layout: Layout) -> Iterator[Finding]:
    """`git clean` skips a nested repository such as the queue, unless the project tracks a file inside it."""
    checkout = locate.checkout_of(layout.root.parent)
    if checkout is None:
        return
    folder = str(layout.root.relative_to(checkout))
    listed = Git(checkout).fields("--literal-pathspecs", "ls-files", "-z", "--", folder)
    tracked = [path for path in listed if path != folder]
    if tracked:
        yield Finding(
            WARNING,
            f"the project tracks {words.listing(tracked, 3)}, so `git clean -fdx` deletes the queue's task files",
            f"Clean with `-e {shlex.quote(folder)}`, or stop tracking them: git rm -r --cached {shlex.quote(folder)}",
        )


def _missing_copies(target: TargetBranch) -> Iterator[Finding]:
    for pattern in target.settings.copy:
        if not copies.untracked_matching(target.repo, [pattern]) and not target.has_file_matching(pattern):
            message = f"`copy` names {pattern}, but {abbreviate_home(target.repo.root)} has no such file"
            yield Finding(WARNING, message, "Create it, or take it out of `copy`.")


def _missing_links(target: TargetBranch) -> Iterator[Finding]:
    folders = target.settings.link
    for folder in folders:
        if not (target.repo.root / folder).is_dir():
            message = f"`link` names {folder}, but {abbreviate_home(target.repo.root)} has no such folder"
            yield Finding(WARNING, message, "Create it, or take it out of `link`. A single file belongs in `copy`.")
    if folders and target.settings.runner == "ray":
        message = f"`link` does not reach Ray nodes, so checks and measurements there lack {words.listing(folders)}"
        yield Finding(WARNING, message, "Keep a copy on each node, and have `setup` link to it.")
