"""What reaches stderr, with and without `logs.configure`."""

import subprocess
import sys

import pytest

RUN_A_COMMAND = """
import os, pathlib
from mdfleet.system import process
process.run(
    ["sh", "-c", "exit 3", "secret-argument"],
    cwd=pathlib.Path.cwd(),
    env={**os.environ, "KEY": "secret-value"},
    registry=pathlib.Path("processes").absolute(),
    timeout=60,
    on_line=print,
    should_stop=lambda _: False,
    stdin="secret-prompt",
)
"""


def stderr_of(script, cwd, verbose=None):
    if verbose is not None:
        script = f"from mdfleet.system import logs; logs.configure({verbose})\n{script}"
    return subprocess.run([sys.executable, "-c", script], cwd=cwd, capture_output=True, text=True, check=True).stderr


def test_verbose_logs_each_process_but_not_its_arguments_variables_or_input(tmp_path):
    started, ended = stderr_of(RUN_A_COMMAND, tmp_path, verbose=True).splitlines()

    assert "DEBUG [MainThread] mdfleet.system.process_tree: started sh as process" in started
    assert "exited with 3" in ended
    assert "secret" not in started + ended


@pytest.mark.parametrize("verbose", [False, None])
def test_nothing_is_logged_by_default(tmp_path, verbose):
    assert stderr_of(RUN_A_COMMAND, tmp_path, verbose) == ""


@pytest.mark.parametrize("verbose", [False, True])
def test_an_uncaught_exception_in_a_thread_is_logged_with_its_traceback(tmp_path, verbose):
    script = "import threading; threading.Thread(target=lambda: 1 / 0, name='doomed').start()"
    stderr = stderr_of(script, tmp_path, verbose)

    assert "ERROR [doomed]" in stderr
    assert stderr.count("Traceback") == 1
    assert "ZeroDivisionError" in stderr
