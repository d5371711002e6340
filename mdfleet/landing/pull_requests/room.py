"""`max_open_prs`: whether another pull request may be opened."""

from __future__ import annotations

from mdfleet.config.loader import load_config
from mdfleet.model.states import State
from mdfleet.store.board import Board
from mdfleet.store.run_folder import RunFolder


def has_room(board: Board, repo: str) -> bool:
    """Every unfinished task with an open pull request counts, also while it is blocked or on another round."""
    limit = load_config(board.layout).settings.for_repo(repo).max_open_prs
    if limit is None:
        return True
    started = {folder.task_id for folder in RunFolder.all(board.layout)}
    records = [board.record(task_id) for task_id in started]
    unfinished = [record for record in records if record.claim.repo == repo and record.state is not State.DONE]
    return sum(record.pull_request.stage in ("opening", "open") for record in unfinished) < limit
