"""Trying the forge's login before agents run, so that the user hears of a bad one before money is spent."""

from __future__ import annotations

from functools import partial

from mdfleet.config.layout import Layout
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError
from mdfleet.git import default_target
from mdfleet.git.pools import pool_of
from mdfleet.git.remote import remote_branch
from mdfleet.model.states import State
from mdfleet.store.board_snapshot import BoardSnapshot
from mdfleet.store.notices import Notices
from mdfleet.supervisor.workers import Workers

_WORKER = "trying the forge's login"


class ForgeLogins:
    def __init__(self, layout: Layout, workers: Workers, notices: Notices) -> None:
        self._layout = layout
        self._workers = workers
        self._notices = notices
        self._tried: set[str] = set()  # the repositories

    def try_new(self, snapshot: BoardSnapshot) -> str | None:
        """Try each repository's login once. Returns why no run may start, while that is under way."""
        for repo, target in _targets_of_pull_requests(snapshot).items():
            if repo in self._tried:
                continue
            work = partial(self._try, repo, target, snapshot.config.settings.for_repo(repo))
            if self._workers.start(_WORKER, work):
                self._tried.add(repo)
                return _WORKER
        if _WORKER in self._workers:
            return _WORKER
        return None

    def _try(self, path: str, target: str | None, settings: Settings) -> None:
        """A bad login stops no run, because checked work is kept until it can be sent."""
        from mdfleet.forges.registry import forge_of  # It is slow to import, and most fleets have no forge.

        try:
            repo = pool_of(self._layout, path).repo
            name = default_target.predict(repo, target, is_pull_request=True)
            base = name and remote_branch(repo, name)
            if base:  # Without one, each task is blocked before its agent runs.
                forge_of(base, settings).check_access()
        except MdfleetError as error:
            self._notices.warn(f"finished work will wait for its pull request, because {error}")


def _targets_of_pull_requests(snapshot: BoardSnapshot) -> dict[str, str | None]:
    """Return one target for each repository in which new work will get a pull request."""
    config = snapshot.config
    targets = {}
    if config.project and config.settings.for_repo(config.project).land == "pr":
        targets[config.project] = config.default_target(config.project)
    for task_id, resolved in snapshot.resolved.items():
        if resolved.land == "pr" and resolved.repo and snapshot.scan.task_files[task_id].state is State.TODO:
            targets[resolved.repo] = resolved.target
    return targets
