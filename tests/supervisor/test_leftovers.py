"""Whatever a task's commands leave in their folders, the next task finds a clean worktree."""

import shlex
import shutil
import subprocess

import pytest

from support.limited import AS_ORDINARY_USER, needs_another_user, needs_permissions

pytestmark = needs_permissions
SOCKET = """python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("app.sock")'"""
MODULE_CACHE = "mkdir -p cache/mod/x; touch cache/mod/x/go.mod; chmod -R a-w cache"
MESSES = {
    "read-only folders": f"{MODULE_CACHE}; mkdir -p made/deep; touch made/deep/file; chmod 555 made/deep made src .",
    "unreadable": "mkdir -p made/deep cache; touch made/deep/file cache/file; chmod 0 made/deep/* made/* made cache",
    "tracked files": "mkdir -p made/deep; touch made/deep/file; chmod 444 src/main; git status; chmod 0 README.md",
    "pipes": f"mkdir -p made/deep; touch made/deep/file; mkfifo pipe made/.gitignore src/.gitattributes; {SOCKET}",
    "git": """mkdir -p made/deep; touch made/deep/file; git bisect start; ln -s loop cache; ln -s cache/x cache2
        cd "$(git rev-parse --git-dir)"; touch index.lock HEAD.lock; chmod -R a-w .""",
    "empty HEAD": 'mkdir -p made/deep; touch made/deep/file; : > "$(git rev-parse --git-path HEAD)"',
}
# This fails unless the worktree is as good as new.
IS_CLEAN = (
    'test -z "$(git status --porcelain)" && test -z "$(find . -type p -o -type s)" && ! git bisect log'
    " && test -w src/main && test -r README.md && touch src/new && rm src/new && rm -rf cache"
)


@pytest.fixture
def fleet(fleet):
    fleet.commit({"src/main": "code\n", ".gitignore": "cache*\n"})
    fleet.configure(max_concurrent=1, attempts=1)
    fleet.prefix = AS_ORDINARY_USER
    return fleet


@pytest.mark.slow
@pytest.mark.parametrize("mess", MESSES.values(), ids=MESSES)
def test_what_an_agent_and_a_check_leave_troubles_no_task(fleet, mess):
    fleet.drop("messy", mess, check=mess.replace("git status", "git status; touch made/new"))
    fleet.drop("next", f"{IS_CLEAN}; touch next".replace(" && ", "; "), check=IS_CLEAN, depends_on=["messy"])

    fleet.run()

    assert fleet.git("ls-files").split() == [".gitignore", "README.md", "made/deep/file", "next", "src/main"]
    assert fleet.runs() == ["messy", "next"]
    assert not list(fleet.home.glob("worktrees/*/rescued"))


def test_read_only_folders_in_a_run_folder_and_a_private_folder_are_deleted(fleet):
    mess = 'mkdir -p "$1/a/b"; touch "$1/a/b/c"; mkfifo "$1/pipe"; chmod 0 "$1/a/b"; chmod 555 "$1/a" "$1"'
    script = f'mess() {{ {mess}; }}; mess "$PWD.private"'
    outbox = 'mkfifo "$MDFLEET_RUN/.mdfleet/outbox/1.json"; ln -s 2.json "$MDFLEET_RUN/.mdfleet/outbox/2.json"'
    fleet.drop("messy", f'{script}; {outbox}; mess "$MDFLEET_RUN"; touch work', check=script)
    fleet.drop("next", 'rm -r "$PWD.private"; touch next', check='test ! -e "$PWD.private"', depends_on=["messy"])

    fleet.run()

    assert fleet.landed() == ["messy", "next"]
    assert not list(fleet.home.glob("queues/*/runs/*"))


@needs_another_user
@pytest.mark.slow
@pytest.mark.parametrize("folder", ["untracked", "cache", "src"])
def test_files_of_another_user_are_set_aside_and_told(fleet, folder):
    """A container that runs as root leaves such files."""
    mess = f"mkdir -p {folder}; echo changed > {folder}/main; chown -R nobody {folder}"
    run_folder = 'mkdir "$MDFLEET_RUN/d"; touch "$MDFLEET_RUN/d/f"; chown -R nobody "$MDFLEET_RUN/d"'
    fleet.drop("messy", f"touch work; {run_folder}", check=mess)
    fleet.drop("next", check=IS_CLEAN, depends_on=["messy"])

    output = fleet.run(code=None)

    assert fleet.landed() == ["messy", "next"]
    set_aside = sorted(fleet.home.glob("*/*/undeletable"))
    assert [[file.name for file in each.rglob("*") if file.is_file()] for each in set_aside] == [["f"], ["main"]]
    for each in set_aside:
        assert f"sudo rm -rf {shlex.quote(str(each))}" in output


@needs_another_user
@pytest.mark.slow
def test_a_task_is_not_blamed_for_files_that_keep_its_copies_from_being_made(fleet):
    (fleet.repo / "cache").mkdir()
    (fleet.repo / "cache/key").write_text("secret")
    fleet.configure(copy=["cache/key"])
    fleet.drop("messy", "touch work; echo mine > cache/key; chown -R nobody cache")
    fleet.drop("next", "grep secret cache/key > next", depends_on=["messy"])
    fleet.run(code=None)
    assert fleet.landed() == ["messy", "next"]


@needs_another_user
@pytest.mark.slow
def test_work_that_cannot_be_read_blocks_its_task_and_is_rescued_when_that_is_cancelled(fleet):
    fleet.drop("locked", "echo precious > work; chmod 600 work; chown nobody work")
    fleet.drop("sound")
    fleet.run(code=3)
    assert "Permission denied" in fleet.text("locked")
    assert fleet.landed() == ["sound"]

    fleet.cli("cancel", "locked")
    output = fleet.run(code=None)

    [rescued] = fleet.home.glob("worktrees/*/rescued/*")
    assert (rescued / "work").read_text() == "precious\n"
    assert str(rescued) in output
    assert not list(fleet.home.glob("queues/*/runs/*"))


def test_a_loop_of_links_that_has_landed_stops_no_later_check(fleet):
    fleet.configure(check="true")
    fleet.drop("loop", """ln -s loop loop; printf '[submodule "x"]\\npath = loop/x\\n' > .gitmodules""")
    fleet.drop("next", depends_on=["loop"])
    fleet.run()
    assert fleet.landed() == ["loop", "next"]


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["mkdir -m 555 bad", "touch bad"])
def test_a_task_whose_record_cannot_be_written_is_told_and_holds_up_no_other(fleet, damage):
    fleet.drop("bad", priority=0)
    fleet.drop("sound")
    fleet.call("sh", "-c", damage, cwd=fleet.queue / "notes")
    assert "notes/bad" in fleet.run(code=3)
    assert fleet.landed() == ["sound"]

    fleet.call("rm", "-r", fleet.queue / "notes/bad")
    fleet.run()
    assert fleet.landed() == ["sound", "bad"]


@pytest.mark.slow
def test_a_task_file_that_cannot_be_moved_is_told_and_holds_up_no_other(fleet):
    locked = fleet.drop("locked", priority=0)
    fleet.drop("sound")
    if not shutil.which("chattr") or subprocess.run(["chattr", "+i", locked], capture_output=True).returncode:
        pytest.skip("it needs root, and a file system with immutable files")
    try:
        assert "locked.md is locked" in fleet.run(code=3)
        assert fleet.landed() == ["sound"]
    finally:
        subprocess.run(["chattr", "-i", *fleet.queue.glob("*/locked.md")], check=True)

    fleet.run()
    assert fleet.landed() == ["sound", "locked"]
