"""A runner that had nothing to run is told apart from one whose tests failed."""

import subprocess
import sys

import pytest

from mdfleet.checks.suite import found_no_tests, only_missed_coverage

CASES = "import unittest\nclass T(unittest.TestCase):\n    def test_good(self): pass\n    def test_bad(self): 1 / 0\n"
# These are the outputs of mocha 12, jest 30, vitest 4, and unittest in Python 3.12 and 3.13.
NOTHING_TO_RUN = [
    '\n> js@1.0.0 test\n> mocha\n\nError: No test files found: "test"\n',
    "No tests found, exiting with code 1\nRun with `--passWithNoTests` to exit with code 0\n",
    "\x1b[31mNo test files found, exiting with code 1\n\x1b[39m\n",
    "Ran 0 tests in 0.000s\n\nNO TESTS RAN\n",
    "ERROR: test_b (unittest.loader._FailedTest.test_b)\n-----\n"
    "AttributeError: type object 'T' has no attribute 'test_b'. Did you mean: 'test_a'?\n\nFAILED (errors=1)\n",
]
FAILURES = ["  1 failing\n", "Tests:       1 failed, 1 total\n", "not ok 3 adds\n", "TypeError: x is not a function\n"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("pytest -q test_a.py::test_new", True),
        ("pytest test_a.py -k new", True),
        ("pytest -q test_new.py", True),
        ("pytest -q test_a.py -k bad", False),
        ("pytest -q broken.py::test_new", False),
        ("unittest test_a.T.test_new test_a.T.test_good test_new", True),
        ("unittest test_a.T.test_new test_a.T.test_bad", False),
        ("unittest broken", False),
    ],
)
def test_pythons_runners(tmp_path, arguments, expected):
    (tmp_path / "test_a.py").write_text(CASES)
    (tmp_path / "broken.py").write_text("import missing\n")
    argv = [sys.executable, "-m", *arguments.split()]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode != 0
    assert found_no_tests(done.stdout + done.stderr) == expected


@pytest.mark.parametrize("output", NOTHING_TO_RUN)
def test_any_other_failure_in_the_output_counts(output):
    assert found_no_tests(output)
    assert [failure for failure in FAILURES if found_no_tests(failure + output) or found_no_tests(failure)] == []


C8 = "ERROR: Coverage for lines (66.66%) does not meet global threshold (100%)\n"
PYTEST_COV = "FAIL Required test coverage of 100% not reached. Total coverage: 75.00%\n"
JEST = 'Jest: Coverage for lines (66.66%) does not meet "global" threshold (100%)\n'


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (f"ERROR: Coverage failure: total of 75 is less than fail-under=100\n{PYTEST_COV}1 passed in 0.07s\n", True),
        ("1 passed in 0.02s\nCoverage failure: total of 86 is less than fail-under=100\n", True),
        (f"  1 passing (5ms)\n{C8}", True),
        (f"# pass 1\n# fail 0\n{C8}", True),
        (f"{JEST}Tests:       1 passed, 1 total\n", True),
        (f"{PYTEST_COV}1 failed, 1 passed in 0.07s\n", False),
        (f"  1 passing (5ms)\n  1 failing\n{C8}", False),
        (f"# fail 0\n# pass 1\n# fail 1\n{C8}", False),
        (f"{JEST}Tests:       1 failed, 1 passed, 2 total\n", False),
        (C8, False),
        ("1 passed in 0.02s\n", False),
    ],
)
def test_a_missed_coverage_threshold_is_told_from_a_failed_test(output, expected):
    assert only_missed_coverage(output) is expected
