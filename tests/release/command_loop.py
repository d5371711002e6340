"""A program that runs many `mdfleet` commands in one process, since starting Python costs more than most of them.

It reads a JSON list of arguments from each line, and prints a line with the exit code and the output.
"""

import contextlib
import io
import json
import sys
from importlib.metadata import entry_points

(script,) = entry_points(group="console_scripts", name="mdfleet")
main = script.load()

for line in sys.stdin:
    sys.argv = ["mdfleet", *json.loads(line)]
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    code = 0
    with contextlib.redirect_stdout(stdout):
        try:
            main()
        except SystemExit as end:
            code = end.code or 0
    stdout.seek(0)
    print(json.dumps([code, stdout.read()]), flush=True)
