"""The two exceptions to one commit for each event: a bulk change is one commit, and some moves are two."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from mdfleet import words
from mdfleet.model.verbs import Verb
from mdfleet.store.audit.commit import Commit, Tree

# Each commit writes a folder's whole list of files, so thousands of them would take minutes in a large queue.
_MOST_OF_A_KIND = 500
# Git takes a file for renamed if half of it is unchanged. This leaves a margin, since git measures that roughly.
_SAFELY_SIMILAR = 2 / 3


def join_bulk(commits: Iterable[Commit]) -> Iterator[Commit]:
    """Make one commit of an import, and of very many like changes in a row."""
    for (verbs, _, is_of_tasks), group in itertools.groupby(commits, _kind):
        alike = list(group)
        limit = 1 if verbs == [Verb.IMPORTED] else _MOST_OF_A_KIND
        if len(alike) <= limit:
            yield from alike
            continue
        what = verbs[0] if verbs else "updated the notes of"
        noun = "task" if is_of_tasks else "file"
        joined = replace(alike[-1], task="", files={}, events=[], summary=f"{what} {words.plural(len(alike), noun)}")
        for commit in alike:
            joined.files |= commit.files
            joined.events += commit.events
        yield joined


def _kind(commit: Commit) -> tuple[list[Verb], str, bool]:
    return [event.verb for event in commit.events], commit.by, bool(commit.task)


def keep_renames(commits: Iterable[Commit], old: Tree, read: Callable[[str], bytes]) -> Iterator[Commit]:
    """Where an event moves a file and changes much of it, first move it unchanged, in a commit of its own.

    Otherwise git would see one file deleted and another added, and `log --follow` and `blame` would stop there.
    """
    tree = dict(old)
    for commit in commits:
        if len(commit.events) == 1 and commit.events[0].folder_change:
            event = commit.events[0]
            before = tree.get(event.source)
            after = commit.files.get(event.target)
            if before and after and before.digest != after.digest and _differ(read(before.digest), read(after.digest)):
                moved = {event.source: None, event.target: before}
                folder = event.target.partition("/")[0]
                yield replace(commit, files=moved, events=[], summary=f"moved to {folder}/")
        yield commit
        for path, blob in commit.files.items():
            if blob:
                tree[path] = blob
            else:
                tree.pop(path, None)


def _differ(before: bytes, after: bytes) -> bool:
    """Whether the two have so few lines in common that git might not take them for the same file."""
    common = Counter(before.splitlines(keepends=True)) & Counter(after.splitlines(keepends=True))
    common_size = sum(len(line) for line in common.elements())
    return common_size < _SAFELY_SIMILAR * max(len(before), len(after))
