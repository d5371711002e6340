"""The commands of a run, which reach the queue through the run's folder."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import mdfleet
from support.fleet import MDFLEET, wait_for
from support.sandbox import lands, write_files


def test_an_agent_can_search_check_file_a_task_and_read_its_inbox(fleet):
    fleet.lane("docs", "*.txt")
    lands(fleet, "true", "earlier", text="Mind the zebra.")
    fleet.configure(check="echo checking; test ! -e bad.txt")
    script = """
        mdfleet search zebra > "$OUT/search"; mdfleet remember "Zebras bite"
        touch bad.txt; mdfleet check > "$OUT/check" && exit 1; rm bad.txt
        echo picture > /tmp/shot.png
        echo "RUN: touch child.txt" | mdfleet add Child -d - --attach /tmp/shot.png > "$OUT/child"
        await note; mdfleet inbox <&- > "$OUT/inbox"; touch work.txt; mdfleet done "All of them"
    """
    fleet.drop("work", script, lane="docs")
    fleet.start()
    fleet.reached("note")
    fleet.cli("send", "work", "Hurry up")
    fleet.open("note")
    child = (fleet.out / "child").read_text().strip()
    fleet.until(child, "done")
    fleet.until("work", "done")

    assert "earlier" in (fleet.out / "search").read_text()
    assert "checking\n" in (fleet.out / "check").read_text()
    assert "Hurry up" in (fleet.out / "inbox").read_text()
    assert (fleet.queue / f"notes/{child}/attachments/shot.png").read_text() == "picture\n"
    assert "Zebras bite" in (fleet.queue / "notes/lane-docs.md").read_text()


def test_the_relay_reads_no_hidden_file_and_runs_no_command_of_a_users(fleet):
    write_files(fleet.root / "home", {".ssh/id_ed25519": "made up"})
    attempts = ["add Leak --attach ~/.ssh/id_ed25519", "config set sandbox=false", "config show", "cancel work"]
    lands(fleet, "\n".join(f'mdfleet {words} 2>> "$OUT/errors" && exit 1' for words in attempts))

    errors = (fleet.out / "errors").read_text()
    assert "does not exist" in errors and errors.count("is not for use inside a run") == 3
    assert not list(fleet.queue.glob("*/leak*"))


def test_the_pre_edit_hook_holds_tasks_to_their_files_at_the_checkouts_path(fleet):
    def guard(path):
        call = json.dumps({"cwd": str(fleet.repo), "path": path})
        return f"""echo '{call}' | mdfleet guard 2>> "$OUT/reasons" && echo {path} >> "$OUT/allowed" || true"""

    fleet.configure(protected=["LICENSE"])
    fleet.drop("holder", f"{guard('held.txt')}\nawait held\ntouch held.txt")
    fleet.start()
    fleet.reached("held")
    paths = ["held.txt", "LICENSE", "link", ".git", "own.txt", "/tmp/scratch"]
    fleet.drop("work", "\n".join(["ln -s LICENSE link", *map(guard, paths), "rm link; mdfleet done Nothing"]))
    wait_for(lambda: "scratch" in (fleet.out / "allowed").read_text())
    fleet.open("held")
    fleet.until("holder", "done")

    assert (fleet.out / "allowed").read_text().split() == ["held.txt", "own.txt", "/tmp/scratch"]
    assert "held.txt is held by task holder" in (fleet.out / "reasons").read_text()


def test_attach_opens_a_shell_in_the_sandbox(fleet):
    fleet.drop("work", "mdfleet ask Go?")
    fleet.run(code=3)
    typed = 'touch ~/escaped; echo "$PWD" > by-hand.txt; mdfleet search Go > "$OUT/search"; mdfleet done Finished\n'
    assert "is handed in" in fleet.call(MDFLEET, "attach", "work", stdin=typed, env={"SHELL": "sh"}).stdout
    fleet.run()

    assert (fleet.repo / "by-hand.txt").read_text() == f"{fleet.repo}\n"
    assert "work" in (fleet.out / "search").read_text()
    assert not (fleet.root / "home/escaped").exists()


def test_the_commands_work_after_a_task_has_removed_mdfleet_from_the_projects_environment(fleet):
    venv = fleet.repo / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    site = next(venv.glob("lib/*/site-packages"))
    shutil.copytree(Path(mdfleet.__file__).parent, site / "mdfleet")
    write_files(venv, {".gitignore": "*", site / "dependencies.pth": sysconfig.get_path("purelib")})
    fleet.drop("work", "rm -r .venv/lib .venv/bin; touch work.txt; mdfleet status; mdfleet done Synced")
    fleet.call(venv / "bin/python", "-m", "mdfleet", "run", "--until-idle")

    assert "Synced" in fleet.text("work") and fleet.landed() == ["work"]


def test_a_resumed_conversation_is_told_when_its_worktree_changes_path(fleet):
    fleet.use_fake_claude()
    fleet.drop("work", "begin; reply 10; mdfleet ask Go?; finish")
    for is_on in (True, True, False, True):
        fleet.configure(sandbox=is_on)
        fleet.run(code=3)
        fleet.cli("answer", "work", "Yes")

    prompts = [fleet.prompt("work", run) for run in (1, 2, 3, 4)]
    assert ["You are in a sandbox" in prompt for prompt in prompts] == [True, False, False, True]
    assert ["now the user's own checkout" in prompt for prompt in prompts] == [False, False, True, False]
