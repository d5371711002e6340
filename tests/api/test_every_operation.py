"""Every operation of `Fleet` is also on the CLI and in the HTTP API."""

import inspect
import re
from pathlib import Path

import pytest

from mdfleet import Fleet
from mdfleet.cli import commands
from mdfleet.web import json_api

OPERATIONS = [name for name, member in vars(Fleet).items() if inspect.isfunction(member) and name[0] != "_"]
# These are other forms of an operation. A command or a route may call either form.
OTHER_FORMS = {"enqueue": "add", "retry_many": "retry", "cancel_many": "cancel", "follow": "read"}
WITHOUT_ROUTE = {"bisect"}  # It runs any command that it is given.


def operations_called_by(source):
    calls = re.findall(r"(?:fleet|fleet\(\)|fleet\(request\)|\.of\(request\))\.(\w+)\(", source)
    return {OTHER_FORMS.get(name, name) for name in calls}


@pytest.mark.parametrize("operation", [name for name in OPERATIONS if name not in OTHER_FORMS])
def test_an_operation_has_a_command_and_a_route(operation):
    command_files = Path(commands.__file__).parent.glob("*.py")
    assert operation in operations_called_by("".join(path.read_text() for path in command_files))
    if operation in WITHOUT_ROUTE:
        return

    routed = re.findall(r'_(?:get|post)\("[^"]+", ([\w.]+)', inspect.getsource(json_api))
    handlers = "".join(inspect.getsource(getattr(json_api, name)) for name in routed if "." not in name)
    assert f"Fleet.{operation}" in routed or operation in operations_called_by(handlers)
