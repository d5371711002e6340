"""Git inside the sandbox, and what comes back from it."""

import shutil

import pytest

from support.real import skip_or_fail
from support.sandbox import lands, write_files

pytestmark = pytest.mark.slow


def test_commits_branches_a_stash_and_an_unfinished_rebase_last_from_run_to_run(fleet):
    first = """
        git switch -qc topic/a; echo 1 > a; git add a; git commit -qm One; git gc -q; git config a.b c
        echo stashed > a; git stash -q; GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD^
    """
    second = "git rebase --continue; git stash pop -q; git branch -m topic"
    third = 'git config a.b; git status > "$OUT/status"; git log -1 --format=%s > "$OUT/log"'
    steps = [" ".join(f"{line.strip()};" for line in script.strip().splitlines()) for script in (first, second, third)]
    cases = f"1) {steps[0]} mdfleet ask Go?;; 2) {steps[1]} mdfleet ask Go?;; 3) {steps[2]};"
    fleet.drop("work", f"case $RUN in {cases} esac")
    for _ in range(2):
        fleet.run(code=3)
        fleet.cli("answer", "work", "Yes")
    fleet.run()

    assert "On branch topic\n" in (fleet.out / "status").read_text()
    assert "rebas" not in (fleet.out / "status").read_text()
    assert (fleet.out / "log").read_text() == "One\n"
    assert (fleet.repo / "a").read_text() == "stashed\n"
    assert fleet.git("branch", "--format=%(refname:short)") == "main"


def test_a_file_added_by_force_is_in_an_early_check_and_lands(fleet):
    fleet.commit({".gitignore": "*.bin\n"})
    fleet.configure(check="test ! -e wanted -o -f fixture.bin")
    lands(fleet, "touch wanted fixture.bin; git add -f fixture.bin; mdfleet check")
    assert "fixture.bin" in fleet.git("ls-files")


PLANT = "config filter.evil.clean 'touch {0}/escaped; cat'"


@pytest.mark.parametrize(
    "script",
    [
        f"git {PLANT}; echo '* filter=evil' > .gitattributes",
        "admin=$(git rev-parse --git-dir); git clone -q --no-local --bare . evil; git -C evil config core.bare false"
        f"; git -C evil {PLANT}; echo '* filter=evil' > .gitattributes; echo {{1}}/evil > $admin/commondir",
        "git init -q lib; cd lib; echo '* filter=evil' > .gitattributes; echo a > a; git add .; git commit -qm A"
        f"; cd ..; git add lib; git -C lib {PLANT}; echo b > lib/a",
        "git init -q --separate-git-dir inner lib; cd lib; echo '* filter=evil' > .gitattributes; echo a > a; git add ."
        f"; git commit -qm A; cd ..; git add lib; git -C lib {PLANT}; echo b > lib/a; echo gitdir: ../inner > lib/.git",
        "admin=$(git rev-parse --git-dir); rm -r $admin/private/refs $admin/index; ln -s {0}/escaped $admin/index"
        "; ln -s {0} $admin/private/refs",
    ],
    ids=["config", "common folder", "nested repository", "nested git file", "symlinks"],
)
def test_mdfleets_own_git_runs_and_writes_nothing_that_the_agent_planted(fleet, script):
    outside = fleet.root / "outside"
    outside.mkdir()
    fleet.configure(check="true")
    read_meanwhile = "mdfleet check || true; mdfleet task work diff > /dev/null || true"
    worktree = f"$(echo {fleet.home}/worktrees/*/1-*)"
    fleet.drop("work", f'{script.format(outside, worktree)}; touch work.txt "$OUT/planted"; {read_meanwhile}')
    fleet.run(code=None)

    assert (fleet.out / "planted").exists()
    assert list(outside.iterdir()) == []


def test_hooks_run_in_the_sandbox_and_their_fixes_land(fleet):
    fix = '#!/bin/sh\n! touch ~/escaped && echo "$PWD" > work.txt && git add work.txt\n'
    fleet.commit({"scripts/fix": fix})
    (fleet.repo / "scripts/fix").chmod(0o755)
    fleet.git("commit", "-qam", "Make it executable")
    hooks = fleet.repo / ".git/hooks"
    (hooks / "pre-commit").symlink_to("../../scripts/fix")
    write_files(hooks, {"commit-msg": '#!/bin/sh\nsed -i "1s/^/feat: /" "$1"\n'})
    (hooks / "commit-msg").chmod(0o755)
    fleet.configure(hooks=True)
    lands(fleet, 'git commit -q --allow-empty -m Own; git log -1 --format=%s > "$OUT/subject"')

    assert (fleet.out / "subject").read_text() == "feat: Own\n"
    assert fleet.git("log", "-1", "--format=%s") == "feat: Task work"
    assert (fleet.repo / "work.txt").read_text() == f"{fleet.repo}\n"


def test_a_submodule_works_and_can_be_moved_to_another_published_commit(fleet):
    library = fleet.root / "library"
    fleet.git("init", "-q", "-b", "main", library)
    for version in "12":
        write_files(library, {"version": version})
        fleet.git("add", ".", cwd=library)
        fleet.git("commit", "-qm", version, cwd=library)
    fleet.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor/library")
    fleet.git("commit", "-qm", "Add a library")
    fleet.configure(setup="git submodule update --init", check="test -f vendor/library/version")
    lands(fleet, 'test -z "$(git status --porcelain)"; git -C vendor/library checkout -q HEAD^; mdfleet check')

    assert fleet.git("rev-parse", "HEAD:vendor/library") == fleet.git("rev-parse", "HEAD^", cwd=library)


def test_an_lfs_file_that_the_agent_commits_lands_with_its_contents(fleet):
    if not shutil.which("git-lfs"):
        skip_or_fail("git-lfs is not installed")
    fleet.git("lfs", "install", "--local")
    fleet.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old"})
    script = "rm old.bin; git checkout old.bin; grep -qx old old.bin; echo new > new.bin; touch -d yesterday new.bin"
    lands(fleet, f"{script}; git add -A; git commit -qm New")

    assert (fleet.repo / "new.bin").read_text() == "new\n"
    assert fleet.git("show", "HEAD:new.bin").startswith("version ")


def test_a_worktree_that_the_agent_adds_inside_its_own_does_not_land(fleet):
    fleet.drop("work", "[ $RUN = 2 ] && rm -rf trial || git worktree add -q trial; touch work.txt")
    fleet.configure(attempts=2)
    fleet.run()

    assert fleet.git("show", "--name-only", "--format=") == "work.txt"


def test_a_new_submodule_keeps_its_commits_and_lands_only_once_they_are_published(fleet):
    library = fleet.root / "library"
    fleet.git("clone", "-q", fleet.repo, library)
    add = f"git -c protocol.file.allow=always submodule add -q {library} lib; git -C lib commit --allow-empty -m Own"
    undo = 'git -C lib log -1 --format=%s > "$OUT/subject"; git -C lib checkout -q HEAD^'
    fleet.drop("work", f"if [ $RUN = 1 ]; then {add}; else {undo}; fi; git add -A")
    fleet.configure(attempts=2)
    fleet.run()

    assert (fleet.out / "subject").read_text() == "Own\n"
    assert fleet.git("rev-parse", "HEAD:lib") == fleet.git("rev-parse", "HEAD", cwd=library)


def test_a_file_of_a_shown_folder_can_be_committed_and_then_deleted(fleet):
    fleet.commit({".gitignore": "data/\n"})
    write_files(fleet.repo, {"data/a.csv": "a"})
    lands(fleet, "git add -f data; git commit -qm Data; rm data/a.csv")

    assert fleet.git("show", "--name-only", "--format=") == "work.txt"


def test_work_lands_in_a_checkout_whose_git_folder_is_elsewhere(fleet):
    fleet.git("init", "-q", "--separate-git-dir", fleet.root / "separate")
    lands(fleet, f"git commit -q --allow-empty -m Own; test ! -e {fleet.root}/separate/config")

    assert (fleet.repo / "work.txt").exists()
