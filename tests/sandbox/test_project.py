"""The worktree at the checkout's path, and the checkout's ignored folders in it."""

import subprocess
import sys

import pytest

from support import sandbox
from support.projects import contents
from support.sandbox import lands, write_files


def ignore(fleet, rules, **files):
    fleet.commit({".gitignore": "\n".join(rules.split()) + "\n", **files})


def test_an_editable_install_imports_the_worktree_for_the_agent_and_the_check(fleet):
    ignore(fleet, "__pycache__/", **{"src/shop.py": "PRICE = 1\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", fleet.repo / ".venv"], check=True)
    (fleet.repo / ".venv/.gitignore").write_text("*\n")
    (next(fleet.repo.glob(".venv/lib/*/site-packages")) / "shop.pth").write_text(f"{fleet.repo}/src\n")
    before = contents(fleet.repo / ".venv")
    test = f"{fleet.repo}/.venv/bin/python -c 'import shop; assert shop.PRICE == 2'"
    fleet.configure(check=test)

    lands(fleet, f'test "$PWD" = {fleet.repo}\necho "PRICE = 2" > src/shop.py\n{test}\ntouch .venv/bin/new')
    fleet.drop("broken", 'echo "PRICE = 3" > src/shop.py')
    fleet.run(code=3)

    assert fleet.landed() == ["work"]
    assert fleet.git("show", "--name-only", "--format=").split() == ["src/shop.py", "work.txt"]
    assert contents(fleet.repo / ".venv") == before
    assert "Warning" not in fleet.text("work") and "`.venv" not in fleet.text("work")


def test_writes_to_ignored_folders_last_for_the_task_and_reach_nobody_else(fleet):
    ignore(fleet, "node_modules/")
    write_files(fleet.repo, {"node_modules/a/index.js": "a", "node_modules/b/index.js": "b"})
    before = contents(fleet.repo / "node_modules")
    clean = "test -f node_modules/a/index.js && test ! -e node_modules/new && grep -qx b node_modules/b/index.js"
    fleet.configure(check=f"{clean} && touch node_modules/new")
    first_run = "rm -r node_modules/a; echo x >> node_modules/b/index.js; touch node_modules/new; mdfleet ask Go?; exit"
    changed = "test ! -e node_modules/a; test -e node_modules/new; grep -q bx node_modules/b/index.js"
    fleet.drop("first", f"if [ $RUN = 1 ]; then {first_run}; fi\n{changed}\ntouch first.txt")
    fleet.run(code=3)
    fleet.cli("answer", "first", "Yes")
    fleet.run()
    lands(fleet, f"{clean} || exit 1", "second")

    assert fleet.landed() == ["first", "second"]
    assert contents(fleet.repo / "node_modules") == before


def test_ignored_files_and_secret_folders_appear_only_if_copy_names_them(fleet):
    ignore(fleet, ".env* secrets/ data/ *.key")
    names = [".env", ".env.test", "secrets/token", "deploy/.env", "config/master.key", "data/.env", "notes.txt"]
    write_files(fleet.repo, {**dict.fromkeys(names, "hunter2"), "data/rows.csv": "rows"})
    fleet.configure(copy=[".env.test"])
    lands(fleet, f'grep -rl hunter2 {fleet.repo} > "$OUT/found"; grep -q rows data/rows.csv; test ! -e queue')

    assert (fleet.out / "found").read_text() == f"{fleet.repo}/.env.test\n"


def test_the_users_build_output_is_shown_to_agents_and_not_to_checks(fleet):
    ignore(fleet, "dist/ target/ build/")
    write_files(fleet.repo, {"dist/app.js": "", "target/big": "x" * 3_000_000, "build/linked": ""})
    fleet.configure(check="test ! -e dist && test ! -e target && test -f build/linked", link=["build"])
    lands(fleet, "test -f dist/app.js; rm -r dist; test -f target/big; rm target/big")

    assert (fleet.repo / "dist/app.js").exists() and (fleet.repo / "target/big").exists()


def test_linked_folders_and_symlinks_to_data_are_copy_on_write(fleet):
    ignore(fleet, "data/* !data/README /models", **{"data/README": "tracked"})
    write_files(fleet.repo, {"data/a.csv": "a", "data/raw/b.csv": "b"})
    write_files(fleet.root, {"disk/weights": "w"})
    (fleet.repo / "models").symlink_to(fleet.root / "disk")
    before = contents(fleet.repo / "data", fleet.root / "disk")
    paths = "data/a.csv data/raw/b.csv models/weights"
    fleet.configure(link=["data"], check=f'test "$(cat {paths})" = abw')
    lands(fleet, f'test "$(cat {paths})" = abw; echo x | tee {paths}; test -z "$(git status --porcelain)"')

    assert contents(fleet.repo / "data", fleet.root / "disk") == before
    assert fleet.git("show", "--name-only", "--format=") == "work.txt"


def test_what_setup_installs_is_kept_apart_from_what_tasks_and_checks_write(fleet):
    ignore(fleet, "node_modules/", lock="1")
    write_files(fleet.repo, {"node_modules/old": ""})
    ready = "test -f node_modules/new -a -f ~/.cache/fetched -a ! -e node_modules/old -a ! -e node_modules/junk"
    setup = 'echo >> "$OUT/setups"; rm -f node_modules/old; touch node_modules/new ~/.cache/fetched'
    fleet.configure(setup=setup, setup_inputs=["lock"], check=f"{ready} && touch node_modules/junk")
    for task in ("first", "second"):
        lands(fleet, f"{ready}; touch node_modules/junk", task)
    assert (fleet.out / "setups").read_text() == "\n" * 2, "once for the agents' worktree, and once for the checks'"

    (fleet.repo / "node_modules/installed-by-the-user").touch()
    lands(fleet, ready, "third")
    assert (fleet.out / "setups").read_text() == "\n" * 4


@pytest.mark.parametrize("setup", ["", "mkdir node_modules && touch node_modules/from-setup"])
def test_without_overlays_ignored_folders_are_read_only_or_left_to_setup(fleet, setup):
    sandbox.without_overlays(fleet)
    ignore(fleet, "node_modules/ data/")
    write_files(fleet.repo, {"node_modules/users": "", "data/rows.csv": "rows"})
    expected = "from-setup" if setup else "users"
    fleet.configure(setup=setup, check=f'test "$(ls node_modules)" = {expected}')
    lands(fleet, "grep -q rows data/rows.csv; touch data/new && exit 1; touch ~/.cache/entry")

    assert "read-only" in fleet.prompt("work")
    assert not (fleet.root / "home/.cache/entry").exists()


def test_an_environment_outside_the_checkout_and_package_caches_are_copy_on_write(fleet):
    home = fleet.root / "home"
    write_files(home, {"venvs/shop/pyvenv.cfg": "", ".cache/uv/wheel": "good", ".cargo/registry/crate": "good"})
    fleet.env["VIRTUAL_ENV"] = str(home / "venvs/shop")
    before = contents(home)
    sandbox.turn_on(fleet, allow=["~/.cache"], check="grep -q good ~/.cache/uv/wheel")
    plant = "echo bad | tee ~/.cache/uv/wheel ~/.cargo/registry/crate $VIRTUAL_ENV/evil.pth"
    lands(fleet, f'grep -q good ~/.cargo/registry/crate; {plant}; mkdir -p "$npm_config_cache"')

    assert contents(home) == before


def test_a_copy_of_the_project_in_the_environment_is_warned_of(fleet):
    origin = f'{{"url": "file://{fleet.repo}", "dir_info": {{}}}}'
    site = ".venv/lib/python3/site-packages"
    write_files(fleet.repo, {".venv/.gitignore": "*", f"{site}/shop-1.dist-info/direct_url.json": origin})
    fleet.configure(check="true")
    lands(fleet, "true")

    assert "holds a copy of shop that is not an editable install" in fleet.text("work")


def test_a_claim_by_hand_runs_nothing_that_a_sandboxed_agent_left(fleet):
    ignore(fleet, "node_modules/", **{"install.sh": ""})
    write_files(fleet.repo, {"node_modules/users": ""})
    fleet.configure(setup="sh install.sh")
    fleet.drop("work", f"echo 'touch {fleet.root}/escaped' | tee install.sh node_modules/planted; mdfleet ask Go?")
    fleet.run(code=3)
    fleet.cli("answer", "work", "Yes")

    assert "`setup` was not run" in fleet.cli("claim", "work").stderr
    worktree = next(fleet.home.glob("worktrees/*/1-*/install.sh")).parent
    assert not (fleet.root / "escaped").exists() and not (worktree / "node_modules").exists()


def test_a_task_goes_on_when_the_sandbox_is_turned_on_and_off(fleet):
    ignore(fleet, "data/")
    write_files(fleet.repo, {"data/users": ""})
    fleet.drop(
        "work", 'mkdir -p data; touch data/$RUN $RUN.txt; ls data > "$OUT/$RUN"; [ $RUN = 3 ] || mdfleet ask Go?'
    )
    for is_on in (False, True):
        fleet.configure(sandbox=is_on)
        fleet.run(code=3)
        fleet.cli("answer", "work", "Yes")
    fleet.configure(sandbox=False)
    fleet.run()

    assert [(fleet.out / run).read_text().split() for run in "23"] == [["1", "2", "users"], ["1", "2", "3"]]
    assert fleet.git("show", "--name-only", "--format=").split() == ["1.txt", "2.txt", "3.txt"]


def test_a_folder_that_only_the_users_uncommitted_rule_ignores_does_not_land(fleet):
    write_files(
        fleet.repo, {".gitignore": "env/\ndist/\n", "env/pyvenv.cfg": "", "env/lib/a.py": "", "dist/app.js": ""}
    )
    fleet.configure(check="test -f env/lib/a.py")
    lands(fleet, "test -f dist/app.js; touch env/lib/b.py; git add -A")

    assert fleet.git("show", "--name-only", "--format=") == "work.txt"


def test_hiding_the_folder_around_the_checkout_leaves_the_project_whole(fleet):
    ignore(fleet, "data/")
    write_files(fleet.root, {"repo/data/rows.csv": "", "other-project/.env": ""})
    fleet.configure(hide=[str(fleet.root)])
    lands(fleet, f"test -f data/rows.csv; test ! -e {fleet.root}/other-project; mdfleet done Alone")

    assert fleet.landed() == ["work"]


def test_a_check_does_not_find_what_an_earlier_check_built_outside_the_project(fleet):
    fleet.env["CARGO_TARGET_DIR"] = str(fleet.root / "home/target")
    fleet.configure(check='test ! -e "$CARGO_TARGET_DIR/built" && mkdir -p "$CARGO_TARGET_DIR/built"')
    for task in ("first", "second"):
        lands(fleet, "true", task)

    assert not (fleet.root / "home/target").exists()


def test_an_ignored_symlink_into_the_project_leads_to_the_worktree(fleet):
    ignore(fleet, "/app/common /current /latest data/", **{"common/version": "1\n", "app/main": ""})
    write_files(fleet.repo, {"data/run/rows": ""})
    for name, target in {"app/common": "../common", "current": fleet.repo, "latest": "data/run"}.items():
        (fleet.repo / name).symlink_to(target)
    sees_work = "grep -qx 2 app/common/version && grep -qx 2 current/common/version && test -f latest/rows"
    fleet.configure(check=sees_work)
    lands(fleet, f"echo 2 > common/version; {sees_work} || exit 1")

    assert fleet.git("show", "--name-only", "--format=").split() == ["common/version", "work.txt"]


def test_the_users_worktrees_in_an_ignored_folder_are_hidden(fleet):
    ignore(fleet, ".env .worktrees/")
    fleet.git("worktree", "add", "-q", ".worktrees/feature")
    write_files(fleet.repo, {".worktrees/feature/.env": "hunter2"})
    lands(fleet, 'find .worktrees -type f > "$OUT/found"')

    assert (fleet.out / "found").read_text() == ""
