"""Fetching for the loop, which must never wait for the network itself, and telling the user what fetches found."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from functools import partial

from mdfleet.git import upstream
from mdfleet.git.pools import pool_of
from mdfleet.git.remote_target import RemoteTarget
from mdfleet.landing import dropped
from mdfleet.store.board import Board
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.notices import Notices
from mdfleet.supervisor.workers import Workers

# Between two fetches lies a tenth of the time for which tasks have waited, within these limits in seconds.
_SHORTEST_INTERVAL = 3.0
_LONGEST_INTERVAL = 60.0


@dataclass
class _Watch:
    since: float = field(default_factory=time.monotonic)
    due: float = 0.0


class RemoteWatch:
    def __init__(self, board: Board, workers: Workers, background: Workers, notices: Notices) -> None:
        """A supervisor that has nothing else to do does not stay for the `background` workers."""
        self._board = board
        self._workers = workers
        self._background = background
        self._notices = notices
        self._watches: dict[tuple[str, str], _Watch] = {}  # by repository and target
        self._repos: set[str] = set()  # those that have had their first fetch
        self._searched_tips: dict[RemoteTarget, str] = {}  # the tip at the last search for dropped commits

    def follow_awaited_targets(self, snapshot: BoardSnapshot) -> None:
        """Fetch the remote targets that tasks wait for: one that is red, or has yet to get a dependency's branch."""
        self._watches = {key: self._watches.get(key) or _Watch() for key in snapshot.awaited_targets}
        for (repo, target), watch in self._watches.items():
            if time.monotonic() < watch.due:
                continue
            remote = pool_of(self._board.layout, repo).repo.remote_target(target)
            if remote:
                self._workers.start(f"fetching {target} in {repo}", partial(self._fetch, remote, watch))

    def fetch_at_start(self, snapshot: BoardSnapshot, repos: set[str]) -> None:
        """Fetch once for the project, and for each other repository in use, so that trouble is told early."""
        config = snapshot.config
        for repo in {*repos, config.project or ""} - self._repos - {""}:
            self._repos.add(repo)
            is_pull_request = config.settings.for_repo(repo).land == "pr"
            work = partial(self._first_fetch, repo, config.default_target(repo), is_pull_request)
            self._background.start(f"fetching in {repo}", work)

    def tell_of_trouble(self) -> None:
        """Act on what any thread's fetches have found: a remote that is unreachable, or commits that it has lost."""
        for repo in self._repos:
            for remote in list(pool_of(self._board.layout, repo).repo.remote_targets.values()):
                self._warn_if_unreachable(remote)
                tip = remote.seen_tip
                if not tip or tip == self._searched_tips.get(remote):
                    continue
                work = partial(dropped.tell, self._board, self._notices, remote.branch)
                if self._workers.start("looking for commits that were forced off a target", work):
                    self._searched_tips[remote] = tip

    def _warn_if_unreachable(self, remote: RemoteTarget) -> None:
        error = remote.error
        if error:
            self._notices.warn(f"work starts from the last known tip, and waits to land, because {error}")

    def _fetch(self, remote: RemoteTarget, watch: _Watch) -> None:
        remote.try_refresh()
        now = time.monotonic()
        watch.due = now + min(max((now - watch.since) / 10, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)

    def _first_fetch(self, path: str, target: str | None, is_pull_request: bool) -> None:
        repo = pool_of(self._board.layout, path).repo
        target = target or repo.current_branch() or ""
        remote = repo.remote_target(target)
        if remote:
            remote.try_refresh()
            # The loop may have ended by now, so this does not wait for `tell_of_trouble`.
            self._warn_if_unreachable(remote)
            if remote.seen_tip:
                dropped.tell(self._board, self._notices, remote.branch)
        elif not is_pull_request:  # Such work starts on the upstream anyway.
            lag = upstream.lag(repo, target)
            if lag:
                self._notices.warn(str(lag))
