"""The queue's own files: settings, tasks that will not run, and lanes."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator
from itertools import combinations, product

from mdfleet import words
from mdfleet.config import locate
from mdfleet.config.layout import Layout
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, shown
from mdfleet.doctor.subject import Site, Subject
from mdfleet.errors import BadInput, MdfleetError
from mdfleet.git import copies
from mdfleet.git.command import Git
from mdfleet.model import globs

_MOST = 10  # findings of one kind


def findings(subject: Subject) -> Iterator[Finding]:
    if subject.board is None:
        yield from map(Finding.of, filter(None, [subject.trouble]))
        return
    layout = subject.board.layout
    yield Finding(OK, f"the queue is {shown(layout.root)}")
    if subject.trouble:
        yield _unreadable(f"{subject.trouble} Until then, the check, lanes and configured agents go unexamined.")
    yield from _broken(subject, lanes=False)
    yield from _few(list(_idle_files(subject)), "files will not run", "See them all with `mdfleet status`.")
    with contextlib.suppress(MdfleetError):  # told among git's findings
        yield from _tracked(layout)
    for site in subject.sites:
        yield from _copies(site)
        yield from _links(site)


def lanes(subject: Subject) -> Iterator[Finding]:
    every = subject.config.lanes.values()
    found = list(_broken(subject, lanes=True))
    overlaps = [
        Finding(
            WARNING,
            f"lanes {first.name} ({pair[0]}) and {second.name} ({pair[1]}) overlap, so their tasks never run together",
            "Narrow the `owns` of one.",
        )
        for first, second in combinations(every, 2)
        if (pair := next((pair for pair in product(first.owns, second.owns) if globs.overlap(*pair)), None))
    ]
    found += _few(overlaps, "pairs of lanes overlap", "See them all with `mdfleet lanes`.")
    for lane in every if subject.sites else ():
        if unmatched := [pattern for pattern in lane.owns if not any(_on_target(s, pattern) for s in subject.sites)]:
            message = f"lane {lane.name}: no file on the target matches {words.listing(unmatched)}"
            found.append(Finding(WARNING, message, f"Correct lanes/{lane.name}.md, unless the files are yet to come."))
    if found:
        yield from found
    elif every:
        yield Finding(OK, f"{words.plural(len(every), 'lane')}, and no path has two owners")


def _broken(subject: Subject, lanes: bool) -> Iterator[Finding]:
    for problem in subject.config.problems:
        if problem.startswith("lanes/") == lanes:
            yield _unreadable(problem)


def _unreadable(problem: str) -> Finding:
    """The loader tells the cause in its first sentence, and then the fix."""
    cause, _, fix = problem.partition(". ")
    return Finding(PROBLEM, cause, fix or "Mend the file.")


def _idle_files(subject: Subject) -> Iterator[Finding]:
    for place, why in subject.scan.ignored.items():
        cause, _, fix = why.partition("; ")
        fix = f"{fix[0].upper()}{fix[1:]}." if fix else "Replace it or delete it."
        yield Finding(WARNING, f"{place} is ignored: {cause}", fix)
    for task_file in subject.scan.entries.values():
        error = task_file.error
        try:
            if not (error or subject.trouble) and (task_file.task.lane or task_file.task.agent):
                subject.config.resolve(task_file.task)
        except BadInput as unknown:
            error = unknown
        if error:
            yield Finding.of(error, WARNING, about=task_file.place)


def _tracked(layout: Layout) -> Iterator[Finding]:
    """Git spares a nested repository, but not one in which the project tracks a file."""
    checkout = locate.checkout_of(layout.root.parent)
    if checkout is None:
        return
    folder = str(layout.root.relative_to(checkout))
    if tracked := [
        p for p in Git(checkout).fields("--literal-pathspecs", "ls-files", "-z", "--", folder) if p != folder
    ]:
        yield Finding(
            WARNING,
            f"the project tracks {words.listing(tracked, 3)}, so `git clean -fdx` deletes the queue's task files",
            f"Clean with `-e {shlex.quote(folder)}`, or stop tracking them: git rm -r --cached {shlex.quote(folder)}",
        )


def _copies(site: Site) -> Iterator[Finding]:
    for pattern in site.settings.copy:
        if not copies.named_by(site.pool.repo, [pattern]) and not _on_target(site, pattern):
            message = f"`copy` names {pattern}, but {shown(site.pool.repo.root)} has no such file"
            yield Finding(WARNING, message, "Create it, or take it out of `copy`.")


def _links(site: Site) -> Iterator[Finding]:
    root, folders = site.pool.repo.root, site.settings.link
    for folder in folders:
        if not (root / folder).is_dir():
            message = f"`link` names {folder}, but {shown(root)} has no such folder"
            yield Finding(WARNING, message, "Create it, or take it out of `link`. A single file belongs in `copy`.")
    if folders and site.settings.runner == "ray":
        message = f"`link` does not reach Ray nodes, so checks and measurements there lack {words.listing(folders)}"
        yield Finding(WARNING, message, "Keep a copy on each node, and have `setup` link to it.")


def _on_target(site: Site, pattern: str) -> bool:
    root = globs.root(pattern)
    return any(path.startswith(root) and globs.matches([pattern], path) for path in site.tree)


def _few(found: list[Finding], what: str, fix: str) -> list[Finding]:
    if len(found) <= _MOST + 1:
        return found
    return [*found[:_MOST], Finding(WARNING, f"{len(found) - _MOST} more {what}", fix)]
