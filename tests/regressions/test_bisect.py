"""`mdfleet bisect`, on real histories. `value.txt` says "good" until some commit makes it say "bad"."""

import dataclasses
import json
import os
import signal
import subprocess
import sys

import pytest

from mdfleet import BadInput, BadUsage, Fleet
from support import landing, sandbox
from support.fleet import MDFLEET, wait_for

IS_GOOD = "grep -x good value.txt || { echo 'the value is wrong'; exit 1; }"
BREAK = "echo bad > value.txt"
WAIT = 'touch "$OUT/$NAME.reached"; until [ -e "$OUT/$NAME.open" ]; do sleep 0.03; done'
slow = pytest.mark.slow


@pytest.fixture
def fleet(fleet):
    fleet.commit({"value.txt": "good\n"}, "Add the value")
    return fleet


def bisect(fleet, *command, flags=(), code=0, **options):
    done = fleet.cli("bisect", "--json", *flags, "--", *(command or [IS_GOOD]), code=code, **options)
    return json.loads(done.stdout)


def commit(fleet, files, message="A person's commit"):
    fleet.commit(files, message)
    return fleet.git("rev-parse", "HEAD")


def break_by_hand(fleet):
    return commit(fleet, {"value.txt": "bad\n"}, "Change the value")


def pad(fleet, count):
    for _ in range(count):
        fleet.git("commit", "-q", "--allow-empty", "-m", "Something else")


def land(fleet, task, script="", **keys):
    fleet.drop(task, script, **keys)
    fleet.run()
    return fleet.task(task)["commit"]


def land_follow_up(fleet, task, script):
    with fleet.file(task).open("a") as file:
        file.write(f"\nRUN: {script}\n")
    fleet.run(code=None)


def unfinished(fleet):
    return [task["id"] for task in fleet.json("tasks")]


def start(fleet, name):
    argv = [MDFLEET, "bisect", "--json", "--", f"NAME={name}; {WAIT}; {IS_GOOD}"]
    process = subprocess.Popen(argv, cwd=fleet.repo, env=fleet.env, stdout=subprocess.PIPE, start_new_session=True)
    fleet.reached(name)
    return process


def bisect_worktrees(fleet):
    return [line for line in fleet.git("worktree", "list").splitlines() if "/bisect-" in line]


# Finding the commit


def test_it_finds_the_task_and_leaves_the_repository_as_it_was(fleet):
    culprit = land(fleet, "breaker", BREAK)
    pad(fleet, 3)
    (fleet.repo / "value.txt").write_text("good\n")
    looks = [("status", "--porcelain"), ("for-each-ref",), ("reflog", "HEAD"), ("worktree", "list")]
    before = [fleet.git(*look) for look in looks]

    done = fleet.cli("bisect", "--json", "--", f'echo >> "$OUT/count"; {IS_GOOD}')
    result = json.loads(done.stdout)
    assert (result["outcome"], result["task"], result["commit"]) == ("found", "breaker", culprit)
    assert result["last_good"] == fleet.git("rev-parse", f"{culprit}^")
    assert result["output"] == "the value is wrong"
    assert result["runs"] == len((fleet.out / "count").read_text()) == len(done.stderr.splitlines())
    assert [fleet.git(*look) for look in looks] == before


def test_a_persons_commit_is_named_and_is_not_undone(fleet):
    culprit = break_by_hand(fleet)
    done = fleet.cli("bisect", "--undo", "--", "grep", "-qx", "good", "value.txt", code=1)
    assert "A person's commit made the command fail" in done.stdout
    assert f"{culprit[:10]} “Change the value”, by Ada" in done.stdout
    assert "--undo reverts only a task's work" in done.stderr
    assert unfinished(fleet) == []


def test_a_command_that_passes_at_the_tip_mentions_uncommitted_changes(fleet):
    (fleet.repo / "value.txt").write_text("bad\n")
    result = bisect(fleet, code=1)
    assert (result["outcome"], result["task"], result["commit"]) == ("passes", None, None)
    assert result["notes"] == ["Your checkout has uncommitted changes, which were left out: value.txt."]


@pytest.mark.parametrize(
    ("command", "outcome", "message"),
    [
        ("false", "never_passed", "never passed: it was tried on 2 commits"),
        ("no-such-program", "command_not_found", "was not found"),
        ("python3 typo.py", "command_not_found", "typo.py does not exist there"),
        ("./typo.sh", "command_not_found", "typo.sh does not exist there"),
        ("exit 125", "untestable", "cannot be tested, since it exited with 125"),
    ],
)
def test_when_there_is_nothing_to_find_nothing_is_filed(fleet, command, outcome, message):
    result = bisect(fleet, command, flags=["--fix"], code=1)
    assert (result["outcome"], result["commit"], result["filed"]) == (outcome, None, None)
    assert message in result["message"]
    assert "Nothing was filed" in result["refused"]


def test_skipped_commits_next_to_the_fault_leave_several_suspects(fleet):
    first = commit(fleet, {"state": "125"})
    second = commit(fleet, {"state": "127", "value.txt": "bad\n"})
    third = commit(fleet, {"state": "1"}, "Make it build again")
    result = bisect(fleet, "grep -qx good value.txt && ! ls stat? || exit $(cat stat?)", flags=["--undo"], code=1)
    assert (result["outcome"], result["task"], result["commit"]) == ("several_suspects", None, None)
    assert [suspect["commit"] for suspect in result["suspects"]] == [first, second, third]
    assert {skipped["commit"] for skipped in result["skipped"]} >= {first, second}


@slow
def test_a_failed_setup_and_a_missing_test_file_are_skipped(fleet):
    fleet.configure(setup="test ! -e no-install")
    pad(fleet, 3)
    commit(fleet, {"tést.py": "assert open('value.txt').read() == 'good\\n'"})
    culprit = break_by_hand(fleet)
    pad(fleet, 3)
    commit(fleet, {"no-install": ""})
    fleet.git("revert", "--no-edit", "HEAD")
    result = bisect(fleet, sys.executable, "tést.py")
    assert result["commit"] == culprit
    assert {skipped["why"] for skipped in result["skipped"]} == {
        "`setup` exited with 1",
        "tést.py does not exist there",
    }


@slow
def test_the_commit_that_deleted_the_script_is_at_fault(fleet):
    commit(fleet, {"tool.py": ""})
    fleet.git("revert", "--no-edit", "HEAD")
    assert bisect(fleet, "python3 tool.py")["commit"] == fleet.git("rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("command", "change"),
    [
        ("sh check.sh", "git rm -q tool.sh"),
        pytest.param("./tool.sh", "git rm -q tool.sh", marks=slow),
        pytest.param("./tool.sh", "chmod -x tool.sh", marks=slow),
    ],
)
def test_the_commit_after_which_a_program_cannot_start_is_at_fault(fleet, command, change):
    sandbox.write_files(fleet.repo, {"tool.sh": "#!/bin/sh\n"})
    (fleet.repo / "tool.sh").chmod(0o755)
    commit(fleet, {"check.sh": "./tool.sh\n", "tool.sh": "#!/bin/sh\n"})
    fleet.call("sh", "-c", f"{change} && git commit -qam Tidy")
    pad(fleet, 1)
    assert bisect(fleet, command)["commit"] == fleet.git("rev-parse", "HEAD~")


@slow
@pytest.mark.parametrize("stale_copy", [False, True])
def test_a_script_that_the_command_builds_is_each_commits_own(fleet, stale_copy):
    build = "rm -rf dist; mkdir dist; echo 'grep -qx good value.txt' > dist/{}.sh"
    commit(fleet, {".gitignore": "dist/\n", "build.sh": build.format("app")})
    if stale_copy:
        fleet.call("sh", "build.sh")
    culprit = commit(fleet, {"build.sh": build.format("main")})
    assert bisect(fleet, "sh build.sh && sh dist/app.sh")["commit"] == culprit


def test_a_word_that_names_a_newer_folder_by_chance_skips_no_commit(fleet):
    culprit = commit(fleet, {"junk": ""})
    commit(fleet, {"test/new.js": ""})
    result = bisect(fleet, "test ! -f junk")
    assert (result["commit"], result["skipped"]) == (culprit, [])


@pytest.mark.parametrize("first", ["passes", "fails"])
def test_a_flaky_command_blames_nobody(fleet, first):
    (fleet.out / "count").write_text({"passes": "x", "fails": ""}[first])
    result = bisect(fleet, 'echo >> "$OUT/count"; exit $(( $(wc -c < "$OUT/count") % 2 ))', code=1)
    assert (result["outcome"], result["task"], result["commit"]) == ("flaky", None, None)


@slow
def test_a_command_that_hangs_has_failed(fleet):
    fleet.configure(check_timeout="1s")
    result = bisect(fleet, 'mkdir "$OUT/hung" && exec sleep 600', code=1)  # Only its first run hangs.
    assert (result["outcome"], result["skipped"]) == ("never_passed", [])


@slow
def test_good_names_where_to_start(fleet):
    fleet.git("tag", "v1")
    culprit = break_by_hand(fleet)
    pad(fleet, 2)
    assert bisect(fleet, flags=["--good", "v1"])["commit"] == culprit
    assert bisect(fleet, flags=["--good", "HEAD~"], code=1)["outcome"] == "good_fails"


def test_bad_input_is_refused_with_its_fix(fleet):
    elsewhere = fleet.git("commit-tree", "-m", "Unrelated", "HEAD^{tree}")
    refusals = [
        (["--fix", "--undo", "--", "true"], 2, "exclude each other"),
        (["--", " "], 2, "Give the command"),
        (["--good", "v9", "--", "true"], 1, "there is no commit v9"),
        (["--good", elsewhere, "--", "true"], 1, "is not in the history of main"),
        (["--target", "nope", "--", "true"], 1, "has no branch nope"),
        (["--repo", "/no/where", "--", "true"], 1, "is not a git repository"),
    ]
    for arguments, code, message in refusals:
        assert message in fleet.cli("bisect", *arguments, code=code).stderr
    inside_run = fleet.cli("bisect", "--", "true", code=1, env={"MDFLEET_RUN": str(fleet.out)})
    assert "not for use inside a run" in inside_run.stderr


@slow
def test_the_python_api_returns_what_the_command_prints(fleet):
    break_by_hand(fleet)
    lines = []
    result = Fleet(fleet.repo).bisect(IS_GOOD, progress=lines.append)
    assert dataclasses.asdict(result) == bisect(fleet)
    assert len(lines) == result.runs
    with pytest.raises(BadInput, match="a string or a list"):
        Fleet(fleet.repo).bisect(None)
    with pytest.raises(BadUsage, match="exclude each other"):
        Fleet(fleet.repo).bisect("true", fix=True, undo=True)


# The command and its files


def test_words_keep_their_quoting_and_run_in_the_subfolder(fleet):
    commit(fleet, {"a pkg/the value": "is good\n"})
    culprit = commit(fleet, {"a pkg/the value": "is bad\n"})
    command = ["WANTED=is good", "sh", "-c", 'grep -qx "$WANTED" "$0"', "the value"]
    assert bisect(fleet, *command, cwd=fleet.repo / "a pkg")["commit"] == culprit


@slow
@pytest.mark.parametrize("command", ["python3 repro.py", "python3 -m repro", "python3 {repo}/repro.py", "tmp/repro.sh"])
def test_an_uncommitted_script_reads_the_commits_code(fleet, command):
    commit(fleet, {"shop.py": "TOTAL = 1\n", ".gitignore": "tmp/\n"})
    culprit = commit(fleet, {"shop.py": "TOTAL = 2\n"})
    files = {"repro.py": "import shop\nassert shop.TOTAL == 1\n", "tmp/repro.sh": "#!/bin/sh\ngrep -q 1 shop.py\n"}
    sandbox.write_files(fleet.repo, files)
    (fleet.repo / "tmp/repro.sh").chmod(0o755)
    assert bisect(fleet, command.format(repo=fleet.repo))["commit"] == culprit


def test_secrets_programs_and_dependencies_are_not_added_to_commits(fleet):
    paths = [".env", "app", "node_modules/tool/cli.js", "venv/bin/tool.py"]
    sandbox.write_files(fleet.repo, {**dict.fromkeys(paths, "\0"), "venv/pyvenv.cfg": "", "repro/case.json": ""})
    (fleet.repo / "app").chmod(0o755)
    bisect(fleet, f'ls -d repro/case.json {" ".join(paths)} > "$OUT/seen"; true', code=1)
    assert (fleet.out / "seen").read_text() == "repro/case.json\n"


# From the commit to its task


@slow
def test_a_task_is_known_after_a_rebase_and_a_cherry_pick(fleet):
    landed = land(fleet, "breaker", BREAK)
    fleet.git("checkout", "-q", "-b", "release", "HEAD~")
    commit(fleet, {"other.txt": ""})
    fleet.git("cherry-pick", "-x", landed)
    result = bisect(fleet, flags=["--target", "release", "--undo"], code=1)
    assert (result["task"], result["commit"]) == ("breaker", fleet.git("rev-parse", "release"))
    assert "landed on main, and a person brought it to release" in result["refused"]

    fleet.git("rebase", "-q", "release~", "main")
    assert bisect(fleet, flags=["--undo"])["task"] == "breaker"
    fleet.run()
    assert (fleet.repo / "value.txt").read_text() == "good\n"


@slow
def test_a_task_is_not_blamed_for_what_a_person_amended_into_its_commit(fleet):
    landed = land(fleet, "honest")
    (fleet.repo / "value.txt").write_text("bad\n")
    fleet.git("commit", "-q", "--all", "--amend", "--no-edit")
    result = bisect(fleet, flags=["--undo"], code=1)
    assert (result["task"], result["commit"], result["filed"]) == (None, fleet.git("rev-parse", "HEAD"), None)
    assert f"copy of {landed[:10]}, from task honest, on which the command passes" in result["notes"][0]
    assert bisect(fleet, "test ! -f honest.txt")["task"] == "honest"


@slow
def test_an_earlier_landing_is_found_and_the_later_one_is_not_undone(fleet):
    first = land(fleet, "twice", f"if [ $RUN = 1 ]; then {BREAK}; else touch more.txt; fi")
    fleet.cli("retry", "twice")
    fleet.run()
    result = bisect(fleet, flags=["--undo"], code=1)
    assert (result["task"], result["commit"]) == ("twice", first)
    assert "would revert that later landing" in result["refused"]
    assert unfinished(fleet) == []


@slow
def test_a_revert_can_be_at_fault(fleet):
    land(fleet, "feature")
    revert = fleet.json("undo", "feature")["id"]
    fleet.run()
    result = bisect(fleet, "test -e feature.txt")
    assert result["task"] == revert
    assert "That task reverted feature." in result["notes"]


@slow
def test_a_fault_that_was_undone_is_not_blamed_for_a_later_one(fleet):
    pad(fleet, 4)
    land(fleet, "early", BREAK)
    fleet.cli("undo", "early")
    fleet.run()
    land(fleet, "late", BREAK)
    pad(fleet, 2)  # The steps of 1, 2 and 4 commits now pass over the revert.
    assert bisect(fleet)["task"] == "late"


@slow
def test_a_fault_that_was_mended_within_its_batch_is_not_blamed(fleet):
    fleet.configure(check=landing.GATED)
    tasks = {"breaks": {"script": "touch broken"}, "mends": {"script": "touch mended"}}
    fleet.drop("first")
    supervisor = fleet.start("--until-idle")
    fleet.reached("check")
    for task, keys in tasks.items():
        fleet.drop(task, **keys)
        landing.all_handed_in(fleet, [task])
    fleet.open("check")
    supervisor.process.wait(60)
    assert fleet.landed() == ["first", "breaks", "mends"]
    assert fleet.task("breaks")["commit"] not in landing.target_history(fleet)

    result = bisect(fleet, "test ! -e broken")
    assert result["task"] == "breaks"
    assert "in one batch" in result["notes"][0]

    culprit = break_by_hand(fleet)
    pad(fleet, 2)  # The steps of 1, 2 and 4 commits now pass over `mends`.
    command = "grep -qx good value.txt && { test ! -e broken || test -e mended; }"
    assert bisect(fleet, command)["commit"] == culprit


@slow
@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_work_that_was_merged_from_its_branch_is_traced(fleet, how):
    on_branch = land(fleet, "breaker", BREAK, land="branch")
    commit(fleet, {"other.txt": ""})
    fleet.git("merge", "-q", "--no-commit", how, "mdfleet/breaker")
    fleet.git("commit", "-q", "--no-edit")
    expected = {"--no-ff": on_branch, "--squash": fleet.git("rev-parse", "HEAD")}[how]
    result = bisect(fleet, flags=["--undo"], code=1)
    assert (result["task"], result["commit"]) == ("breaker", expected)
    assert "landed on mdfleet/breaker" in result["refused"]


@slow
def test_a_merge_is_at_fault_if_both_of_its_sides_pass(fleet):
    land(fleet, "left", land="branch")
    commit(fleet, {"right.txt": ""})
    fleet.git("merge", "-q", "--no-edit", "mdfleet/left")
    result = bisect(fleet, "! ls left.txt right.txt")
    assert (result["task"], result["commit"]) == ("left", fleet.git("rev-parse", "HEAD"))
    assert "It is a merge" in result["notes"][0]


@slow
def test_a_trailer_from_another_queue_does_not_blame_this_queues_task(fleet):
    land(fleet, "tidy")
    culprit = commit(fleet, {"value.txt": "bad\n"}, "Tidy\n\nMdfleet-Task: tidy\nMdfleet-Claim: abc123-0123456789ab")
    result = bisect(fleet, flags=["--undo"], code=1)
    assert (result["task"], result["commit"], result["filed"]) == (None, culprit, None)
    assert "not the task that has that id in this queue" in result["notes"][0]


# --fix and --undo


def test_fix_files_one_task_with_the_notes_and_the_command(fleet):
    fleet.lane("core", "value.txt")
    fleet.configure(test_changes="hold")
    notes = 'echo "## Answer" > "$MDFLEET_RUN/PLAN.md"; echo "Values are words" > "$MDFLEET_RUN/KNOWLEDGE.md"'
    culprit = land(fleet, "breaker", f"{BREAK}; {notes}; mdfleet done 'Shortened the value'", lane="core")
    filed = bisect(fleet, flags=["--fix"])["filed"]
    assert bisect(fleet, flags=["--fix"])["filed"] == filed
    assert unfinished(fleet) == [filed]

    text = fleet.text(filed)
    for part in (culprit, "Task breaker", "> Shortened the value", "> ## Answer", "> Values are words", "is wrong\n"):
        assert part in text
    assert fleet.task(filed)["lane"] == "core"
    land_follow_up(fleet, filed, "echo good > value.txt")
    assert fleet.state(filed) == "done"
    assert f"Mdfleet-Check: {IS_GOOD}" in fleet.git("log", "-1")


@slow
@pytest.mark.parametrize("sandboxed", [False, True])
def test_only_the_follow_ups_own_check_gets_the_uncommitted_script(fleet, sandboxed):
    fleet.configure(check="test ! -e tools/repro.sh", test_changes="hold", prove=True, attempts=1)
    if sandboxed:
        sandbox.turn_on(fleet)
    break_by_hand(fleet)
    sandbox.write_files(fleet.repo, {"tools/repro.sh": "#!/bin/sh\ngrep -qx good ../value.txt"})
    (fleet.repo / "tools/repro.sh").chmod(0o755)
    filed = bisect(fleet, "./repro.sh", flags=["--fix"], cwd=fleet.repo / "tools")["filed"]

    try_it = 'git apply "$MDFLEET_RUN/attachments/check-files.patch"; test -x tools/repro.sh; rm -r tools'
    land_follow_up(fleet, filed, f"{try_it}; if mdfleet check; then exit 1; fi; echo good > value.txt; mdfleet check")
    assert fleet.state(filed) == "done", fleet.text(filed)
    assert fleet.git("show", "--format=", "--name-only") == "value.txt"


@slow
def test_undo_reverts_the_task_once(fleet):
    land(fleet, "breaker", BREAK)
    land(fleet, "later", depends_on=["breaker"])
    result = bisect(fleet, flags=["--undo"])
    assert "These tasks depend on it: later." in result["notes"]
    assert "undone already" in bisect(fleet, flags=["--undo"], code=1)["refused"]
    fleet.run()
    assert fleet.landed() == ["breaker", "later", result["filed"]]
    assert bisect(fleet, code=1)["outcome"] == "passes"


@slow
def test_the_central_queue_searches_the_repository_that_is_meant(bare):
    bare.make_repo({"value.txt": "good\n"}, branch="trunk")
    culprit = break_by_hand(bare)
    bare.cli("init", "--global")
    assert "Give --repo" in bare.cli("bisect", "--", "true", cwd=bare.out, code=1).stderr
    assert bisect(bare)["commit"] == culprit
    filed = bisect(bare, flags=["--fix", "--repo", bare.repo], cwd=bare.out)["filed"]
    assert (bare.task(filed)["repo"], bare.task(filed)["target"]) == (str(bare.repo), "trunk")


# Processes and worktrees


@pytest.mark.parametrize("ending", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=slow)])
def test_an_interrupted_search_leaves_nothing_behind(fleet, ending):
    with start(fleet, "one") as process:
        os.killpg(process.pid, ending)
        assert process.wait(60) == 1
    wait_for(lambda: not fleet.processes(), "every process to end")
    assert bisect_worktrees(fleet) == []


@slow
def test_the_next_search_clears_up_after_one_that_was_killed(fleet):
    with start(fleet, "one") as process:
        process.kill()
    bisect(fleet, code=1)
    wait_for(lambda: not fleet.processes(), "every process to end")
    assert bisect_worktrees(fleet) == []


@slow
def test_two_searches_and_a_new_supervisor_do_not_disturb_each_other(fleet):
    culprit = break_by_hand(fleet)
    with start(fleet, "one") as one, start(fleet, "two") as two:
        assert len(bisect_worktrees(fleet)) == 2
        land(fleet, "meanwhile")
        fleet.open("one")
        fleet.open("two")
        results = [json.loads(process.communicate()[0]) for process in (one, two)]
    assert [(result["commit"], result["output"]) for result in results] == [(culprit, "the value is wrong")] * 2
