"""The morning report: what needs the reader now, and what happened in a period."""

from mdfleet.reports.facts import build
from mdfleet.reports.needs import questions
from mdfleet.reports.page import as_markdown

__all__ = ["as_markdown", "build", "questions"]
