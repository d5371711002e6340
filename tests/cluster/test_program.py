"""The program that nodes are sent, run without Ray and without any installed package but psutil."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from mdfleet.cluster import program, relay
from support.jobs import STUBBORN


@pytest.fixture
def start_job(fleet, tmp_path):
    """Starts the program with one command, and sends it the commit that it asks for."""
    data_folder = tmp_path.resolve() / "node"
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    (libraries / "psutil").symlink_to(Path(psutil.__file__).parent)

    def start(script, setup=None):
        spec = {
            "repository": "repo",
            "commit": fleet.git("rev-parse", "HEAD"),
            "copies": {},
            "withheld": ["GH_TOKEN"],
            "env": {"OUT": str(fleet.out)},
            "setup": setup,
            "outputs": None,
            "commands": [{"is_setup": False, "argv": ["sh", "-c", script], "timeout": 60, "env": {}}],
        }
        installed = relay.install(program.read_sources(), data_folder)
        argv = [sys.executable, "-I", "-S", installed, data_folder, libraries]
        env = {"PATH": os.environ["PATH"], "GH_TOKEN": "from the shell that started the node"}
        job = subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        print(json.dumps(spec), file=job.stdin)
        request = json.loads(job.stdout.readline())
        fleet.git("bundle", "create", "--quiet", request["destination"], "HEAD")
        relay.receive(request["destination"], None, {"shallow": ""})
        return job

    return start


def test_it_runs_a_command_in_a_checkout_of_the_commit_without_the_forges_token(start_job):
    with start_job("cat README.md; printenv GH_TOKEN; exit 3") as job:
        began, output, ended, finished = map(json.loads, job.stdout)

    assert began == {"event": "began", "is_setup": False}
    assert output == {"event": "output", "lines": [["hello", False]]}
    assert (ended["code"], ended["timed_out"]) == (3, False)
    assert finished == {"event": "finished"}


def test_closing_its_input_ends_every_process_and_gives_no_result(fleet, start_job):
    with start_job(STUBBORN) as job:
        fleet.reached("hang")
        job.stdin.close()
        events = [json.loads(line)["event"] for line in job.stdout]

    assert set(events) <= {"began", "output"}
    assert not fleet.processes()


def test_a_setup_that_a_shutdown_cuts_short_is_not_cached_though_it_exits_with_0(start_job, tmp_path):
    setup = {"is_setup": True, "argv": ["sh", "-c", "touch half-done; kill $PPID"], "timeout": 60, "stamp": "inputs"}
    with start_job("true", setup) as job:
        events = [json.loads(line)["event"] for line in job.stdout]
        job.wait()

    assert events == ["began"]
    assert (tmp_path / "node/repo/1/work/half-done").exists()
    assert not (tmp_path / "node/repo/1/setup.json").exists()


def test_its_bytecode_is_cached_and_a_deleted_file_is_installed_again(start_job, tmp_path):
    with start_job("true") as job:
        job.stdout.read()
    [source] = tmp_path.glob("node/program-*/mdfleet/system/process.py")
    [bytecode] = source.parent.glob("__pycache__/process.*.pyc")
    source.unlink()

    relay.install(program.read_sources(), tmp_path / "node")
    assert source.exists() and bytecode.exists()
