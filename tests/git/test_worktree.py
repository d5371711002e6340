"""Whatever happens to a worktree, what was done in it is kept, and nothing outside it is touched."""

import json
import re
import shutil
from pathlib import Path

import pytest

from mdfleet.errors import MdfleetError
from mdfleet.git.pool import Pool
from support.fleet import FleetDriver

REF, NEXT = "refs/mdfleet/first/1", "refs/mdfleet/second/1"


@pytest.fixture
def pool(bare):
    bare.make_repo({"README.md": "hello\n", ".gitignore": "cache/\n"})
    return Pool(str(bare.repo), bare.home)


def lease(pool, ref=REF):
    worktree = pool.lease(ref)
    worktree.open(pool.repo.tip("main"))
    return worktree


@pytest.fixture
def sh(bare):
    return lambda worktree, script: bare.call("sh", "-ec", script, cwd=worktree.path).stdout.strip()


def test_detached_and_uncommitted_work_is_saved_to_a_ref_before_reuse(bare, pool, sh):
    first = lease(pool)
    sh(first, "echo a > committed; git add .; git commit -qm Mine; echo b > staged; git add .; echo c > loose")
    head = sh(first, "rm README.md; git rev-parse HEAD")

    pool.release(REF)

    assert lease(pool, NEXT).path == first.path
    assert bare.git("ls-tree", "--name-only", REF).split() == [".gitignore", "committed", "loose", "staged"]
    assert pool.repo.is_ancestor(head, REF)


@pytest.mark.slow
def test_a_cancelled_runs_work_stays_on_the_ref_that_the_audit_trail_names(fleet):
    fleet.configure(max_concurrent=1)
    fleet.drop("doomed", "echo a > committed; git add .; git commit -qm Mine; echo b > loose; await work")
    fleet.start()
    fleet.reached("work")
    fleet.cli("cancel", "doomed")
    fleet.drop("next")
    fleet.until("next", "done")

    [ref] = fleet.git("for-each-ref", "--format=%(refname)", "refs/mdfleet").split()
    assert ref in fleet.audit()
    assert fleet.git("show", f"{ref}:committed", f"{ref}:loose").split() == ["a", "b"]
    assert fleet.git("ls-files").split() == ["README.md", "next.txt"]


def test_the_commits_that_a_rebase_had_yet_to_replay_are_saved(bare, pool, sh):
    worktree = lease(pool)
    bare.commit({"README.md": "theirs\n"})
    sh(worktree, "echo mine > README.md; git commit -qam One; touch two; git add .; git commit -qm Two")
    head = sh(worktree, "git rev-parse HEAD; ! git rebase main > /dev/null")

    pool.release(REF)

    assert pool.repo.is_ancestor(head, REF)


@pytest.mark.parametrize(
    "mess",
    [
        "echo x >> README.md; mkdir d; touch d/new staged; git add staged",
        "git checkout -qb mine; echo x >> README.md; git commit -qam Mine",
        "mkdir d; echo hidden > d/.gitignore; touch d/hidden",
        "git update-index --assume-unchanged README.md; echo x >> README.md",
        "git update-index --skip-worktree README.md; rm README.md",
        "git commit -q --allow-empty -m Mine; ! git rebase --exec false HEAD^",
        "git bisect start; touch $(git rev-parse --git-path index.lock)",
        "git init -q nested; touch nested/file",
    ],
    ids=["dirty", "branch", "gitignore", "assume-unchanged", "skip-worktree", "rebase", "bisect", "nested"],
)
def test_a_reused_worktree_carries_nothing_but_ignored_files(pool, sh, mess):
    pristine = "git status; git rev-parse HEAD; git ls-files -v; cat README.md; ls -A | grep -v cache"
    first = lease(pool)
    before = sh(first, pristine)
    sh(first, mess)

    pool.release(REF)

    assert sh(lease(pool, NEXT), pristine).splitlines()[1:] == before.splitlines()[1:]


def test_a_reused_worktree_keeps_its_installed_dependencies_and_frees_its_branch(bare, pool, sh):
    sh(lease(pool), "mkdir cache; echo warm > cache/file; git checkout -qb mine")
    pool.release(REF)
    bare.git("branch", "-D", "mine")
    assert sh(lease(pool, NEXT), "cat cache/file") == "warm"


def test_a_damaged_index_does_not_spoil_a_pooled_worktree_for_good(pool, sh):
    first = lease(pool)
    pool.release(REF)
    Path(first.slot.admin, "index").write_bytes(b"DIRC")
    assert sh(lease(pool, NEXT), "git status --porcelain; cat README.md") == "hello"


def test_a_nested_repository_is_rescued_rather_than_deleted(pool, sh):
    sh(lease(pool), "git init -q nested; echo precious > nested/file")
    assert (pool.release(REF) / "nested/file").read_text() == "precious\n"


def test_a_vanished_worktree_is_rebuilt_at_its_path_with_its_last_commit(pool, sh):
    worktree = lease(pool)
    sh(worktree, "echo a > committed; git add .; git commit -qm Mine")
    shutil.rmtree(worktree.path)
    with pytest.raises(MdfleetError, match="is gone"):
        worktree.save(None)

    assert lease(pool).path == worktree.path
    assert sh(worktree, "cat committed; git log -1 --format=%s").split() == ["a", "Mine"]


@pytest.mark.parametrize(
    "damage",
    ["rm .git", "rm .git; git init -q", 'echo "gitdir: $OUT/../.git" > .git', 'rm .git; ln -s "$OUT/../.git" .git'],
    ids=["deleted", "new repository", "redirected", "linked"],
)
def test_git_never_acts_on_the_checkout_that_encloses_a_damaged_worktree(bare, pool, sh, damage):
    bare.git("init", "-q", cwd=bare.root)
    enclosing = sorted((bare.root / ".git").rglob("*"))
    worktree = lease(pool)
    sh(worktree, f"echo a > work; {damage}")

    assert worktree.save(None)[1].paths == ["work"]

    assert sh(worktree, "git rev-parse --git-common-dir") == str(bare.repo / ".git")
    pool.release(REF)
    lease(pool, NEXT)
    assert sorted((bare.root / ".git").rglob("*")) == enclosing


def test_a_pruned_worktree_is_rescued_and_another_of_the_same_name_is_left_alone(bare, pool, sh):
    worktree = lease(pool)
    sh(worktree, "echo a > unsaved; rm .git")
    bare.git("worktree", "prune")
    namesake = bare.root / worktree.path.name
    bare.git("worktree", "add", "-q", "--detach", namesake)
    bare.git("commit", "-q", "--allow-empty", "-m", "The user's", cwd=namesake)

    rescued = worktree.open(pool.repo.tip("main"))

    assert (rescued / "unsaved").read_text() == "a\n"
    assert sh(worktree, "git log -1 --format=%s") == "Start"
    assert bare.git("log", "-1", "--format=%s", cwd=namesake) == "The user's"


@pytest.mark.slow
def test_a_task_whose_worktree_vanishes_mid_run_goes_on_and_lands(fleet):
    fleet.drop("gone", 'touch "run$RUN"; git add .; git commit -qm Mine; [ $RUN = 2 ] || rm -rf "$PWD"')
    fleet.drop("unlinked", "touch unlinked; rm .git")
    fleet.run()
    assert fleet.git("ls-files").split() == ["README.md", "run1", "run2", "unlinked"]
    assert fleet.git("for-each-ref", "refs/mdfleet") == ""


WIPE = 'd=$PWD; cd /; rm -r "$d"; mkdir -p "$d/docs"; echo x > "$d/docs/n.md"; cd "$d"'


def test_a_folder_that_was_deleted_and_recreated_is_filled_again(fleet):
    fleet.commit({"src/main": "code\n"})
    fleet.drop("wipes", WIPE)
    fleet.run()
    assert fleet.git("show", "--format=", "--name-status") == "A\tdocs/n.md"


@pytest.mark.parametrize(
    ("script", "work"),
    [
        (WIPE, ["docs/n.md", "earlier"]),
        (f"{WIPE}; git init -q; echo new > README.md", ["README.md", "docs/n.md", "earlier"]),
        (f"touch later; git add .; git commit -qm Mine; {WIPE}", ["docs/n.md", "earlier", "later"]),
        (f"{WIPE}; touch src", ["docs/n.md", "earlier", "src", "src/main"]),
        ("find . -mindepth 1 -delete; touch new", ["earlier", "new"]),
        ("rm .git README.md", ["README.md", "earlier"]),
    ],
    ids=["recreated", "new repository", "committed", "file for folder", "emptied", "one deliberate deletion"],
)
def test_a_wiped_worktree_keeps_earlier_work_and_what_was_written_since(bare, pool, sh, script, work):
    bare.commit({"src/main": "code\n"})
    worktree = lease(pool)
    sh(worktree, "touch earlier")
    worktree.save(None)
    sh(worktree, script)
    assert worktree.save(None)[1].paths == work


@pytest.mark.parametrize(
    "damage",
    [
        'rm "$index"',
        'echo DIRC > "$index"',
        ': > "$index"',
        'rm "$index"; git add work; git commit -qm Mine',
        "git read-tree --empty",
        'git update-index --split-index; rm "${index%index}"sharedindex.*',
    ],
    ids=["lost", "damaged", "empty", "lost and committed", "emptied", "half lost"],
)
def test_a_lost_index_deletes_nothing(bare, pool, sh, damage):
    bare.call("sh", "-ec", "mkdir cache; touch cache/tracked; git add -f cache; git commit -qm Forced")
    worktree = lease(pool)
    sh(worktree, f"touch work; index=$(git rev-parse --git-path index); {damage}")

    assert worktree.save(None)[1].paths == ["work"]
    assert "work" in sh(lease(pool), "git status --porcelain; git show --name-only")


def test_a_file_that_the_agent_stops_tracking_is_deleted(pool, sh):
    worktree = lease(pool)
    sh(worktree, "git rm -q --cached README.md; echo README.md >> .gitignore")
    assert worktree.save(None)[1].paths == [".gitignore", "README.md"]


def test_names_differ_between_repositories_and_suit_docker_compose(bare, pool):
    other = FleetDriver(bare.root / "elsewhere", "Repo").make_repo()
    pools = [pool, Pool(str(other.repo), bare.home)]
    names = [worktree.path.name for each in pools for worktree in (lease(each), each.named("check-1"))]
    assert len(set(names)) == 4
    assert all(re.fullmatch("[a-z0-9][a-z0-9_-]*", name) for name in names)


def test_a_worktree_with_a_legacy_name_serves_its_task_and_is_then_deleted(bare, pool, sh):
    pool.folder.mkdir(parents=True)
    for name in ("1", "check-1"):
        bare.git("worktree", "add", "-q", "--detach", pool.folder / name)
        slot = {"admin": str(bare.repo / ".git/worktrees" / name)}
        if name == "1":
            slot |= {"lease": REF, "base": pool.repo.tip("main")}
        (pool.folder / f"{name}.json").write_text(json.dumps(slot))
    (pool.folder / "1/unsaved").touch()

    assert lease(pool).path == pool.folder / "1"
    pool.release(REF)
    assert bare.git("ls-tree", "--name-only", REF, "unsaved") == "unsaved"
    successor = lease(pool, NEXT)
    pool.trim(5)
    pool.named("check-1")
    assert [path for path in pool.folder.iterdir() if path.is_dir()] == [successor.path]


@pytest.mark.parametrize(
    "link",
    [
        'ln -s "$OUT" link; mkdir cache; ln -s "$OUT" cache/link',
        'ln -s "$OUT" cache',
        'here=$PWD; cd ..; rm -rf "$here"; ln -s "$OUT" "$here"',
    ],
    ids=["inside", "as an ignored folder", "as the worktree"],
)
def test_clean_up_never_follows_a_link(bare, pool, sh, link):
    (bare.out / "precious").write_text("mine")
    for ref in (REF, NEXT):
        sh(lease(pool, ref), f"rm -rf cache; {link}")
        pool.release(ref)
    pool.trim(0)

    assert [path.name for path in bare.out.iterdir()] == ["precious"]
    assert len(bare.git("worktree", "list").splitlines()) == 1


def test_clean_up_leaves_the_users_own_missing_worktree_registered(bare, pool):
    bare.git("worktree", "add", "-q", "--detach", bare.root / "on-a-usb-stick")
    shutil.rmtree(bare.root / "on-a-usb-stick")
    lease(pool)
    pool.release(REF)
    pool.trim(0)
    assert "on-a-usb-stick" in bare.git("worktree", "list")
