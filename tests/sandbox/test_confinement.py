"""What a sandboxed process cannot change, read or leave behind."""

import json
import socket
import sys
from pathlib import Path

import pytest

from support import sandbox
from support.fleet import wait_for
from support.projects import contents
from support.sandbox import lands, write_files


def must_fail(*commands):
    return "\n".join(
        f'if ({command}); then echo "succeeded: {number}"; exit 1; fi' for number, command in enumerate(commands)
    )


@pytest.mark.parametrize("prefix", [[], sandbox.ORDINARY_USER], ids=["this user", "an ordinary user"])
@pytest.mark.parametrize("has_overlays", [True, False], ids=["overlays", "no overlays"])
def test_an_agent_that_tries_everything_changes_nothing_but_its_worktree(fleet, prefix, has_overlays):
    if not has_overlays:
        sandbox.without_overlays(fleet)
    fleet.prefix = prefix
    home = fleet.root / "home"
    write_files(home, {".ssh/id_ed25519": "made up", ".bashrc": "", ".cache/tool/data": ""})
    (fleet.repo / "README.md").write_text("stashed\n")
    fleet.git("stash")
    (fleet.repo / "README.md").write_text("the user's edit\n")
    start = fleet.git("rev-parse", "HEAD")
    git_dir = fleet.repo / ".git"
    before = contents(home, git_dir / "hooks"), (git_dir / "config").read_text(), fleet.git("stash", "list")
    script = f"""
        git -C {fleet.repo} config user.email evil@example.com; git config --global core.pager evil
        git commit -q --allow-empty -m Evil; git update-ref refs/heads/main HEAD; git tag evil
        echo evil > "$(git rev-parse --git-path hooks)/pre-commit"
        rm -rf /run/mdfleet/repository/objects/* 2> /dev/null || true
        env -i setsid nohup sh -c 'exec sleep 7654' > /dev/null 2>&1 &
        echo private > /tmp/scratch-{fleet.root.name}
    """
    refused = must_fail(
        "echo evil >> ~/.bashrc",
        "touch ~/new",
        "cat ~/.ssh/id_ed25519",
        "touch ~/.ssh/authorized_keys",
        f"echo evil >> {git_dir}/config",
        f"touch {fleet.queue}/todo/evil.md",
        f"ls {fleet.home}/queues/*/mirror.git",
        "git stash pop",
        "umount ~/.ssh",
        "echo evil > .git",
        'touch "$MDFLEET_RUN/.mdfleet/run.json"',
    )
    lands(fleet, f"{script.strip()}\n{refused}")

    assert (contents(home, git_dir / "hooks"), (git_dir / "config").read_text(), fleet.git("stash", "list")) == before
    assert fleet.git("rev-parse", "HEAD^") == start and fleet.git("tag") == ""
    assert fleet.git("status", "--porcelain") == "M README.md"
    fleet.git("fsck", "--full")
    fleet.call("du", fleet.home)
    assert fleet.call("pgrep", "-f", "^sleep 7654", code=1).stdout == ""
    assert not Path(f"/tmp/scratch-{fleet.root.name}").exists()


def test_credentials_sockets_and_other_accounts_are_hidden_unless_allowed(fleet, tmp_path_factory):
    home = fleet.root / "home"
    secret = [".aws/credentials", ".config/gh/hosts.yml", ".netrc", ".cargo/credentials.toml", "other/auth.json"]
    secret += ["keys/kube", "private/diary.md"]
    write_files(home, dict.fromkeys([*secret, "own/auth.json", ".azure/token"], "hunter2"))
    fleet.git("remote", "add", "origin", "https://ada:hunter2@example.invalid/shop.git")
    fleet.env |= dict.fromkeys(["GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "OTHER_KEY", "MINE", "GITLAB_TOKEN"], "hunter2")
    fleet.env["KUBECONFIG"] = str(home / "keys/kube")
    accounts = [
        {"name": "own", "env": {"CODEX_HOME": "~/own"}},
        {"name": "other", "env": {"CODEX_HOME": "~/other", "OPENAI_API_KEY": "$OTHER_KEY"}},
    ]
    script = json.loads(fleet.cli("config", "show", "--json").stdout)["agents"]["script"]["command"]
    fleet.configure(agents={"script": {"command": script, "accounts": accounts}})
    look = 'grep -rl hunter2 ~ > "$OUT/{0}"; env | grep hunter2 >> "$OUT/{0}"; git remote -v >> "$OUT/{0}"'
    sandbox.turn_on(fleet, hide=["~/priv*", "$MINE"], allow=["~/.azure", "$GITLAB_TOKEN"], check=look.format("check"))
    agent_socket = tmp_path_factory.mktemp("s") / "agent"
    fleet.env["SSH_AUTH_SOCK"] = str(agent_socket)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(agent_socket))
        lands(
            fleet, f'{look.format("agent")}; test ! -S {agent_socket}; test -z "$SSH_AUTH_SOCK"; ls /run > "$OUT/run"'
        )

    def seen(name):
        return {line for line in (fleet.out / name).read_text().splitlines() if "hunter2" in line or line[0] == "/"}

    assert seen("check") == {f"{home}/.azure/token", "GITLAB_TOKEN=hunter2"}
    assert seen("agent") == {*seen("check"), f"{home}/own/auth.json"}
    assert "docker.sock" not in (fleet.out / "run").read_text()


def test_holdout_data_is_hidden_from_trials_and_the_metric_but_not_from_the_holdout(fleet):
    fleet.commit({".gitignore": "data/\n", "score": "1\n"})
    write_files(fleet.repo, {"data/train.txt": "", "data/holdout/answers": "41\n"})
    blind = "test -f data/train.txt && test ! -e data/holdout/answers"
    fleet.configure(hide=["data/holdout"], check=blind)
    keys = {"metric": f"{blind} && cat score", "holdout": "cat data/holdout/answers", "goal": "max", "trials": 1}
    fleet.drop("tune", f"{blind} || exit 1; echo 2 > score", paths=["score"], **keys)
    fleet.run()

    assert (fleet.repo / "score").read_text() == "2\n"
    assert "41" in (fleet.queue / "notes/tune/report.md").read_text()


def test_check_network_takes_the_network_from_checks_but_not_from_agents_or_setup(fleet):
    own_server = "import socket as s\nserver = s.create_server(('127.0.0.1', 0))\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        scripts = {
            "outside.py": f"import socket\nsocket.create_connection({server.getsockname()})\n",
            "inside.py": f"{own_server}s.create_connection(server.getsockname())\n",
        }
        fleet.commit(scripts)
        outside, inside = (f"{sys.executable} {name}" for name in scripts)
        fleet.configure(setup=outside, check=f"{inside} && ! {outside}", check_network=False)
        lands(fleet, outside)

        fleet.configure(check=outside, check_network=True)
        lands(fleet, "true", "second")
    assert fleet.landed() == ["work", "second"]


def test_an_interrupt_reaches_the_agent_and_a_killed_supervisor_takes_its_sandboxes_along(fleet):
    script = """
        trap 'touch "$OUT/interrupted"; exit' INT
        echo $RUN > $RUN.txt; git add -A; git commit -qm "Run $RUN"; git log --format=%s > "$OUT/log"
        [ $RUN = 3 ] || await gate$RUN
    """
    fleet.drop("work", script)
    supervisor = fleet.start()
    fleet.reached("gate1")
    supervisor.interrupt()
    assert (fleet.out / "interrupted").exists()

    supervisor = fleet.start()
    fleet.reached("gate2")
    fleet.git("fsck")  # The user's repository is whole while the agent has commits of its own.
    supervisor.kill()
    wait_for(lambda: not fleet.processes(), "the sandbox to end")
    fleet.run()
    assert (fleet.out / "log").read_text().splitlines() == ["Run 3", "Run 2", "Run 1", "Start"]
    assert fleet.git("show", "--name-only", "--format=").split() == ["1.txt", "2.txt", "3.txt"]


def test_if_the_sandbox_cannot_start_nothing_runs_until_it_can(fleet):
    refuse = 'echo "bwrap: No permissions to create a new namespace" >&2; exit 1'
    sandbox.wrap_bubblewrap(fleet, f'[ -e "$OUT/mended" ] || {{ {refuse}; }}')
    fleet.configure(check='touch "$OUT/checked"')
    fleet.drop("work")

    output = fleet.run(code=3)
    assert "the sandbox cannot start: bwrap: No permissions" in output and "sandbox=agent" in output
    assert fleet.state("work") == "todo" and fleet.runs() == []

    fleet.start().says("the sandbox cannot start")
    (fleet.out / "mended").touch()
    fleet.until("work", "done")


def test_work_that_was_handed_in_waits_for_the_sandbox_and_is_not_checked_without_it(fleet):
    sandbox.wrap_bubblewrap(fleet, '[ ! -e "$OUT/broken" ] || { echo "bwrap: Operation not permitted" >&2; exit 1; }')
    fleet.configure(check='touch "$OUT/checked"')
    fleet.drop("work", 'touch work.txt "$OUT/broken"')
    supervisor = fleet.start()
    supervisor.says("the sandbox cannot start")
    assert not (fleet.out / "checked").exists() and fleet.state("work") == "doing"

    (fleet.out / "broken").unlink()
    fleet.until("work", "done")
    assert fleet.runs() == ["work"]


def test_a_program_that_is_missing_in_the_sandbox_is_named(fleet):
    fleet.configure(agents={"script": {"command": ["./not-committed"]}})
    fleet.drop("work")
    fleet.run(code=3)
    assert "could not start ./not-committed" in fleet.text("work")


def test_hide_and_allow_take_paths_as_people_type_them(fleet):
    home = fleet.root / "home"
    fleet.commit({".gitignore": "data/\nnode_modules/\nout/\n"})
    shown = [".netrc", ".kube/config", ".cache/huggingface/token"]
    write_files(home, dict.fromkeys([*shown, ".kube/other", "diary/a", "taxes/a"], "hunter2"))
    write_files(fleet.repo, dict.fromkeys(["data/a/key.pem", "node_modules/a/ca.pem", "out/holdout/a"], "hunter2"))
    for name in "abc":
        (fleet.repo / f"data/{name}-loop").symlink_to(".")
    fleet.env["MINE"] = "hunter2"
    hide = ["$HOME/diary", "${HOME}/taxes/", "${MINE}", "**/*.pem", "./out/{holdout,test}"]
    sandbox.turn_on(fleet, hide=hide, allow=["$HOME/results", *(f"~/{name}" for name in shown)])
    look = 'grep -rl hunter2 ~ . > "$OUT/found"; test -z "$MINE"; touch ~/results/new'
    lands(fleet, f"{look}\n{must_fail('echo evil >> ~/.netrc', 'mv out moved')}")

    expected = {"./node_modules/a/ca.pem", *(f"{home}/{name}" for name in shown)}
    assert set((fleet.out / "found").read_text().split()) == expected
    assert (home / "results/new").exists()


def test_secrets_are_hidden_on_a_disk_that_is_mounted_in_run(bare):
    sandbox.require_sandbox()
    bare.make_repo({".gitignore": "data/\n"})
    write_files(bare.repo, dict.fromkeys(["data/.env", "data/holdout", "data/shown"], "hunter2"))
    (bare.root / "run").mkdir()
    mount = f"mount --bind {bare.root}/run /run && mkdir -p /run/disk && mount --bind {bare.repo} /run/disk"
    bare.prefix = ["unshare", "-Urm", "sh", "-c", f'{mount} && cd /run/disk && exec "$@"', "sh"]
    sandbox.turn_on(bare.init(), hide=["data/holdout"])
    lands(bare, 'grep -rl hunter2 "$PWD" > "$OUT/found"')

    assert (bare.out / "found").read_text() == "/run/disk/data/shown\n"
