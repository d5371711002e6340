"""What reaches a node, and what does not."""

import contextlib
import os
import re
import shutil
import sys

import pytest

from mdfleet.cluster import connection
from support.jobs import Jobs, OutputCollector

pytestmark = pytest.mark.slow


@pytest.fixture
def jobs(fleet, linked_cluster):
    fleet.configure(runner="ray", ray={"needs": ["licence"]})  # Only node a has a licence.
    return Jobs(fleet)


def bundles(jobs):
    return [int(size.replace(",", "")) for size in re.findall(r"sending a bundle of (\S+) bytes", jobs.log)]


def test_a_node_is_sent_only_what_it_lacks_and_the_repository_is_left_as_it_was(fleet, jobs):
    (fleet.repo / "big").write_bytes(os.urandom(17 * 2**20))  # This is more than one chunk.
    fleet.git("-c", "core.compression=0", "add", "big")
    fleet.commit({"a": "1\n"})
    assert jobs.prints("git hash-object big") == fleet.git("rev-parse", "HEAD:big")
    fleet.commit({"a": "2\n"})
    refs = fleet.git("for-each-ref")
    assert [jobs.prints("cat a", commit=commit) for commit in ("HEAD", "HEAD", "HEAD^")] == ["2", "2", "1"]
    whole, increment = bundles(jobs)
    assert whole > 17 * 2**20 and increment < 1000
    assert fleet.git("for-each-ref") == refs
    assert not list(fleet.home.glob("queues/*/parcels/*"))


def test_no_file_of_copy_and_no_variable_is_sent_unless_the_settings_say_so(fleet, jobs, linked_cluster, monkeypatch):
    monkeypatch.setenv("SECRET", "swordfish")
    (fleet.repo / ".env").write_text("hunter2\n")
    fleet.configure(copy=[".env"])
    show_secrets = 'cat .env 2> /dev/null; echo "$SECRET$RAY_AUTH_TOKEN"'
    assert jobs.prints(show_secrets) == ""
    fleet.configure(ray={"needs": ["licence"], "copy": True, "env": {"SECRET": "$SECRET"}})
    assert jobs.prints(show_secrets).split() == ["hunter2", "swordfish"]
    fleet.configure(ray={"needs": ["licence"]})
    assert jobs.prints(f"{show_secrets}; ! grep -rl hunter2 ..") == ""


def test_nodes_do_not_have_mdfleet(jobs):
    assert "ModuleNotFoundError" in jobs.run(f"{sys.executable} -c 'import mdfleet.errors'").last.tail


def test_a_damaged_cache_is_rebuilt(fleet, jobs, linked_cluster):
    jobs.prints("touch .git/index.lock")
    jobs.prints("rm -rf .git")
    store = jobs.prints("cat .git/objects/info/alternates")
    assert store.startswith(str(linked_cluster.root / "a"))
    shutil.rmtree(f"{store}/pack")
    assert jobs.prints("cat README.md") == "hello"
    assert "run again" not in jobs.log


def test_a_lost_job_is_run_again_on_another_node(fleet, jobs):
    fleet.configure(ray={})
    jobs.prints('if mkdir "$OUT/once" 2> /dev/null; then kill $PPID; sleep 600; fi')
    assert sorted(re.findall(r"on node (\w+)", jobs.log)) == ["a", "b"]


@pytest.mark.parametrize("where", ["setup", "check"])
def test_a_node_that_lacks_a_program_fails_no_job_that_another_can_run(fleet, jobs, where):
    first_lacks = 'if mkdir "$OUT/once" 2> /dev/null; then no-such-program; fi'
    fleet.configure(ray={}, setup=first_lacks if where == "setup" else "true")
    with contextlib.closing(connection):  # The next test must find no node in quarantine.
        jobs.prints(first_lacks)
        lacking, _ = re.findall(r"on node (\w+)", jobs.log)
        status = connection.get_link(jobs.board.layout, "auto").status
        assert [node.name for node in status.nodes if node.trouble] == [lacking]


def test_a_program_that_no_node_has_is_a_failure(fleet, jobs):
    fleet.configure(ray={})
    assert jobs.run("no-such-program").last.code == 127
    assert sorted(re.findall(r"on node (\w+)", jobs.log)) == ["a", "b"]


@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_a_job_that_is_ended_on_its_node_gives_no_result_leaves_nothing_and_is_run_again(fleet, jobs, signal):
    gracefully = f'trap "echo half; exit 0" TERM; kill -{signal} $PPID; sleep 600 & wait'
    heard = OutputCollector()
    jobs.prints(f'if mkdir "$OUT/once" 2> /dev/null; then echo first; {gracefully}; fi; echo whole', listener=heard)
    assert heard.lines == [("whole", False)]
    assert not fleet.processes()
