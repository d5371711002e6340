"""However many tasks wait, only a few have a worktree, and the others lose nothing."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
COUNTS = 'ls -d ../[0-9]*/ | wc -l >> "$OUT/counts"'
KEPT = 4


def most_worktrees(fleet):
    return max(map(int, (fleet.out / "counts").read_text().split()))


def test_worktrees_are_bounded_while_landing_is_stuck_and_all_work_lands_afterwards(fleet):
    slots, tasks = 2, [f"task-{number:02}" for number in range(16)]
    fleet.configure(max_concurrent=slots)
    fleet.git("bisect", "start")
    for task in tasks:
        fleet.drop(task, f"{COUNTS}; touch {task}")
    fleet.run(code=3)
    assert [task["phase"] for task in fleet.json("tasks")] == ["landing"] * len(tasks)
    assert most_worktrees(fleet) <= KEPT + 2 * slots
    assert "task-00" in fleet.cli("task", "task-00", "diff").stdout

    fleet.git("gc", "--quiet", "--prune=now")
    fleet.git("bisect", "reset")
    fleet.run()

    assert sorted(fleet.landed()) == sorted(fleet.runs()) == tasks
    assert fleet.git("for-each-ref", "refs/mdfleet") == ""
    assert len(fleet.git("worktree", "list").splitlines()) <= 1 + slots


def test_an_evicted_task_gets_its_path_its_git_and_its_ignored_files_back(fleet):
    fleet.commit({".gitignore": "*.local\ndata/\nnode_modules/\n"})
    fleet.configure(max_concurrent=1, attempts=1)
    work = """
        state() { cat my.local data/deep/rows loose excluded; git log -1; git stash list; git branch; pwd; }
        [ $RUN = 1 ] || { state | cmp "$OUT/had"; exit; }
        git checkout -qb mine; echo stashed > README.md; git stash -q
        echo excluded >> "$(git rev-parse --git-path info/exclude)"; echo d > excluded
        touch committed; git add .; git commit -qm Mine; mkdir -p data/deep node_modules; touch node_modules/big
        echo a > my.local; echo b > data/deep/rows; echo c > loose
        state > "$OUT/had"; mdfleet ask "Well?"
    """
    fleet.drop("evicted", work, priority=0)
    fleet.drop("edited", '[ $RUN = 2 ] || mdfleet ask "Well?"', priority=0)
    fleet.drop("nested", 'git init -q nested; echo precious > nested/file; mdfleet ask "Well?"', priority=0)
    fleet.run(code=3)
    evicted, edited, nested = (Path(fleet.task(task)["worktree"]) for task in ("evicted", "edited", "nested"))
    (edited / "by-hand").touch()

    for number in range(KEPT + 3):
        fleet.drop(f"later-{number}", f'{COUNTS}; mdfleet ask "Well?"')
    fleet.run(code=3)
    assert most_worktrees(fleet) == KEPT + 1 + 2
    assert not evicted.exists()
    assert not list(fleet.home.rglob("big"))
    assert (nested / "nested/file").read_text() == "precious\n"

    fleet.cli("answer", "evicted", "Go on")
    fleet.cli("answer", "edited", "Go on")
    fleet.run(code=3)
    assert fleet.git("ls-files").split() == [".gitignore", "README.md", "by-hand", "committed", "loose"]
    assert "The worktree was rebuilt" in fleet.prompt("evicted", 2)
    assert not list(fleet.home.glob(f"worktrees/*/shelves/{evicted.name}"))


def test_a_worktree_stays_if_a_submodule_has_a_branch_or_a_stash_that_nothing_else_holds(fleet):
    library = type(fleet)(fleet.root, "library").make_repo()
    fleet.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.repo, "library")
    fleet.git("commit", "-qm", "Add a submodule")
    fleet.configure(max_concurrent=1)
    scripts = {
        "branch": "git checkout -qb fix; git commit -q --allow-empty -m Fix; git checkout -q -",
        "stash": "echo fix > README.md; git stash -q",
        "nothing": "true",
    }
    for task, script in scripts.items():
        fleet.drop(task, f'pwd > "$OUT/{task}"; (cd library; {script}); mdfleet ask "Well?"', priority=0)
    for number in range(KEPT + 1):
        fleet.drop(f"later-{number}", 'mdfleet ask "Well?"')
    fleet.run(code=3)
    kept = [task for task in scripts if Path((fleet.out / task).read_text().strip()).exists()]
    assert kept == ["branch", "stash"]


def test_the_worktrees_of_checks_are_bounded_however_many_targets_there_are(fleet):
    fleet.configure(max_concurrent=1, check="true")
    for number in range(8):
        fleet.git("branch", f"target-{number}")
        fleet.drop(f"task-{number}", target=f"target-{number}")
    fleet.run()
    assert len(list(fleet.home.glob("worktrees/*/check-*/"))) == 5
    assert len(list(fleet.home.glob("worktrees/*/check-*"))) <= 15
