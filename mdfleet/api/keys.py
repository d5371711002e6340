"""Turns the keys that a caller gives as Python values into the text that frontmatter holds."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from datetime import date, time, timedelta
from typing import Any

from mdfleet import words
from mdfleet.api.errors import BadInput, BadUsage
from mdfleet.model import edit, experiment, frontmatter, lenient_keys, own_notes, raw_value, task

Keys = dict[str, str | list[str]]

# `spec=True` stands for `kind: spec`. The title is an argument of its own.
NEW_TASK_KEYS = frozenset(
    {*task.SCHEMA.readers, *lenient_keys.READERS, *experiment.READERS, "spec", "auto", "pick"} - {"title"}
)
EXPERIMENT_LIMITS = ("trials", "until", "patience", "reach", "measurements")
RETRY_KEYS = ("agent", "model", "effort", "budget", "timeout", "attempts", *EXPERIMENT_LIMITS)
# Filing completes these keys, and refuses some of them inside a run. Other pasted keys are left as they were typed.
_CHECKED_WHEN_FILED = (
    *("depends_on", "parent", "dir", "reverts"),
    *("repo", "target", "land", "plan", "reviewer", "test_changes"),
)
_MAY_BE_NOTES = frontmatter.Schema(
    {key: lenient_keys.READERS[key] for key in ("effort", "prove")}
    | {key: experiment.READERS[key] for key in own_notes.MEANT_AS_SETTING}
)


def for_new_task(given: Mapping[str, object], pasted: Mapping[str, Any]) -> Keys:
    """`pasted` has the values in the description's frontmatter. A key that is given wins over them."""
    keys = _convert(given, [*NEW_TASK_KEYS, "attach", "files"])  # Those two are listed to be suggested for a typo.
    spec = keys.pop("spec", "false")
    if spec not in ("true", "false"):
        raise BadInput("`spec` must be true or false")
    if spec == "true":
        keys = {"kind": "spec"} | keys
    for key in _CHECKED_WHEN_FILED:
        if pasted.get(key):
            keys.setdefault(key, _convert_value(key, pasted[key]))
    if "depends_on" in keys:
        keys["depends_on"] = items(keys["depends_on"])
    workflow_keys = {key: _convert_value(key, pasted[key]) for key in ("kind", "agent", "metric") if key in pasted}
    _require_matching_workflow(workflow_keys | keys)
    return keys


def for_retry(given: Mapping[str, object]) -> Keys:
    return _convert(given, RETRY_KEYS)


def items(value: str | list[str]) -> list[str]:
    """Return a list as it is, and split text at its commas as frontmatter does."""
    if isinstance(value, list):
        return value
    return raw_value.RawValue(value, []).items()


def flag_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def _convert(given: Mapping[str, object], known: Collection[str]) -> Keys:
    """Refuse unknown keys, and leave out the keys that have no value."""
    keys: Keys = {}
    for key, value in given.items():
        if key not in known:
            raise BadInput(f"the key `{key}` is not known here", words.suggest(key, known))
        converted = _convert_value(key, value)
        if converted:
            keys[key] = converted
    _require_understood(keys)
    return keys


def _require_understood(keys: Keys) -> None:
    """In a file, `effort: 2 days` is the user's own note. As a flag or an argument it can only be a mistake."""
    given = {key: value for key, value in keys.items() if key in _MAY_BE_NOTES.readers}
    if not given:
        return
    try:
        frontmatter.read_body(edit.compose("Keys", "", given), _MAY_BE_NOTES)
    except BadInput as error:
        raise error.without_line() from None


def _convert_value(key: str, value: object) -> str | list[str]:
    if value is None or (value is False and key in ("spec", "auto")):
        return ""
    if isinstance(value, list | tuple):
        return [_as_text(key, item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(_as_text(key, item) for item in value)
    return _as_text(key, value)


def _as_text(key: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f}s"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str | int | float | date | time):
        return str(value)
    raise BadInput(f"`{key}` must be a string, a number or a list of strings")


def _require_matching_workflow(keys: Keys) -> None:
    """Refuse a workflow's key on another kind of task, where it would be taken for a custom key and ignored."""
    if "auto" in keys and keys.get("kind") != "spec":
        raise BadUsage("--auto is for a spec. Add --spec.")
    if "pick" in keys and len(items(keys.get("agent", []))) < 2:
        raise BadUsage("--pick chooses among agents. Name two or more: --agent claude,codex")
    if "metric" not in keys:
        for key in experiment.READERS:
            if key in keys:
                raise BadUsage(f"{flag_of(key)} is for an experiment. Add --metric.")
