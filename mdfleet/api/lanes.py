"""Operations on lanes: show who owns which paths, draft lane files, and remove a lane."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet import words
from mdfleet.api.convert import to_result
from mdfleet.api.session import Session
from mdfleet.config import locate
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.git.pools import pool_of
from mdfleet.model import globs
from mdfleet.model.verbs import Verb
from mdfleet.onboarding import lane_drafts
from mdfleet.reports import lane_map
from mdfleet.runs.edit_guard import protected_paths
from mdfleet.system import files


@dataclass(frozen=True)
class LaneInfo:
    """`holders` are the ids of the tasks that hold the lane's paths, and `waiters` of those that wait for them."""

    name: str
    owns: list[str]
    agent: str | None
    model: str | None
    check: str | None
    holders: list[str]
    waiters: list[str]


@dataclass(frozen=True)
class PathHolder:
    id: str
    paths: list[str]


@dataclass(frozen=True)
class PathWaiter:
    id: str
    waiting_for: list[str]
    why: str


@dataclass(frozen=True)
class LaneOverlap:
    """Two lanes, and a pattern of each that can match the same file."""

    lanes: list[str]
    patterns: list[str]


@dataclass(frozen=True)
class LaneMap:
    """Who owns, holds and waits for which paths. `unowned` names the files and folders that are in no lane."""

    lanes: list[LaneInfo]
    holders: list[PathHolder]
    waiters: list[PathWaiter]
    overlaps: list[LaneOverlap]
    unowned: list[str]


@dataclass(frozen=True)
class SuggestedLane:
    name: str
    owns: list[str]


@dataclass(frozen=True)
class LaneSuggestions:
    """`shared` names the files that no single lane could own."""

    lanes: list[SuggestedLane]
    shared: list[str]


def build_map(session: Session) -> LaneMap:
    view = session.view()
    session.warn_of_problems(view.snapshot.config.problems)
    repo = _repository(session)
    tracked = _tracked_files(session, repo) if repo else []
    return to_result(lane_map.describe(view, tracked), LaneMap)


def suggest(session: Session, dry_run: bool) -> LaneSuggestions:
    """Draft lanes for the files that no lane owns yet, and write their files unless this is a `dry_run`."""
    with session.changing("lanes suggest") as board:
        repo = _repository(session)
        if repo is None:
            raise MdfleetError("there is no repository to draft lanes for", "Run this inside one.")
        config = load_config(board.layout)
        owned: list[str] = []
        for lane in config.lanes.values():
            owned += lane.owns
        settings = config.settings.for_repo(repo)
        taken = [*owned, *settings.shared, *protected_paths(board.layout, repo, settings)]
        free = [path for path in _tracked_files(session, repo) if not globs.matches(taken, path)]
        commits = lane_drafts.recent_changes(pool_of(board.layout, repo).repo)
        drafts, shared = lane_drafts.suggest(free, commits, config.lanes, owned)

        folder = board.layout.make(board.layout.lanes)
        drafts = [draft for draft in drafts if not (folder / f"{draft.name}.md").exists()]
        if drafts and not dry_run:
            for draft in drafts:
                files.atomic_write(folder / f"{draft.name}.md", draft.text)
            board.note("", Verb.GIVEN_LANES, session.by, words.listing(draft.name for draft in drafts))
    return LaneSuggestions([SuggestedLane(draft.name, list(draft.owns)) for draft in drafts], list(shared))


def remove(session: Session, name: str) -> str:
    """Delete a lane's file, and the last good copy that would otherwise stay in use. Returns the lane's name."""
    with session.changing("lanes remove") as board, board.locked():
        config = load_config(board.layout)
        lane = config.lane(name)
        if lane is None:
            raise MdfleetError(f"no lane {name}", words.suggest(name, config.lanes))
        lowered = lane.name.lower()
        for folder in (board.layout.lanes, board.layout.last_good_lanes):
            for file_name in files.list_folder(folder):
                if file_name.lower() == f"{lowered}.md":
                    (folder / file_name).unlink()
        board.note("", Verb.EDITED, session.by, f"removed lane {lane.name}")
        unfinished = board.scan().task_files.values()

    left = sorted(task_file.id for task_file in unfinished if (task_file.task.lane or "").lower() == lowered)
    if left:
        session.warn(f"These tasks still name it, and cannot land until that is changed: {words.listing(left, 10)}")
    return lane.name


def _repository(session: Session) -> str | None:
    """Return the queue's repository or, for a central queue, the one that the user is in."""
    project = load_config(session.layout).project
    if project or session.folder is None:
        return project
    found = locate.project_of(session.folder)
    return str(found) if found else None


def _tracked_files(session: Session, repo: str) -> list[str]:
    return pool_of(session.layout, repo).repo.git.fields("ls-files", "-z")
