"""Recognising a test runner that failed only because it had no such test to run."""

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
    r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^\s*(?:FAILED|FAIL|ERROR|not ok|Traceback)\b|^\s*\w*Error\b.*:"
)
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
