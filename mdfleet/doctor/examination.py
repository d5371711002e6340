"""The topics, in the order in which they are looked at. One that fails keeps no other from being told."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from mdfleet.cluster import connection as links
from mdfleet.config.loader import load_config
from mdfleet.doctor import agents, check, cluster, context, git, places, queue
from mdfleet.doctor.finding import PROBLEM, Finding
from mdfleet.doctor.subject import Site, Subject
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.store.board import Board


class Examination:
    def __init__(self, quick: bool, on_slow: Callable[[str | None], None]) -> None:
        """`on_slow` is told each command that may take a while, and None when that is over."""
        self._quick, self._on_slow = quick, on_slow
        self.audits: list[context.Audit] = []

    def findings(self) -> Iterator[tuple[str, Finding]]:
        """Each with its topic, as soon as it is known."""
        topics: dict[str, Callable[[Subject], Iterator[Finding]]] = {
            "queue": queue.findings,
            "git": git.findings,
            "agents": agents.findings,
            "lanes": queue.lanes,
            "disk": places.findings,
            "context": self._context,
            "cluster": cluster.findings,
            "check": partial(check.findings, quick=self._quick, on_slow=self._on_slow),
        }
        with tempfile.TemporaryDirectory(prefix="mdfleet-doctor-") as scratch, closing(links):
            subject = Subject(Path(scratch))
            for topic, look in topics.items():
                yield from ((topic, finding) for finding in _guarded(look(subject)))

    def _context(self, subject: Subject) -> Iterator[Finding]:
        self.audits = context.audits(subject)
        yield from context.findings(self.audits, name_repos=len(subject.sites) > 1)


def proof_alone(board: Board, project: str, on_slow: Callable[[str | None], None]) -> Iterator[tuple[str, Finding]]:
    pool, settings = pool_of(board.layout, project), load_config(board.layout).settings.for_repo(project)
    target = settings.target or pool.repo.current_branch() or ""
    site = Site(pool, settings, target, pool.repo.tip(target))
    with closing(links):
        yield from (("check", finding) for finding in _guarded(check.try_out(board, site, target, on_slow)))


def _guarded(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except MdfleetError as error:
        yield Finding.of(error)
    except OSError as error:
        yield Finding(
            PROBLEM, str(error), "See that the path exists, that you may write there, and that the disk has room."
        )
