"""`record.json`, format 1: one flat object that holds the fields of all the parts of a Record."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from mdfleet.errors import MdfleetError
from mdfleet.model.record import Record

logger = logging.getLogger(__name__)

FORMAT = 1

# A field is stored under its own name, unless it is listed here.
_STORED_AS = {
    "claim": {"time": "claimed", "person": "claimed_by"},
    "attempts": {},
    "conversation": {"id": "conversation"},
    "question": {"kind": "block", "text": "question"},
    "approvals": {"plan": "plan_approved", "review": "reviewed"},
    "work": {"commit": "work", "instructions": "told"},
    "landing": {"ready": "ready_to_land"},
    "relations": {},
    "workflow": {"steps": "members", "finished": "led"},
}
_BLANK = Record()


def dumps(record: Record) -> str:
    """One key to a line, so that the audit trail's diffs are readable. Defaults are left out."""
    defaults = _flatten(_BLANK)
    lines = [f' "format": {FORMAT}']
    for key, value in _flatten(record).items():
        if value != defaults[key]:
            lines.append(f' "{key}": {json.dumps(value, default=_values)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def loads(text: str | bytes) -> Record:
    """A damaged record reads as a blank one, since the task's folder still tells its state."""
    import msgspec  # late, since listing tasks that never ran reads no record

    try:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise MdfleetError("this queue was written by a newer mdfleet", "Upgrade mdfleet.")
        return msgspec.convert(_nest(stored), Record, strict=False)
    except (ValueError, TypeError, LookupError) as error:
        logger.debug("a damaged record is read as blank: %s", error)
        return Record()


def _flatten(record: Record) -> dict[str, Any]:
    flat = _values(record)
    parts = {part: flat.pop(part) for part in _STORED_AS}
    for part, keys in _STORED_AS.items():
        for name, value in _values(parts[part]).items():
            flat[keys.get(name, name)] = value
    step = flat.pop("step")
    flat["member"] = _renamed(_values(step), {"parent": "lead"}) if step else None
    return flat


def _nest(stored: Mapping[str, Any]) -> dict[str, Any]:
    nested = dict(stored)
    for part, keys in _STORED_AS.items():
        names = {keys.get(name, name): name for name in _values(getattr(_BLANK, part))}
        nested[part] = {name: stored[key] for key, name in names.items() if key in stored}
    nested["runs"] = [{**run, "usage": _usage(run["usage"])} for run in stored.get("runs", [])]
    if stored.get("member"):
        nested["step"] = _renamed(dict(stored["member"]), {"lead": "parent"})
    return nested


def _usage(stored: Mapping[str, Any]) -> dict[str, Any]:
    """An adapter's usage is stored as it was reported, so it may have a null for `estimated` or a bool for a count."""
    usage = {name: int(value) if isinstance(value, bool) else value for name, value in dict(stored).items()}
    usage["estimated"] = bool(usage.get("estimated"))
    return usage


def _values(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _renamed(values: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(key, key): value for key, value in values.items()}
