"""`record.json`: one flat object that holds the fields of all the parts of a Record."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import msgspec

from mdfleet.errors import MdfleetError
from mdfleet.model import record as parts
from mdfleet.model.record import Record

logger = logging.getLogger(__name__)

# Format 2 only adds keys and values, so a record of format 1 needs no migration. A version that knows only format 1
# would misread the new ones, and refuses the higher number.
FORMAT = 2


def _keys_of(part: Any, **renamed: str) -> dict[str, str]:
    """Map each field of a part to its key in the file, which is the field's own name unless it is `renamed`."""
    return {field.name: renamed.get(field.name, field.name) for field in fields(part)}


_PARTS = {
    "claim": _keys_of(parts.Claim, time="claimed", person="claimed_by"),
    "attempts": _keys_of(parts.Attempts),
    "conversation": _keys_of(parts.Conversation, id="conversation"),
    "escalation": _keys_of(parts.Escalation, chain="escalated"),
    "question": _keys_of(parts.Question, kind="block", text="question", commit="question_commit"),
    "approvals": _keys_of(parts.Approvals, plan="plan_approved", review="reviewed"),
    "work": _keys_of(parts.Work, commit="work", instructions="told"),
    "tests": _keys_of(
        parts.TestFindings, added="tests_added", changed="tests_changed", evidence="test_evidence", output="test_output"
    ),
    "review": _keys_of(parts.Review, number="review_number", stage="review_stage", results="review_results"),
    "landing": _keys_of(parts.Landing, ready="ready_to_land", base="landed_on"),
    "published": _keys_of(
        parts.Published,
        branch="published_branch",
        is_remote="published_remotely",
        head="published_head",
        work="published_work",
    ),
    "pull_request": {field.name: f"pr_{field.name}" for field in fields(parts.PullRequestProgress)},
    "relations": _keys_of(parts.Relations),
    "workflow": _keys_of(parts.WorkflowProgress, steps="members", finished="led"),
}
_STEP = _keys_of(parts.WorkflowStep, parent="lead")  # `Record.step` is a nested object, under "member".
_TOP_LEVEL = {name: name for name in _keys_of(Record) if name not in (*_PARTS, "step")}
_BLANK = Record()


def dumps(record: Record) -> str:
    """One key to a line, so that the audit trail's diffs are readable. Defaults are left out."""
    stored = {"format": FORMAT, **_changed_fields(record, _BLANK, _TOP_LEVEL)}
    for part, keys in _PARTS.items():
        stored |= _changed_fields(getattr(record, part), getattr(_BLANK, part), keys)
    if record.step:
        stored["member"] = {key: getattr(record.step, name) for name, key in _STEP.items()}
    lines = [f' "{key}": {json.dumps(value, default=vars)}' for key, value in stored.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def loads(text: str | bytes) -> Record:
    """A damaged record reads as a blank one, since the task's folder still tells its state."""
    try:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise MdfleetError("this queue was written by a newer mdfleet", "Upgrade mdfleet.")
        return msgspec.convert(_nest(stored), Record, strict=False)
    except (ValueError, TypeError, LookupError) as error:
        logger.debug("a damaged record is read as blank: %s", error)
        return Record()


def _changed_fields(part: object, blank: object, keys: Mapping[str, str]) -> dict[str, Any]:
    if part is blank:
        return {}
    return {key: getattr(part, name) for name, key in keys.items() if getattr(part, name) != getattr(blank, name)}


def _nest(stored: Mapping[str, Any]) -> dict[str, Any]:
    nested = dict(stored)
    for part, keys in _PARTS.items():
        values = _stored_fields(stored, keys)
        if values:  # Otherwise the record shares the default part, which saves time and memory in a long queue.
            nested[part] = values
    nested["runs"] = [{**run, "usage": _usage(run["usage"])} for run in stored.get("runs", [])]
    if stored.get("member"):
        nested["step"] = _stored_fields(stored["member"], _STEP)
    return nested


def _stored_fields(stored: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    return {name: stored[key] for name, key in keys.items() if key in stored}


def _usage(stored: Mapping[str, Any]) -> dict[str, Any]:
    """An adapter's usage is stored as it was reported, so it may have a null for `estimated` or a bool for a count."""
    usage = {name: int(value) if isinstance(value, bool) else value for name, value in dict(stored).items()}
    usage["estimated"] = bool(usage.get("estimated"))
    return usage
