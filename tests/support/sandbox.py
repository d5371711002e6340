"""For tests of `sandbox = true`, with the real bubblewrap."""

import os
import shutil
import subprocess

from support.real import skip_or_fail

# As root, this prefix runs a command as a user who has no capabilities.
ORDINARY_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


def require_sandbox():
    trial = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", "true"]
    if not shutil.which("bwrap") or subprocess.run(trial, capture_output=True).returncode:
        skip_or_fail("the sandbox needs bubblewrap, and user namespaces")
    if "--overlay" not in subprocess.run(["bwrap", "--help"], capture_output=True, text=True).stdout:
        skip_or_fail("these tests need bubblewrap 0.11, which has overlays")


def turn_on(fleet, **settings):
    """Scripted agents and checks can still write to $OUT."""
    require_sandbox()
    fleet.configure(**{"sandbox": True, **settings, "allow": [str(fleet.out), *settings.get("allow", [])]})
    return fleet


def wrap_bubblewrap(fleet, script):
    """Put a `bwrap` first on PATH that runs `script`, and then the real program."""
    folder = fleet.root / "wrapper"
    folder.mkdir(exist_ok=True)
    (folder / "bwrap").write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("bwrap")} "$@"\n')
    (folder / "bwrap").chmod(0o755)
    fleet.env["PATH"] = f"{folder}{os.pathsep}{fleet.env['PATH']}"


def without_overlays(fleet):
    """Make bubblewrap refuse overlays, as versions before 0.11 do."""
    refuse = '[ "$word" != --overlay-src ] || { echo "bwrap: Unknown option --overlay-src" >&2; exit 1; }'
    wrap_bubblewrap(fleet, f'for word in "$@"; do {refuse}; done')


def write_files(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def lands(fleet, script, task="work", **keys):
    """Run a task whose script must succeed. The script stops at the first command that fails."""
    fleet.drop(task, f"{script}\necho {task} > {task}.txt", **keys)
    fleet.run(code=None)
    assert fleet.state(task) == "done", fleet.cli("task", task, "log").stdout + fleet.text(task)
