"""Read-only summaries of a queue: the morning report, usage, the map of lanes, and the live board's status."""

from mdfleet.reports.markdown_report import as_markdown
from mdfleet.reports.morning_report import build
from mdfleet.reports.needs import questions

__all__ = ["as_markdown", "build", "questions"]
