"""Writes many objects with one `git fast-import`, which needs no index, and flushes one pack instead of each object."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from datetime import datetime

from mdfleet.config.layout import Layout
from mdfleet.git.command import OWN_SIGNATURE
from mdfleet.store.audit import messages
from mdfleet.store.audit.authors import Authors
from mdfleet.store.audit.commit import Commit
from mdfleet.store.audit.repository import Head, queue_git

_FEW_OBJECTS = 4  # Up to this many are stored loose, since git is slowed by every pack.
_SCRATCH_REF = b"refs/mdfleet/import"  # Each commit must name a ref. This one is reset before git would write it.


def write_commits(layout: Layout, parent: Head, commits: Sequence[Commit], texts: Mapping[str, bytes]) -> str:
    """Return the last commit. No ref is moved. `texts` has the files that git does not have yet, by digest."""
    authors = Authors(layout)
    stream = [b"reset %b\n" % _SCRATCH_REF]
    if parent.commit:
        stream.append(b"from %b\n" % parent.commit.encode())

    # `git log --since` stops at the first commit that is too old, so the committer's date never goes back.
    latest = min(parent.time, time.time())
    for commit in commits:
        latest = max(latest, commit.time)
        author = commit.author or authors.identity_of(commit.by)
        stream += [
            b"commit %b\nmark :1\n" % _SCRATCH_REF,
            _encode(f"author {author} {_date(commit.time)}\ncommitter {OWN_SIGNATURE} {_date(latest)}\n"),
            _data(_encode(messages.compose(commit))),
            *_file_commands(commit, texts),
        ]
    stream.append(b"get-mark :1\nreset %b\n" % _SCRATCH_REF)
    return _fast_import(layout, stream)


def write_blobs(layout: Layout, texts: Sequence[bytes]) -> None:
    _fast_import(layout, [b"blob\n" + _data(text) for text in texts])


def _fast_import(layout: Layout, stream: Sequence[bytes]) -> str:
    command = ("-c", f"fastimport.unpackLimit={_FEW_OBJECTS}", "fast-import", "--quiet", "--done")
    return queue_git(layout)(*command, stdin=os.fsdecode(b"".join([*stream, b"done\n"])))


def _file_commands(commit: Commit, texts: Mapping[str, bytes]) -> list[bytes]:
    """Deletions come first, since a file may take the place of a folder."""
    commands = [b"D %b\n" % _quote(path) for path, blob in commit.files.items() if blob is None]
    for path, blob in commit.files.items():
        if blob is None:
            continue
        if blob.digest in texts:
            commands.append(b"M %b inline %b\n%b" % (blob.mode.encode(), _quote(path), _data(texts[blob.digest])))
        else:
            commands.append(b"M %b %b %b\n" % (blob.mode.encode(), blob.digest.encode(), _quote(path)))
    return commands


def _date(seconds: float) -> str:
    local = datetime.fromtimestamp(int(seconds)).astimezone()
    return f"{int(seconds)} {local:%z}"


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _quote(path: str) -> bytes:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return os.fsencode(f'"{escaped}"')
