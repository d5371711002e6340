"""Recognising a test runner that failed although no test did: it had no such test, or coverage was too low."""

from __future__ import annotations

import re

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NOTHING_TO_RUN = re.compile(
    r"""(?mx)^(?:
        =*\ ?no\ tests\ ran\ in\ \d                                                    # pytest
      | =*\ ?(?:\d+\ skipped,\ )?\d+\ deselected(?:,\ \d+\ warnings?)?\ in\ \d
      | ERROR:\ (?:file\ or\ directory\ )?not\ found:
      | NO\ TESTS\ RAN                                                                 # unittest
      | Error:\ No\ test\ files\ found                                                 # mocha
      | No\ tests\ found,\ exiting                                                     # jest
      | No\ test\ files\ found,\ exiting                                               # vitest
    ).*"""
)
_FAILURE = re.compile(
    r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^# fail +[1-9]"
    r"|^\s*(?:FAILED|FAIL|ERROR|not ok|Traceback)\b|^\s*\w*Error\b.*:"
)
_LOW_COVERAGE = re.compile(
    r"""(?mx)^(?:
        FAIL\ Required\ test\ coverage                     # pytest-cov
      | (?:ERROR:\ )?Coverage\ failure:                    # coverage.py
      | (?:ERROR|Jest):\ Coverage\ for\ .*\ does\ not\ meet  # c8, nyc and jest
    ).*"""
)
_SUMMARY = re.compile(r"(?m)\b\d+ (?:passed|passing)\b|^# fail +0$")
# unittest reports a name that it cannot find as a test with an error. A module that fails to load looks much the same,
# except that the error is about another name.
_UNKNOWN_TO_UNITTEST = re.compile(
    r"""(?mx)^ERROR:\ (?P<name>\w+)\ \(unittest\.loader\._FailedTest\b.*\n-+\n(?:
        AttributeError:\ .*\ has\ no\ attribute\ '(?P=name)'.*
      | ImportError:\ Failed\ to\ import.*\nTraceback.*\n(?:\ .*\n)+
        ModuleNotFoundError:\ No\ module\ named\ '(?:[\w.]+\.)?(?P=name)'
    )$"""
)


def found_no_tests(output: str) -> bool:
    """Whether a failed check's output says that there was no such test, and tells of no other failure."""
    output = _COLOUR.sub("", output)
    output, unknown_names = _UNKNOWN_TO_UNITTEST.subn("", output)
    output = output.replace(f"FAILED (errors={unknown_names})", "")
    output, empty_runs = _NOTHING_TO_RUN.subn("", output)
    return bool(unknown_names or empty_runs) and not _FAILURE.search(output)


def only_missed_coverage(output: str) -> bool:
    """Whether a failed check's output tells of a coverage threshold that was missed, and of no other failure."""
    output, misses = _LOW_COVERAGE.subn("", _COLOUR.sub("", output))
    # Only the end of the output is kept. Without the runner's summary, a failure may have been cut off.
    return bool(misses and _SUMMARY.search(output)) and not _FAILURE.search(output)
