"""`mdfleet doctor` on real repositories, with a PATH on which the only agent programs are fakes."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from mdfleet.agents.protocol import Fault
from mdfleet.budgets.accounts import Accounts
from mdfleet.config.layout import Layout
from mdfleet.doctor.disk import hazards
from support.fleet import MDFLEET


@pytest.fixture
def bare(bare):
    (bare.root / "bin").mkdir()
    for tool in ("git", "sh", "cat", "mkdir", "grep", "tr", "sed", "touch", "sleep"):
        (bare.root / "bin" / tool).symlink_to(shutil.which(tool))
    bare.env["PATH"] = str(bare.root / "bin")
    return bare


def install(fleet, name, script='touch "$OUT/a-model-was-started"'):
    path = fleet.root / "bin" / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


class Report:
    """The output of `doctor --json`."""

    def __init__(self, fleet, *args, code=0, **options):
        self.data = fleet.json("doctor", *args, code=code, **options)
        assert self.data["ok"] is (code == 0)
        assert all(finding["fix"] for finding in self.data["findings"] if finding["level"] != "ok")

    def about(self, text):
        return [finding for finding in self.data["findings"] if text in finding["message"]]

    def one(self, level, text):
        """Assert that exactly one finding mentions `text`, at this level, and return it."""
        found = self.about(text)
        assert [finding["level"] for finding in found] == [level], json.dumps(self.data["findings"], indent=1)
        return found[0]


def worktrees(fleet):
    return fleet.git("worktree", "list").splitlines()[1:]


def test_the_check_runs_once_on_the_clean_tip_with_setup_and_copy(fleet):
    fleet.commit({".gitignore": ".env\nbuilt\n"})
    (fleet.repo / ".env").write_text("SECRET=1\n")
    (fleet.repo / "README.md").write_text("an edit that is not committed\n")
    check = 'cat README.md .env built >> "$OUT/seen"; test "$MDFLEET_PORT"'
    fleet.configure(check=check, setup="echo built > built", copy=[".env"])

    Report(fleet, "--quick").one("ok", "with --quick it is not run")
    assert not (fleet.out / "seen").exists()
    report = Report(fleet)

    report.one("ok", "passes on main")
    report.one("ok", "commits are by Ada <ada@example.com>")
    assert (fleet.out / "seen").read_text() == "hello\nSECRET=1\nbuilt\n"
    assert worktrees(fleet) == []
    assert {f["topic"] for f in report.data["findings"] if f["level"] != "ok"} <= {"disk"}  # The test runs in /tmp.


@pytest.mark.slow
def test_a_failing_check_or_setup_is_a_problem_shown_with_its_output(fleet):
    (fleet.repo / "untracked.cfg").touch()
    fleet.configure(check="cat untracked.cfg")
    text = fleet.cli("doctor", code=1).stdout
    assert "untracked.cfg: No such file" in text and "add that to `copy`" in text and "1 problem" in text

    fleet.configure(setup="echo no network; exit 7")
    assert Report(fleet, code=1).one("problem", "`setup` exited with 7")["detail"] == "no network"

    fleet.configure(setup="", check="sleep 600", check_timeout=0.3)
    assert "check_timeout" in Report(fleet, code=1).one("problem", "timed out")["fix"]
    assert worktrees(fleet) == []


@pytest.mark.slow
def test_it_leaves_the_check_of_a_running_supervisor_alone(fleet):
    hold = 'touch "$OUT/check.reached" mark; while [ ! -e "$OUT/check.open" ]; do sleep 0.03; done; test -e mark'
    fleet.configure(check=f'echo . >> "$OUT/checks"; if [ -e one.txt ]; then {hold}; fi')
    fleet.drop("one")
    fleet.start()
    fleet.reached("check")

    Report(fleet).one("ok", "passes on main")

    fleet.open("check")
    fleet.until("one", "done")
    assert (fleet.out / "checks").read_text() == ".\n.\n"


def test_a_second_doctor_does_not_run_the_check_and_a_terminated_one_leaves_nothing(fleet):
    fleet.configure(check='touch "$OUT/check.reached"; sleep 600')
    with subprocess.Popen([MDFLEET, "doctor"], cwd=fleet.repo, env=fleet.env, stdout=subprocess.DEVNULL) as first:
        try:
            fleet.reached("check")
            Report(fleet).one("warning", "another `mdfleet doctor`")
        finally:
            first.terminate()
    assert worktrees(fleet) == [] and fleet.processes() == []


def test_what_a_killed_doctor_left_is_cleared_by_the_next(fleet):
    fleet.configure(check='touch leftover "$OUT/check.reached"; sleep 600')
    with subprocess.Popen([MDFLEET, "doctor"], cwd=fleet.repo, env=fleet.env, stdout=subprocess.DEVNULL) as first:
        try:
            fleet.reached("check")
        finally:
            first.kill()

    fleet.configure(check="test ! -e leftover")
    Report(fleet).one("ok", "passes on main")
    assert worktrees(fleet) == [] and fleet.processes() == []


def test_it_says_how_each_account_pays_and_starts_no_program(fleet):
    install(fleet, "claude")
    (fleet.root / "home/work").mkdir()
    (fleet.root / "home/work/.credentials.json").write_text("{}")
    accounts = [
        {"name": "work", "env": {"CLAUDE_CONFIG_DIR": "~/work"}},
        {"name": "api", "env": {"ANTHROPIC_AUTH_TOKEN": "$MY_KEY"}},
        {"name": "spare", "env": {"ANTHROPIC_AUTH_TOKEN": "$FORGOTTEN"}},
    ]
    fleet.configure(agent="claude", agents={"claude": {"accounts": accounts}})
    env = {"MY_KEY": "sk-secret", "ANTHROPIC_API_KEY": "sk-secret", "OPENAI_API_KEY": "sk-secret"}

    report = Report(fleet, code=1, env=env)

    assert "by subscription, with the login in ~/work" in report.one("ok", "claude/work is installed")["message"]
    assert "by the token" in report.one("ok", "claude/api is installed")["message"]
    report.one("problem", "claude/spare: the settings use $FORGOTTEN")
    assert "agents.claude.env.ANTHROPIC_API_KEY" in report.one("ok", "ANTHROPIC_API_KEY is set here")["fix"]
    assert not report.about("OPENAI_API_KEY")
    assert "sk-secret" not in json.dumps(report.data)
    assert not (fleet.out / "a-model-was-started").exists()


def test_a_missing_agent_is_a_problem_only_if_tasks_go_to_it(fleet):
    spare = {"command": ["no-such-program"]}
    fleet.configure(agents={"script": {"command": ["sh"], "fallback": ["claude"]}, "spare": spare})
    report = Report(fleet)
    report.one("warning", "claude cannot run")
    report.one("warning", "spare cannot run: no-such-program is not installed")

    fleet.drop("one", agent="spare")
    fleet.lane("docs", "README.md", agent="cluade")
    report = Report(fleet, code=1)
    report.one("problem", "spare cannot run")
    assert "claude" in report.one("problem", "lane docs: unknown agent cluade")["fix"]


def test_a_program_in_the_repository_must_reach_the_worktree(fleet):
    (fleet.repo / "my-agent").write_text("#!/bin/sh\n")
    fleet.configure(agents={"script": {"command": ["./my-agent"]}})
    Report(fleet, code=1).one("problem", "a worktree of main has no ./my-agent")
    fleet.configure(copy=["my-agent"])
    Report(fleet).one("ok", "script is a plain command")


def test_tracked_queue_files_endanger_tasks_and_the_fix_ends_that(fleet):
    task = fleet.drop("one")
    fleet.git("update-index", "--add", "queue/mdfleet.toml")
    assert "queue/todo" in fleet.git("clean", "-ndx")

    fix = Report(fleet).one("warning", "`git clean -fdx` deletes")["fix"]
    assert fleet.git("clean", "-ndx", "-e", "queue") == ""
    fleet.call("sh", "-c", fix.rpartition(": ")[2])

    fleet.git("clean", "-fdx")
    assert task.exists() and not Report(fleet).about("git clean")


def test_cooldowns_and_unenforceable_budgets_are_warnings(fleet):
    install(fleet, "claude")
    fleet.configure(budget="$2", agents={"script": {"command": ["sh"], "fallback": ["claude", "codex:gpt"]}})
    accounts, now = Accounts(Layout(fleet.queue)), time.time()
    accounts.cool_down("claude", Fault.USAGE_LIMIT, "", now + 3600, now, now)
    accounts.cool_down("codex", Fault.BAD_LOGIN, "401", None, now, now)

    report = Report(fleet)

    report.one("warning", "claude rests until")
    assert "mdfleet resume" in report.one("warning", "codex is set aside (bad login)")["fix"]
    report.one("warning", "script reports no usage")
    assert '[prices."gpt"]' in report.one("warning", "reports no cost")["fix"]
    fleet.configure(prices={"gpt": {"input": 1, "output": 8}})
    assert not Report(fleet).about("reports no cost")


def test_git_needs_a_target_and_a_signer_that_works(fleet):
    (fleet.root / "home/.gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgsign = true\n")
    install(fleet, "gpg", "echo 'No secret key' >&2; exit 2")
    report = Report(fleet, code=1)
    report.one("warning", "git does not know who you are")
    assert "gpg" in report.one("problem", "signing a commit exited")["detail"]

    fleet.configure(target="trunk", check="true")
    Report(fleet, code=1).one("problem", "has no branch trunk")


def test_it_finds_what_is_wrong_in_the_queue(fleet):
    fleet.commit({"src/api/app.py": ""})
    fleet.lane("all", "src/**")
    fleet.lane("api", "src/api/**", "tset/**")
    (fleet.queue / "lanes/empty.md").write_text("Owns nothing.\n")
    (fleet.queue / "todo/idea.txt").write_text("Do it\n")
    fleet.drop("astray", lane="nowhere")
    fleet.configure(copy=[".env"], min_free_disk="999999TB")

    report = Report(fleet, code=1)

    report.one("problem", "lanes/empty.md")
    report.one("warning", "lanes all (src/**) and api (src/api/**) overlap")
    assert report.one("warning", "no file on the target")["message"].endswith("matches tset/**")
    assert "idea.md" in report.one("warning", "todo/idea.txt is ignored")["fix"]
    report.one("warning", "todo/astray.md: line 2: unknown lane nowhere")
    report.one("warning", "`copy` names .env")
    report.one("warning", "no check is set")
    report.one("problem", "no run starts below")


@pytest.mark.slow
def test_it_says_what_it_can_with_no_queue_no_settings_or_no_git(bare):
    install(bare, "claude")
    bare.make_repo({"CLAUDE.md": "Be brief.\n"})
    report = Report(bare, code=1)
    assert "mdfleet init" in report.one("problem", "no queue here")["fix"]
    report.one("ok", "work lands on main")
    report.one("ok", "claude: each run loads about 3 tokens")
    assert not bare.home.exists()

    bare.cli("init")
    (bare.queue / "mdfleet.toml").write_text("max_concurent = 2\n")
    assert "last good contents are in use" in Report(bare, code=1).one("problem", "unknown setting")["fix"]
    shutil.rmtree(Layout(bare.queue).last_good)
    report = Report(bare, code=1)
    report.one("problem", "unknown setting max_concurent")
    report.one("ok", "work lands on main")

    (bare.root / "bin/git").unlink()
    Report(bare, code=1).one("problem", "git was not found")


def test_a_central_queue_has_each_of_its_repositories_examined(bare):
    bare.make_repo()
    bare.cli("init", "--global")
    bare.queue = bare.home / "queue"
    repos = {str(bare.repo): {"check": "test -e README.md"}, "~/gone": {}}
    bare.configure(agent="mine", agents={"mine": {"command": ["sh"]}}, repos=repos)

    report = Report(bare, code=1, cwd=bare.out)

    report.one("ok", f"passes on main in {bare.repo}")
    report.one("problem", "gone is not the top of a git repository")


@pytest.mark.parametrize(
    ("path", "warning"),
    [
        ("/nowhere/code/queue", None),
        ("/nowhere/Dropboxes/queue", None),
        ("/nowhere/share/local/queue", None),
        ("/nowhere/share/queue", "network disk (nfs4)"),
        ("/nowhere/Dropbox (Acme)/queue", "Dropbox"),
        ("/nowhere/Library/Mobile Documents/com~apple~CloudDocs/queue", "iCloud"),
        ("/nowhere/Library/CloudStorage/OneDrive-Personal/queue", "OneDrive"),
        ("/nowhere/Library/CloudStorage/GoogleDrive-ada@example.com/queue", "Google Drive"),
        ("/nowhere/memory/queue", "temporary folder"),
    ],
)
def test_network_synced_and_temporary_folders_get_a_warning(path, warning):
    mounts = {"/": "ext4", "/nowhere/share": "nfs4", "/nowhere/share/local": "xfs", "/nowhere/memory": "tmpfs"}
    messages = [finding.message for finding in hazards("the queue", Path(path), mounts)]
    assert [warning in message for message in messages] == ([True] if warning else [])


def test_syncthing_is_known_by_its_marker_and_a_temporary_home_is_reported(fleet):
    (fleet.repo / ".stfolder").mkdir()
    report = Report(fleet)
    report.one("warning", "the queue is synced by Syncthing")
    assert "Set MDFLEET_HOME" in report.one("warning", "MDFLEET_HOME is in a temporary folder")["fix"]
