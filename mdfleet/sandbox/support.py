"""Whether this machine can run the sandbox, and which folders it can make copy-on-write."""

from __future__ import annotations

import functools
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from mdfleet import words
from mdfleet.errors import MdfleetError, Unavailable
from mdfleet.sandbox import mounts
from mdfleet.sandbox.mounts import Mount
from mdfleet.system import files

# With a process namespace, everything that a command starts ends with it. Root, too, has no capabilities inside.
OPTIONS = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")
BASE = (mounts.read_only(Path("/")), Mount(Path("/dev"), ("--dev",)), Mount(Path("/proc"), ("--proc",)))

_USE_AGENTS_OWN = "use the agents' own sandboxes: mdfleet config set sandbox=agent"
_PROBE_SECONDS = 60
# A file in /proc/sys, the value with which it forbids the sandbox, and the fix.
_KERNEL_SETTINGS = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces. Give bwrap a profile, as docs/sandbox.md shows",
    ),
    ("kernel/unprivileged_userns_clone", "0", "Run `sudo sysctl kernel.unprivileged_userns_clone=1`"),
    ("user/max_user_namespaces", "0", "Run `sudo sysctl user.max_user_namespaces=15000`"),
)


class SandboxUnavailable(Unavailable):
    """The sandbox cannot start. What needs it waits, and never runs without it."""

    def __init__(self, why: str, fix: str) -> None:
        super().__init__(f"the sandbox cannot start: {words.one_line(why, 500)}", fix)


@dataclass(frozen=True)
class Support:
    program: str
    no_overlays: str  # This says why folders cannot be copy-on-write. It is empty if they can.

    def can_overlay(self, folder: Path) -> bool:
        """The kernel refuses an overlay on a folder that has a mount inside it."""
        if self.no_overlays:
            return False
        return not any(mount_point.startswith(f"{folder}/") for mount_point in self._mount_points)

    @functools.cached_property
    def _mount_points(self) -> list[str]:
        return [partition.mountpoint for partition in psutil.disk_partitions(all=True)]


def probe(home: Path) -> Support:
    """Raise SandboxUnavailable unless the sandbox starts. `home` is `$MDFLEET_HOME`, which holds the layers."""
    if sys.platform != "linux":
        raise SandboxUnavailable("it needs Linux", f"Instead, {_USE_AGENTS_OWN}")
    program = shutil.which("bwrap")
    if not program:
        fix = f"Install it, as with `sudo apt install bubblewrap`, or {_USE_AGENTS_OWN}"
        raise SandboxUnavailable("bubblewrap (bwrap) is not installed", fix)
    return Support(program, _try_overlay(program, home))


def explain_failure(home: Path, output: str) -> MdfleetError:
    """Return the error for one sandbox that did not start. Raise SandboxUnavailable if no sandbox starts any more."""
    _try_overlay.cache_clear()
    probe(home)
    fix = "If `allow`, `hide` or `link` names that path, correct it."
    return MdfleetError(f"the sandbox cannot start: {words.one_line(output, 500)}", fix)


@functools.cache  # A failure is not cached, so the supervisor notices when the user has mended it.
def _try_overlay(program: str, home: Path) -> str:
    """Return why there are no overlays, or an empty string."""
    error = _try(program)
    if error:
        raise SandboxUnavailable(error, f"{_suggest_fix()}, or {_USE_AGENTS_OWN}")

    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".probe-", dir=home, ignore_cleanup_errors=True) as scratch:
        lower, upper, work = (Path(scratch, name) for name in ("lower", "upper", "work"))
        for folder in (lower / "folder", upper, work):
            folder.mkdir(parents=True)
        # On a file system without extended attributes the mount succeeds, and replacing a folder fails.
        script = 'rmdir "$0" && mkdir "$0"'
        error = _try(program, mounts.overlay([lower], upper, work, lower), script, str(lower / "folder"))
    if "--overlay-src" in error:
        return "this bubblewrap is older than 0.11"
    return error


def _try(program: str, mount: Mount | None = None, script: str = ":", argument: str = "") -> str:
    """Run a script in a bare sandbox. Return the error, or an empty string."""
    options = mounts.arguments([*BASE, mount] if mount else BASE)
    argv = [program, *OPTIONS, *options, "--", "/bin/sh", "-c", script, argument]
    try:
        ended = subprocess.run(argv, input="", capture_output=True, text=True, cwd="/", timeout=_PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if ended.returncode == 0:
        return ""
    return words.one_line(ended.stderr) or f"bwrap exited with {ended.returncode}"


def _suggest_fix() -> str:
    for name, forbidding_value, fix in _KERNEL_SETTINGS:
        if files.read_text(Path("/proc/sys", name)).strip() == forbidding_value:
            return fix
    return "Allow user namespaces on this machine or in this container"
