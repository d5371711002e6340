"""Read-only summaries of a queue: the morning report, usage, the map of lanes, and the live board's status."""

from mdfleet.reports.facts import build
from mdfleet.reports.needs import questions
from mdfleet.reports.page import as_markdown

__all__ = ["as_markdown", "build", "questions"]
