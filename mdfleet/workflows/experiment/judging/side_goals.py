"""Applies `limits` and `prefer` to a measured trial."""

from __future__ import annotations

from mdfleet.git.repository import Repository
from mdfleet.model.experiment import Experiment
from mdfleet.model.tracking import FASTER, SIMPLER, Preference
from mdfleet.workflows.experiment.state import ExperimentState, TrialRow

# One timing says little, so a trial counts as faster only if it saves both this part of the time and these seconds.
_FASTER_BY_PART = 0.2
_FASTER_BY_SECONDS = 0.25


def broken_limit(keys: Experiment, row: TrialRow) -> str:
    """Say which limit the trial breaks. The result is empty if it breaks none."""
    for limit in keys.limits:
        value = row.tracked[limit.name]
        if not limit.allows(value):
            return f"it breaks the limit {limit}, with {value:g}"
    return ""


def reason_to_prefer(keys: Experiment, repo: Repository, state: ExperimentState, row: TrialRow) -> str:
    """Say why the trial wins if its score equals the best's. The first preference that tells the two apart decides."""
    for preference in keys.prefer:
        advantage, margin = _advantage(preference, repo, state, row)
        if advantage > margin:
            return str(preference)
        if advantage < -margin:
            break
    return ""


def _advantage(preference: Preference, repo: Repository, state: ExperimentState, row: TrialRow) -> tuple[float, float]:
    """By how much the trial is ahead of the best, and how much of that may be chance."""
    best = state.best
    name = preference.name
    if name == SIMPLER:
        return _lines_removed(repo, best.commit, row.commit), 0
    if name == FASTER:
        return best.metric_seconds - row.metric_seconds, max(_FASTER_BY_PART * best.metric_seconds, _FASTER_BY_SECONDS)
    if name not in row.tracked or name not in best.tracked:
        return 0, 0
    return preference.direction * (row.tracked[name] - best.tracked[name]), 2 * state.tracked_noise.get(name, 0)


def _lines_removed(repo: Repository, old: str, new: str) -> int:
    """Lines deleted, less lines added."""
    removed = 0
    for line in repo.diff(old, new, "--numstat").splitlines():
        added, deleted, _ = line.split("\t", 2)
        if added != "-":  # Git counts no lines in a binary file.
            removed += int(deleted) - int(added)
    return removed
