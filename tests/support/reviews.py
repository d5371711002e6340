"""A scripted reviewer; see reviewer.sh."""

from pathlib import Path

CRITIC = {"command": ["sh", str(Path(__file__).with_name("reviewer.sh"))]}


def use_reviewer(fleet, **settings):
    fleet.configure(**{"reviewer": "critic", "agents": {"critic": CRITIC}, **settings})
    return fleet


def reviewed_by(script):
    """The text of a task whose reviewer runs `script`."""
    return "".join(f"REVIEW: {line.strip()}\n" for line in script.strip().splitlines())


def reviews(fleet):
    """The task id of each review run so far."""
    log = fleet.out / "reviews"
    return log.read_text().splitlines() if log.exists() else []
