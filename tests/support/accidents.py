"""The accidents of a bad night: an ordinary user with few descriptors, careless agents and a hook that hangs."""

import os
import subprocess
import sys

import pytest

# Like redis-server, it leaves its session and its parent, and keeps no variable by which it could be recognised.
DAEMON = 'env -i OUT="$OUT" setsid --fork sleep 600 < /dev/null > /dev/null 2>&1'

# An agent does one of these beside its work. The work is sound, so it must land.
HARMLESS = (
    "git stash; git stash pop || :",
    "git stash clear",
    "git config user.email bot@example.net",
    "git checkout -q -B side",
    "git branch -D mine || :",
    "git update-ref refs/heads/main HEAD",
    'hooks=$(git rev-parse --git-path hooks); mkdir -p "$hooks"; echo "exit 1" > "$hooks/pre-push"',
    "git gc -q --prune=now || :",
    DAEMON,
    "mkdir -p build; ln -sfn / build/root; ln -sfn loop build/loop",
    "mkdir -p build/$$/cache; touch build/$$/cache/file; chmod 555 build/$$/cache build/$$",
    "mkdir -p build/$$; chmod 000 build/$$",
)
# These tasks cannot land, and the report must name them.
UNSOUND = {
    "linked": 'ln -sfn "$OUT" node_modules',
    "failing": "touch failing.bad",
    "crashing": "echo half > half.txt; exit 3",
}
# The third landing hangs in this hook while `night` is locked.
# Every fifth leaves a process that holds git's output open.
SLOW_HOOK = """#!/bin/sh
echo >> "$OUT/landings"
count=$(wc -l < "$OUT/landings")
if [ "$count" = 3 ]; then flock --shared "$OUT/night" true; fi
if [ $((count % 5)) = 0 ]; then (until [ -e "$OUT/morning.open" ]; do sleep 1; done) & fi
"""


def as_ordinary_user(fleet, descriptors):
    """Run every later command without root's privileges, and with a hard limit on open files."""
    fleet.prefix = ["prlimit", f"--nofile={descriptors}"]
    if os.geteuid() == 0:
        fleet.prefix += ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    if sys.platform != "linux" or subprocess.run([*fleet.prefix, "true"], capture_output=True).returncode:
        pytest.skip("it needs prlimit, and as root a user namespace")


def give_the_user_things_to_lose(fleet):
    """Make a stash, a branch, a hook and an ignored folder in the user's repository."""
    fleet.commit({".gitignore": "build/\nnode_modules/\n"})
    (fleet.repo / "node_modules/left-pad").mkdir(parents=True)
    (fleet.repo / "node_modules/left-pad/index.js").touch()
    (fleet.repo / "README.md").write_text("A thought for tomorrow\n")
    fleet.git("stash")
    fleet.git("branch", "mine")
    hook = fleet.repo / ".git/hooks/post-merge"
    hook.write_text(SLOW_HOOK)
    hook.chmod(0o755)


def users_things(fleet):
    """What the repository shares with its worktrees, apart from the target and mdfleet's own refs."""
    refs = fleet.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    return {
        "refs": [ref for ref in refs if not ref.startswith(("refs/heads/main ", "refs/mdfleet/"))],
        "stash": fleet.git("stash", "list", "--format=%H"),
        "config": (fleet.repo / ".git/config").read_text(),
        "hooks": {hook.name: hook.read_text() for hook in (fleet.repo / ".git/hooks").iterdir()},
        "ignored": sorted((fleet.repo / "node_modules").rglob("*")),
    }
