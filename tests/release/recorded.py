"""What the release did, as record.py wrote it down."""

import json
from pathlib import Path

DATA = Path(__file__).parents[1] / "data" / "release-77b4780"


def load(name):
    return json.loads((DATA / f"{name}.json").read_text())


def flatten(value, path=""):
    """Yield the path and the value of each part of a JSON document. A list's items share one path."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flatten(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from flatten(item, f"{path}[]")


def without_additions(now, released):
    """`now`, less the keys that the release did not have. Later versions may add keys at any depth."""
    if isinstance(now, dict) and isinstance(released, dict):
        return {key: without_additions(now[key], released[key]) for key in released if key in now}
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return [without_additions(new, old) for new, old in zip(now, released, strict=True)]
    return now
