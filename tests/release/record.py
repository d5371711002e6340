"""Write down what the installed mdfleet offers, into a folder that has none of these files yet.

See the README in tests/data/release-77b4780.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from release import command_line, file_keys, json_tour, mid_flight, python_api

from support.fleet import FleetDriver


@contextlib.contextmanager
def scratch_fleet():
    with tempfile.TemporaryDirectory() as root, contextlib.closing(FleetDriver(Path(root).resolve())) as fleet:
        yield fleet


def write(path, table):
    """One entry to a line. A file that exists is never replaced."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items()]
    with path.open("x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


def main(folder):
    write(folder / "commands.json", command_line.describe())
    write(folder / "python-api.json", python_api.describe())
    with scratch_fleet() as fleet:
        fleet.make_repo().init()
        write(folder / "task-keys.json", file_keys.tasks(fleet))
        write(folder / "every-setting.json", file_keys.settings(fleet))
        write(folder / "default-settings.json", file_keys.default_settings(fleet))
    with scratch_fleet() as fleet:
        mid_flight.leave(fleet)
        mid_flight.keep(fleet, folder / "mid-flight")
    with scratch_fleet() as fleet:
        write(folder / "json-shapes.json", json_tour.take(fleet))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
