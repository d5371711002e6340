"""The behaviour that the local runner and the Ray runner share."""

import shutil

import pytest

from mdfleet.checks.runner import Outputs
from mdfleet.executors.shell import Stopped
from support.fleet import wait_for
from support.jobs import STUBBORN, Jobs, OutputCollector

COUNTED_SETUP = 'echo run >> "$OUT/setups"; mkdir -p deps; cp lock deps/lock'


@pytest.fixture
def jobs(fleet, runner_name, request):
    fleet.configure(resources={"gpu": ["0", "1"], "licence": ["one"]})
    if runner_name == "ray":
        request.getfixturevalue("linked_cluster")
        # Only one node has a GPU, so each job runs in the checkout that the last job left.
        fleet.configure(runner="ray", ray={"needs": ["gpu:0.1"], "copy": True})
    jobs = Jobs(fleet)
    yield jobs
    jobs.stop = True


def test_a_job_sees_exactly_its_commit_with_its_history(fleet, jobs):
    fleet.commit({"a": "old\n", "gone": "x\n", ".gitignore": "*.tmp\n"})
    fleet.git("rm", "-q", "gone")
    fleet.commit({"a": "new\n"}, "Second")
    (fleet.repo / "a").write_text("uncommitted\n")
    assert jobs.prints("cat a; ls; git log -1 --format=%s").split() == ["new", "README.md", "a", "Second"]
    jobs.prints("echo spoilt > a; touch litter ignored.tmp; mkdir -p ro/in; chmod 500 ro")
    assert jobs.prints("cat a; ls", commit="HEAD^").split() == ["old", "README.md", "a", "gone"]


def test_commands_run_in_order_until_one_fails_and_each_sees_the_commit_unchanged(jobs):
    result = jobs.run("echo formatted > README.md", "cat README.md", "echo why >&2; exit 3", "echo never")
    assert [(ended.code, ended.tail) for ended in result.process_results] == [(0, ""), (0, "hello\n"), (3, "why\n")]
    assert not result.in_setup
    assert "exited with 3" in jobs.log and "never" not in jobs.log
    assert jobs.run("false\ntrue").last.code == 1


@pytest.mark.slow
def test_output_comes_while_the_command_runs_and_none_is_lost(fleet, jobs):
    heard = OutputCollector()
    wait = 'until [ -e "$OUT/go.open" ]; do sleep 0.05; done'
    running = jobs.start(f"echo $((6 * 7))nd >&2; {wait}; seq 20000; printf 'caf\\303\\251 \\377'", listener=heard)
    wait_for(lambda: "42nd" in jobs.log, "the first line")
    fleet.open("go")
    assert running.result().last.ok
    assert heard.lines == [("42nd", True), *((str(n), False) for n in range(1, 20001)), ("café \ufffd", False)]


def test_only_what_the_last_command_wrote_comes_back_and_no_link_is_followed(fleet, jobs, tmp_path):
    fleet.commit({"out/tracked": "old\n", "out/rewritten": "old\n", ".gitignore": "*.pt\n"})
    fleet.configure(setup="echo setup > out/setup.pt")
    (fleet.out / "secret").write_text("not for trials")
    script = """
        mkdir -p out/deep/er; seq 1300000 > out/deep/er/large.pt; echo new > out/rewritten; : > out/empty
        echo true > 'out/café run'; chmod +x out/caf*; echo elsewhere > other; mkfifo out/pipe
        head -c 9500000 /dev/zero > out/huge
        ln -s deep/er/large.pt out/best.pt; ln -s "$PWD/out/deep" out/latest; ln -s . out/loop
        ln -s "$OUT/secret" out/leak; ln -s "$OUT" out/leaks; ln -s "$OUT" linked; ln -s tracked out/old
        """
    kept = tmp_path / "kept"
    outputs = Outputs(("out/**", "linked/secret", "*.png"), 10_000_000, kept)
    manifest = jobs.run("echo earlier > out/earlier.pt", script, outputs=outputs).manifest

    contents = {str(path.relative_to(kept)): path.read_text() for path in kept.rglob("*") if path.is_file()}
    assert contents.pop("out/deep/er/large.pt").split() == [str(number) for number in range(1, 1300001)]
    assert contents == {"out/rewritten": "new\n", "out/empty": "", "out/café run": "true\n"}
    assert (kept / "out/café run").stat().st_mode & 0o100
    assert manifest.links == {"out/best.pt": "deep/er/large.pt", "out/latest": "deep"}
    assert set(manifest.left_out) == {"out/huge", "out/leak", "out/leaks", "out/loop", "out/old"}
    assert manifest.unmatched == ["linked/secret", "*.png"]


def test_a_command_that_fails_brings_no_files_back(jobs, tmp_path):
    result = jobs.run("touch half; exit 1", outputs=Outputs(("half",), 1000, tmp_path / "kept"))
    assert result.manifest is None and not (tmp_path / "kept").exists()


def test_a_job_gets_its_variables_and_ports_that_no_other_has(fleet, jobs):
    holding = jobs.start(
        'echo "$MDFLEET_PORT"; touch "$OUT/x.reached"; until [ -e "$OUT/x.open" ]; do sleep 0.05; done'
    )
    fleet.reached("x")
    task, seed, port = jobs.prints(
        'echo "$MDFLEET_TASK $MDFLEET_SEED $MDFLEET_PORT"', env={"MDFLEET_SEED": "7"}
    ).split()
    fleet.open("x")
    assert (task, seed) == ("t", "7")
    assert abs(int(port) - int(holding.result().last.tail)) >= 10


@pytest.mark.slow
def test_a_time_limit_ends_all_that_the_command_started(fleet, jobs):
    ended = jobs.run(STUBBORN, timeout=1).last
    assert ended.timed_out and "hanging" in ended.tail
    assert (fleet.out / "hang.reached").exists() and not fleet.processes()


@pytest.mark.slow
def test_a_flood_of_output_does_not_escape_the_time_limit(jobs):
    assert jobs.run("yes $(seq -s- 200)", timeout=0.5).last.timed_out


@pytest.mark.slow
def test_stopping_ends_all_that_the_command_started(fleet, jobs):
    running = jobs.start(STUBBORN)
    fleet.reached("hang")
    jobs.stop = True
    with pytest.raises(Stopped):
        running.result()
    wait_for(lambda: not fleet.processes(), "its processes to end")


def test_what_a_passing_command_leaves_running_is_ended(fleet, jobs):
    assert jobs.run("setsid sleep 600 &").last.ok
    assert not fleet.processes()


def test_setup_is_skipped_while_its_inputs_and_what_it_made_are_unchanged(fleet, jobs):
    def setups():
        return len((fleet.out / "setups").read_text().split())

    fleet.configure(setup=COUNTED_SETUP, setup_inputs=["lock"])
    fleet.commit({"lock": "1\n", ".gitignore": "deps/\n*.tmp\n"})
    assert jobs.prints("cat deps/lock; touch left.tmp") == "1"
    fleet.commit({"other": "x\n"})
    assert (jobs.prints("cat deps/lock; test ! -e left.tmp"), setups()) == ("1", 1)
    fleet.commit({"lock": "2\n"})
    assert (jobs.prints("cat deps/lock; rm -r deps"), setups()) == ("2", 2)
    assert (jobs.prints("cat deps/lock"), setups()) == ("2", 3)


def test_a_failed_setup_is_marked_as_such_and_its_output_does_not_reach_the_listener(fleet, jobs):
    fleet.configure(setup="echo 99; exit 4")
    heard = OutputCollector()
    result = jobs.run("true", listener=heard)
    assert (result.in_setup, result.last.code, result.last.tail, heard.lines) == (True, 4, "99\n", [])


def test_the_files_of_copy_are_kept_up_to_date(fleet, jobs):
    fleet.configure(copy=["conf/*.sh"])
    (script := fleet.repo / "conf/secret.sh").parent.mkdir()
    for word in ("one", "two"):
        script.write_text(f"#!/bin/sh\necho {word}\n")
        script.chmod(0o700)
        assert jobs.prints("conf/secret.sh") == word
    script.unlink()
    assert jobs.prints("find . -name secret.sh") == ""


def test_needs_are_held_by_one_job_at_a_time(fleet, jobs):
    assert sorted(jobs.prints("echo $CUDA_VISIBLE_DEVICES", needs={"gpu": 2}).split(",")) == ["0", "1"]
    assert jobs.prints("echo $MDFLEET_RESOURCE_GPU", needs={"gpu": 1}) in ("0", "1")
    alone = 'mkdir "$OUT/held" && sleep 0.5 && rmdir "$OUT/held"'
    both = [jobs.start(alone, needs={"licence": 1}) for _ in range(2)]
    assert all(job.result().last.ok for job in both)


def test_submodules_come_from_the_users_own_copy(fleet, jobs):
    fleet.git("clone", "-q", fleet.repo, fleet.root / "library")
    fleet.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", fleet.root / "library", "vendor/lib")
    fleet.git("commit", "-qm", "Add a library")
    shutil.rmtree(fleet.root / "library")
    assert jobs.prints("cat vendor/lib/README.md; cd vendor/lib; touch litter; echo x > README.md") == "hello"
    assert jobs.prints("cat vendor/lib/*") == "hello"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_have_their_contents(fleet, jobs):
    fleet.git("lfs", "install", "--local", "--skip-repo")
    fleet.commit({".gitattributes": "*.bin filter=lfs -text\n", "weights.bin": "heavy\n"})
    assert fleet.git("show", "HEAD:weights.bin").startswith("version ")
    assert [jobs.prints("cat weights.bin") for _ in range(2)] == ["heavy", "heavy"]


def test_a_shallow_clone_works(fleet, jobs):
    fleet.commit({"a": "1\n"}, "Second")
    (fleet.repo / ".git/shallow").write_text(fleet.git("rev-parse", "HEAD") + "\n")
    assert jobs.prints("git log --format=%s") == "Second"
    fleet.commit({"a": "2\n"}, "Third")
    assert jobs.prints("git log --format=%s").split() == ["Third", "Second"]
