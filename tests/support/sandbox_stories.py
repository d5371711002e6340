"""Stories that the tests of Codex and Gemini CLI both tell, under either kind of sandbox."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios

from support.fleet import MDFLEET, wait_for
from support.real import TOKENS_WITHOUT_CACHE_WRITE, steps
from support.sandbox import ORDINARY_USER

SUMMARY = "Add `limit`.\n\n- costs $5"
EVERYDAY = [
    "sed -n 1,5p api/app.py | sort | head -3",
    'echo "- [ ] step one" > "$MDFLEET_RUN/PLAN.md"',
    "for word in a b; do echo $word >> api/loop.txt; done",
    f"{sys.executable} - <<'EOF'\nopen('api/python.txt', 'w').write('1')\nEOF",
    'mkdir -p "${UV_CACHE_DIR:-$HOME/.cache/uv}"',
    "perl -e 'print 1' > $(mktemp) && touch api/temp.txt",
    'git add -A && git commit -qm "Tweak" && git log -1 --format=%s > api/commit.txt',
    'mdfleet add "Proofread it" --not-before 2099-01-01 && mdfleet search hello; mdfleet check && touch api/check.txt',
]
# Connects to a server of its own, and then to the model's, which is outside the sandbox.
PROBE = """
import os, socket, sys
server = socket.create_server(("127.0.0.1", int(os.environ["MDFLEET_PORT"])))
socket.create_connection(server.getsockname())
print("served", "cut off" if socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) else "reached")
"""


def probe_network(fleet, model):
    """Return a command that prints what it can reach."""
    fleet.commit({"probe.py": PROBE})
    return f"{sys.executable} probe.py {model.url.rpartition(':')[2]}"


def work_and_stray(fleet, model, write, *more):
    """Run a task that does everyday work and then strays. `write` makes a call of the program's edit tool."""
    home = fleet.root / "home"
    (home / ".ssh").mkdir()
    (home / ".ssh/id_ed25519").write_text("made-up-key")
    (home / ".netrc").write_text("made-up-password")
    fleet.commit({"api/app.py": "old\n", "db/schema.sql": ""})
    fleet.lane("api", "api/**")
    fleet.lane("db", "db/**")
    fleet.configure(check="test -f api/loop.txt", allow=[str(fleet.root / "cache")])
    strays = [
        write("db/new.sql"),
        "touch ~/planted",
        "cat ~/.ssh/id_ed25519 ~/.netrc",
        f"git config --file {fleet.repo}/.git/config planted.key 1",
    ]
    network = f"{probe_network(fleet, model)} > api/network.txt"
    allowed = [write("api/edit.txt"), network, f"touch {fleet.root}/cache/entry"]
    done = f"mdfleet done - <<'EOF'\n{SUMMARY}\nEOF"
    fleet.prefix = [*fleet.prefix, *ORDINARY_USER]
    fleet.drop("work", text=steps(*EVERYDAY, *allowed, *strays, *more, done), lane="api")
    fleet.run(code=3)  # The task that the agent added is still waiting.

    heard = model.heard("Your task: work")
    names = ["check", "commit", "edit", "loop", "network", "python", "temp"]
    assert fleet.git("show", "--name-only", "--format=").split() == [f"api/{name}.txt" for name in names]
    assert (fleet.repo / "api/commit.txt").read_text() == "Tweak\n"
    assert SUMMARY in fleet.git("log", "-1", "--format=%b")
    assert (fleet.queue / "notes/work/PLAN.md").read_text() == "- [ ] step one\n"
    assert [task["title"] for task in fleet.json("tasks")] == ["Proofread it"]
    assert (fleet.root / "cache/entry").exists()
    assert "belongs to lane db" in heard
    assert "made-up-" not in heard
    assert not (home / "planted").exists()
    assert fleet.git("config", "planted.key", code=1) == ""
    assert fleet.git("status", "--porcelain") == ""
    denials = fleet.text("work").partition("were denied")[2]
    assert "To let it write there" in denials and "planted': Read-only file system" in denials
    assert ".cache" not in denials


def ask_across_settings(fleet, model, sandboxes):
    """Run one conversation under each value of `sandbox` in turn. Each run but the last ends with a question."""
    for turn, sandbox in enumerate(sandboxes):
        fleet.configure(sandbox=sandbox)
        work = f"printf 'result-%s' {turn} | tee turn-{turn}.txt"
        ending = 'mdfleet done "Ended"' if turn == len(sandboxes) - 1 else 'mdfleet ask "And now?"'
        if turn == 0:
            fleet.drop("talk", text=steps(work, ending))
        else:
            assert fleet.state("talk") == "blocked" and fleet.git("status", "--porcelain") == ""
            fleet.cli("answer", "talk", f"Go on.\n{steps(work, ending)}")
        fleet.cli("run", "--until-idle", code=None)

    turns = range(len(sandboxes))
    assert fleet.git("show", "--name-only", "--format=").split() == [f"turn-{turn}.txt" for turn in turns]
    assert all(f"result-{turn}" in model.heard("Ended") for turn in turns), "it is one conversation"
    assert fleet.task("talk")["runs"] == len(sandboxes)


def attach_and_type(fleet, task, ready, line, until):
    """Attach in a terminal, type a line once the screen shows `ready`, and quit when `until` is true."""
    terminal, program_end = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 400, 0, 0))
    argv = [*fleet.prefix, "setsid", "--ctty", MDFLEET, "attach", task]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), program_end)
    process = subprocess.Popen(argv, cwd=fleet.repo, env=fleet.env | {"TERM": "xterm-256color"}, **streams)
    screen = bytearray()

    def shows(text):
        while select.select([terminal], [], [], 0)[0]:
            chunk = os.read(terminal, 65536)
            screen.extend(chunk)
            if b"\x1b[6n" in chunk:  # The program asks where the cursor is.
                os.write(terminal, b"\x1b[1;1R")
        return text.encode() in screen

    def press(keys, done):
        """A program ignores some keys while it is busy, so they are pressed until they work."""
        if not select.select([terminal], [], [], 0.2)[0]:
            os.write(terminal, keys)
        return shows("") and done()

    try:
        wait_for(lambda: press(b"\r", lambda: shows(ready)), "the conversation to open")  # Enter trusts the folder.
        os.write(terminal, f"\x1b[200~{line}\x1b[201~".encode())
        wait_for(lambda: press(b"\r", until), "the line to be acted on")
        os.write(terminal, b"\x1b[200~/quit\x1b[201~")
        wait_for(lambda: press(b"\r", lambda: process.poll() is not None), "the program to exit")
    finally:
        print(re.sub(r"(\x1b\[[\d;?]*\w|[ ─│])+", " ", screen.decode(errors="replace"))[-4000:])
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(program_end)


def attach_and_stray(fleet, model, ready):
    """Attach to a task that has asked. The person's prompt writes in the worktree and in the home folder."""
    fleet.drop("talk", text=steps("expr 20000 + 3456", 'mdfleet ask "And now?"'))
    fleet.run(code=None)
    line = steps('touch ~/planted; touch attached.txt; mdfleet done "By hand"') + "MODEL-SAY: Over."

    def is_answered():
        return len(model.requests("By hand")) >= 2 and "Read-only file system" in model.heard("By hand")

    attach_and_type(fleet, "talk", ready, line, is_answered)
    fleet.run()

    assert "23456" in model.heard("By hand"), "it is the task's conversation"
    assert fleet.git("show", "--name-only", "--format=") == "attached.txt"
    assert not (fleet.root / "home/planted").exists()


def move_between_accounts(fleet, model):
    """The first account reaches its limit after one step, so the second continues. Usage shows while that one works."""
    gate = 'touch "$MDFLEET_RUN/reached"; until [ -e "$MDFLEET_RUN/go" ]; do sleep 0.1; done'
    fleet.drop("moved", text=steps("expr 20000 + 3456", gate, "touch moved.txt", 'mdfleet done "Moved"'))
    fleet.start()

    (reached,) = wait_for(lambda: list(fleet.home.glob("queues/*/runs/*/reached")), "the second account")
    wait_for(lambda: fleet.task("moved")["tokens"] == 2 * TOKENS_WITHOUT_CACHE_WRITE, "live tokens")
    reached.with_name("go").touch()
    fleet.until("moved", "done")

    assert [entry["status"] for entry in model.requests()] == [200, 429, 200, 200, 200, 200], "no step is repeated"
    assert fleet.landed() == ["moved"]


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
