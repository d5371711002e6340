"""Fetching for the loop, which must never wait for the network itself."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from functools import partial

from mdfleet.git import upstream
from mdfleet.git.pools import pool_of
from mdfleet.git.remote_target import RemoteTarget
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
    def __init__(self, board: Board, workers: Workers, notices: Notices) -> None:
        self._board = board
        self._workers = workers
        self._notices = notices
        self._watches: dict[tuple[str, str], _Watch] = {}  # by repository and target
        self._compared: set[str] = set()  # the repositories whose target has been compared with its upstream

    def follow_awaited_targets(self, snapshot: BoardSnapshot) -> None:
        """Fetch the remote targets that tasks wait for: one that is red, or has yet to get a dependency's branch."""
        self._watches = {key: self._watches.get(key) or _Watch() for key in snapshot.awaited_targets}
        for (repo, target), watch in self._watches.items():
            if time.monotonic() < watch.due:
                continue
            remote = pool_of(self._board.layout, repo).repo.remote_target(target)
            if remote:
                self._workers.start(f"fetching {target} in {repo}", partial(self._fetch, remote, watch))

    def compare_with_upstreams(self, snapshot: BoardSnapshot, repos: set[str]) -> None:
        """Warn once for the project, and for each other repository in use, if its local target is behind."""
        config = snapshot.config
        for repo in {*repos, config.project or ""} - self._compared - {""}:
            self._compared.add(repo)
            if config.settings.for_repo(repo).land == "pr":  # Such work starts on the upstream anyway.
                continue
            target = config.default_target(repo)
            self._workers.start(f"comparing {repo} with its upstream", partial(self._compare, repo, target))

    def _fetch(self, remote: RemoteTarget, watch: _Watch) -> None:
        remote.try_refresh()
        now = time.monotonic()
        watch.due = now + min(max((now - watch.since) / 10, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)

    def _compare(self, path: str, target: str | None) -> None:
        repo = pool_of(self._board.layout, path).repo
        lag = upstream.lag(repo, target or repo.current_branch() or "")
        if lag:
            self._notices.warn(str(lag))
