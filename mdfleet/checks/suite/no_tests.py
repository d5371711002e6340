"""Recognising a test runner that failed only because it had nothing to run."""

from __future__ import annotations

import re

_NOTHING_TO_RUN = re.compile(r"no tests ran|NO TESTS RAN|No tests? (files )?found|^\W*\d+ deselected in ", re.MULTILINE)
_FAILURE = re.compile(r"\b[1-9]\d* (failed|failing|errors?)\b|^FAILED", re.MULTILINE)


def found_no_tests(output: str) -> bool:
    """Whether a failed check's output says that there was no such test, and tells of no other failure."""
    return bool(_NOTHING_TO_RUN.search(output)) and not _FAILURE.search(output)
