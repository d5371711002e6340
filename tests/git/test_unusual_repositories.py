"""Repositories as people have them: signed, new, oddly named, sparse, with submodules or LFS."""

import shutil

import pytest

from mdfleet.git.command import OWN_IDENTITY
from support.fleet import FleetDriver
from support.worktree import WorktreeDriver


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@needs("ssh-keygen")
def test_landed_commits_are_signed_and_a_signing_failure_blocks_with_the_cause(fleet):
    key, signers = fleet.root / "key", fleet.root / "signers"
    signing = {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": key}
    for name, value in (signing | {"gpg.ssh.allowedSignersFile": signers}).items():
        fleet.git("config", "--global", name, value)
    fleet.drop("signed", "touch work; git add .; git commit -qm Mine")

    fleet.run(code=3)
    assert str(key) in fleet.file("signed", "blocked").read_text()
    assert "blocked" in fleet.audit(), "audit commits need no signature"

    fleet.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    signers.write_text(f"ada@example.com {key.with_suffix('.pub').read_text()}")
    fleet.cli("answer", "signed", "yes")
    fleet.run()
    assert fleet.git("log", "-1", "--format=%G? %an <%ae> %cn") == "G Ada <ada@example.com> Ada"
    assert fleet.runs() == fleet.landed() == ["signed"]


def test_a_fresh_repository_without_identity_says_the_one_command_that_is_missing(bare):
    (bare.root / "home/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    bare.git("init", "-q", "-b", "trunk")
    bare.init().drop("first", "touch work; git add .; git commit -qm Mine")

    refusal = bare.cli("run", "--until-idle", code=1).stderr
    assert "trunk has no commits" in refusal
    bare.call("sh", "-c", refusal.partition("Run: ")[2], env=OWN_IDENTITY)

    bare.run()
    assert bare.landed("trunk") == ["first"]


def test_spaces_and_accents_work_in_every_path(tmp_path):
    fleet = FleetDriver(tmp_path / "Zoë's files", "my café")
    try:
        fleet.make_repo({"lisez moi é.md": "salut\n"}, branch="dév/été").init(check="test -e 'à faire/n° 1.txt'")
        fleet.drop(
            "tâche une", "mkdir 'à faire'; git mv lisez* 'à faire/n° 1.txt'; touch ./-rf ':(odd)*'; mdfleet done ok"
        )
        fleet.run()
        assert fleet.landed("dév/été") == ["tâche une"]
        assert fleet.git("ls-files", "-z").split("\0")[:-1] == ["-rf", ":(odd)*", "à faire/n° 1.txt"]
    finally:
        fleet.close()


def test_git_variables_in_the_callers_environment_lead_nowhere(fleet):
    other = fleet.root / "other"
    fleet.git("init", "-q", other)
    before = sorted(other.rglob("*"))
    env = {"GIT_DIR": f"{other}/.git", "GIT_WORK_TREE": str(other), "GIT_INDEX_FILE": f"{other}/.git/index"}
    fleet.configure(check="git ls-files --error-unmatch work")
    fleet.drop("hooked", "touch work; git add .; git commit -qm Mine")
    fleet.run(env=env)
    assert fleet.landed() == ["hooked"]
    assert sorted(other.rglob("*")) == before


def test_the_users_sparse_checkout_hides_nothing_from_runs_and_checks(fleet):
    fleet.commit({"near/file": "", "far/file": ""})
    fleet.git("sparse-checkout", "set", "near")
    fleet.configure(check="test -e far/file")
    fleet.drop("wide", "cp far/file far/copy")
    fleet.run()
    assert "far/copy" in fleet.git("ls-files")
    assert not (fleet.repo / "far").exists()


@pytest.fixture
def with_submodule(fleet):
    """`vendor/lib`, whose origin is out of reach."""
    origin = FleetDriver(fleet.root, "origin").make_repo({"lib.txt": "v1\n", ".gitignore": "*.out\n"})
    fleet.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", origin.repo, "vendor/lib")
    fleet.git("commit", "-qm", "Add a submodule")
    shutil.rmtree(origin.repo)
    return fleet


@pytest.mark.slow
def test_submodules_are_there_for_runs_and_checks_and_do_not_break_removal(with_submodule):
    fleet = with_submodule
    config = (fleet.repo / ".git/config").read_text()
    fleet.configure(check="cd vendor/lib && test -e lib.txt && test ! -e check.out && touch check.out", attempts=1)
    fleet.drop("first", "cp vendor/lib/lib.txt first")
    fleet.run()
    library = fleet.repo / "vendor/lib"
    (library / "lib.txt").write_text("v2\n")
    fleet.git("commit", "-qam", "Version 2", cwd=library)
    fleet.git("commit", "-qam", "Update the submodule")
    fleet.drop("second", "cp vendor/lib/lib.txt second")
    fleet.run()
    fleet.configure(min_free_disk="1000000GB")
    fleet.run()

    assert fleet.git("show", "HEAD:first", "HEAD:second").split() == ["v1", "v2"]
    assert not list(fleet.home.glob("worktrees/*/[0-9]*/"))
    assert (fleet.repo / ".git/config").read_text() == config
    assert fleet.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_work_inside_a_submodule_neither_lands_nor_is_lost(with_submodule):
    fleet = with_submodule
    fleet.drop("inside", "cd vendor/lib; echo precious > lib.txt; git commit -qam Mine", attempts=1)
    fleet.run(code=3)
    assert "vendor/lib" in fleet.task("inside")["question"]

    fleet.cli("cancel", "inside")
    fleet.run()
    [rescued] = fleet.home.glob("worktrees/*/rescued/*/vendor/lib/lib.txt")
    assert rescued.read_text() == "precious\n"
    assert str(rescued.parents[2]) in fleet.audit()


@pytest.mark.slow
@needs("git-lfs")
def test_lfs_files_are_whole_in_worktrees_and_land_as_pointers(fleet):
    fleet.git("lfs", "install")
    fleet.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "payload\n"})
    fleet.configure(check="grep -qx payload new.bin")
    fleet.drop("large", "cat old.bin old.bin > new.bin")
    fleet.run()
    assert fleet.git("show", "HEAD:new.bin").startswith("version https://git-lfs")
    assert (fleet.repo / "new.bin").read_text() == "payload\npayload\n"
    assert fleet.git("status", "--porcelain") == ""


@pytest.mark.slow
@needs("git-crypt")
def test_git_crypt_files_are_readable_in_worktrees_and_land_encrypted(fleet):
    fleet.call("git-crypt", "init")
    fleet.commit({".gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "old.key": "one\n", "same.key": "1\n"})
    fleet.configure(check="grep -qx one old.key")
    fleet.drop("secrets", "cp old.key new.key; echo two >> old.key")
    fleet.cli("doctor")
    fleet.run()

    assert fleet.git("show", "--format=", "--name-only").split() == ["new.key", "old.key"]
    assert (fleet.repo / "old.key").read_text() == "one\ntwo\n"
    fleet.call("sh", "-ec", "for name in old new; do git cat-file blob HEAD:$name.key | grep -qa GITCRYPT; done")


@needs("git-crypt")
def test_locking_git_crypt_during_a_task_lets_no_plain_text_through(bare):
    bare.make_repo().call("git-crypt", "init")
    bare.commit({".gitattributes": "*.key filter=git-crypt\n", "old.key": "one\n"})
    driver = WorktreeDriver(bare)
    driver.prepare()
    driver.run("echo two >> old.key")
    bare.call("git-crypt", "lock")

    work, _ = driver.worktree.save(None)
    bare.call("sh", "-ec", f"git cat-file blob {work}:old.key | grep -qa GITCRYPT")

    driver.finish()
    driver.prepare()
    driver.run("grep -qa GITCRYPT old.key")


def test_doctor_says_what_to_do_about_a_filter_that_fails(fleet):
    fleet.commit({".gitattributes": "README.md filter=absent\n"})
    fleet.git("config", "filter.absent.required", "true")
    fleet.git("config", "filter.absent.smudge", "no-such-program")
    fleet.configure(check="true")
    assert "install or unlock that program" in " ".join(fleet.cli("doctor", code=1).stdout.split())


def test_work_lands_in_the_sparse_worktree_of_a_bare_repository(bare):
    origin = FleetDriver(bare.root, "origin").make_repo({"seen/file": "old\n", "hidden/file": "old\n"})
    bare.git("clone", "-q", "--bare", origin.repo, bare.root / "project.git")
    bare.git("worktree", "add", "-q", bare.repo, "main", cwd=bare.root / "project.git")
    bare.git("sparse-checkout", "set", "seen")
    bare.init(check="grep -q new hidden/file").drop("both", "echo new > seen/file; echo new > hidden/file")

    bare.run()

    assert bare.git("show", "main:hidden/file") == "new"
    assert (bare.repo / "seen/file").read_text() == "new\n"
    assert not (bare.repo / "hidden").exists()
    assert bare.git("status", "--porcelain") == ""
