"""Runs the `mdfleet` command in a fork of a process that has imported it already.

The command still gets a process, an environment and a folder of its own. Only Python's start-up is saved, which is
most of what a short test costs. `make test-all` sets EXEC_MDFLEET, so that every test also runs without this shortcut.
"""

import locale
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import mdfleet

_LATE_IMPORTS = [
    "charset_normalizer",
    "frontmatter",
    "git",
    "msgspec",
    "rich.console",
    "rich.table",
    "tomlkit",
]
_NOT_FOR_COMMANDS = ("mdfleet.__main__", "mdfleet.cluster.driver", "mdfleet.cluster.node", "mdfleet.web")
# Python and the C library read these variables only when a process starts.
_READ_AT_START = ("PYTHON", "LD_", "LC_", "TZ")

_context = multiprocessing.get_context("forkserver")
_modules = [module.name for module in pkgutil.walk_packages(mdfleet.__path__, "mdfleet.")]
_context.set_forkserver_preload(
    [*_LATE_IMPORTS, *(name for name in _modules if not name.startswith(_NOT_FOR_COMMANDS))]
)


def can_run(env):
    if os.environ.get("EXEC_MDFLEET") or any(name.startswith(_READ_AT_START) for name in env):
        return False
    return env.get("LANG") == "C.UTF-8" and locale.getencoding() == "UTF-8"


def run(argv, cwd, env, stdin):
    """Like `subprocess.run` with `capture_output` and `text`."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(stdin)
        process = _context.Process(target=_become_mdfleet, args=(argv, cwd, env, streams))
        process.start()
        try:
            process.join()
        finally:
            process.kill()  # The test may have timed out.
        return subprocess.CompletedProcess(argv, process.exitcode, streams[1].read_text(), streams[2].read_text())


def _become_mdfleet(argv, cwd, env, streams):
    from mdfleet.cli.main import main

    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115 - it stays open until the process ends
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = argv
    main()
