"""`mdfleet mcp` as a process, with the SDK's client."""

import asyncio
import contextlib
import json
import signal
import subprocess
import sys

import pytest

from mdfleet.config.layout import Layout
from mdfleet.store.board import Board
from support.fleet import MDFLEET
from support.mcp_client import call, connect

FILING = {"name": "add_tasks", "arguments": {"tasks": [{"title": "One"}, {"title": "Two"}]}}


def test_it_serves_a_queue_that_is_made_later_and_answers_while_a_call_waits(bare):
    async def use():
        options = {"cwd": bare.root, "env": bare.env, "mode": "legacy"}  # Only the older protocol has pings.
        async with connect("--queue", bare.queue, command=MDFLEET, **options) as client:
            tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
            assert {name for name in tools if tools[name].destructive_hint} == {"edit_task", "cancel", "undo"}
            assert tools["board"].read_only_hint and not tools["add_tasks"].read_only_hint
            assert "mdfleet init" in (await call(client, "board"))["error"]

            bare.make_repo().init()
            with Board(Layout(bare.queue)).locked():
                filing = asyncio.create_task(call(client, "add_tasks", tasks=[{"title": "Wait"}]))
                assert (await call(client, "list_tasks"))["total"] == 0
                await client.session.send_ping()
                assert not filing.done()
            return await filing

    [task_id] = asyncio.run(use())["ids"]
    assert bare.state(task_id) == "todo"
    assert "ada through MCP" in bare.cli("task", task_id, "history").stdout


@contextlib.contextmanager
def by_hand(fleet):
    """A server to which a test writes the protocol itself."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([MDFLEET, "mcp", "--verbose"], cwd=fleet.repo, env=fleet.env, text=True, **pipes) as server:
        client = {"name": "test", "version": "1"}
        send(
            server,
            "initialize",
            id=0,
            params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        )
        assert "result" in reply_to(server, 0)
        send(server, "notifications/initialized")
        yield server


def send(server, method, **fields):
    print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin, flush=True)


def reply_to(server, number):
    """Raises if a line of the output is not JSON."""
    return next(reply for reply in map(json.loads, server.stdout) if reply["id"] == number)


@pytest.mark.slow
def test_standard_output_holds_only_the_protocol_and_the_server_ends_with_its_input(fleet):
    with by_hand(fleet) as server:
        print("not JSON", file=server.stdin)
        send(server, "tools/call", id=1, params=FILING)
        assert "result" in reply_to(server, 1)
        assert server.communicate()[0] == ""
    assert server.returncode == 0
    assert len(fleet.json("tasks")) == 2


@pytest.mark.slow
def test_an_interrupted_server_finishes_the_call_that_is_under_way(fleet):
    with by_hand(fleet) as server:
        with Board(Layout(fleet.queue)).locked():
            send(server, "tools/call", id=1, params=FILING)
            send(server, "tools/call", id=2, params={"name": "list_tasks"})
            reply_to(server, 2)
            server.send_signal(signal.SIGINT)
        assert server.wait(60) == 130
    assert len(fleet.json("tasks")) == 2


def test_without_the_extra_the_error_says_how_to_install_it(bare):
    without_sdk = "import sys; sys.modules['mcp'] = None; from mdfleet.cli.main import main; main()"
    done = bare.call(sys.executable, "-c", without_sdk, "mcp", code=1)
    assert "pip install 'mdfleet[mcp]'" in done.stderr and not done.stdout
