"""Tells work that only adds or moves tests from work that removes, rewrites or skips some."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from mdfleet.model.record import TestFindings
from mdfleet.reports.read_first.commit_diff import CommitDiff

# Adding a test often changes a line that imports something.
_IMPORT = re.compile(r"\s*(?:import\b|from \S+ import\b|use [\w:]+|(?:const|let|var) [^=]+= require\()")
_SKIP = re.compile(
    r"\b(?:mark|pytest|unittest)\.(?:skip|xfail|expectedFailure)|@skip|\bskipTest\(|\bSkipTest\b"  # Python
    r"|\b(?:it|test|describe|suite|context|this|t)\.(?:\w+\.)?(?:skip|only|todo)\b"  # JavaScript
    r"|^\s*(?:xit|xtest|xdescribe|fit|fdescribe)\(\s*['\"`]|[{,]\s*(?:skip|only): true"
    r"|\b[tb]\.Skip(?:f|Now)?\("  # Go
    r"|#\[ignore\b"  # Rust
)


class Edits(NamedTuple):
    deleted: list[str]
    rewritten: list[str]  # These files lost or changed a line that is in none of the commit's test files now.
    skipping: list[str]  # These files gained a skip or an `.only`.


def find_edits(diff: CommitDiff, findings: TestFindings) -> Edits:
    """Lines are counted over all the test files together, so that a test which moves to another file is no edit."""
    paths = {*findings.added, *findings.changed}
    changes = [file.change for file in diff.files if paths & {file.change.path, file.change.old.path}]
    old_lines = [_lines(diff.text(change.old)) for change in changes]
    # A file that is renamed to a name that is no test's has lost all its tests.
    new_lines = [_lines(diff.text(change)) if change.path in paths else Counter() for change in changes]
    before, after = _total(old_lines), _total(new_lines)
    lost = {line for line in before - after if not _IMPORT.match(line)}
    skips = {line for line in after - before if _SKIP.search(line)}

    edits = Edits([], [], [])
    for change, old, new in zip(changes, old_lines, new_lines, strict=True):
        if not lost.isdisjoint(old - new):
            if change.deleted:
                edits.deleted.append(change.path)
            else:
                edits.rewritten.append(change.old.path)
        if not skips.isdisjoint(new - old):
            edits.skipping.append(change.path)
    return edits


def _lines(text: str) -> Counter[str]:
    """Blank lines are left out, and so is the comma that a list's last item gains when another is added."""
    return Counter(filter(None, (line.rstrip(", \t") for line in text.splitlines())))


def _total(counters: list[Counter[str]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for counter in counters:
        total.update(counter)
    return total
