"""`setup_outputs`: `setup` is skipped while the user's own install fits the worktree."""

from support import sandbox
from support.sandbox import lands, write_files

INSTALL = "mkdir -p node_modules && cp lock node_modules/installed"
FITS = "cmp lock node_modules/installed"


def configure(fleet):
    fleet.commit({".gitignore": "node_modules/\n", "lock": "1"})
    setup = f'touch "$OUT/setup-ran"; {INSTALL}'
    fleet.configure(setup=setup, setup_inputs=["lock"], setup_outputs=["node_modules/installed"], check=FITS)


def runs_setup(fleet, task, script=FITS):
    (fleet.out / "setup-ran").unlink(missing_ok=True)
    lands(fleet, script, task)
    return (fleet.out / "setup-ran").exists()


def test_setup_runs_only_if_the_user_has_not_installed_from_the_same_files(fleet):
    configure(fleet)
    assert runs_setup(fleet, "nothing-installed")
    fleet.call("sh", "-c", INSTALL)
    assert not runs_setup(fleet, "installed")
    assert runs_setup(fleet, "changes-the-lock", "echo 2 > lock")
    assert runs_setup(fleet, "pulled-and-not-installed")
    fleet.call("sh", "-c", f"rm -r node_modules; {INSTALL}")
    assert not runs_setup(fleet, "pulled-and-installed")
    fleet.call(
        "sh", "-c", f"git checkout -qb other; echo 3 > lock; git commit -qam Other; rm -r node_modules; {INSTALL}"
    )
    assert runs_setup(fleet, "installed-on-another-branch")


def test_without_overlays_setup_does_the_work(fleet):
    sandbox.without_overlays(fleet)
    configure(fleet)
    fleet.call("sh", "-c", INSTALL)
    assert runs_setup(fleet, "work")


def test_a_copied_build_of_the_users_never_replaces_the_one_that_setup_made(fleet):
    fleet.commit({".gitignore": "*.so\n", "fast.c": "new"})
    write_files(fleet.repo, {"fast.so": "old"})
    fleet.configure(setup="cp fast.c fast.so", setup_inputs=["fast.c"], copy=["fast.so"], check="cmp fast.c fast.so")
    for task in ("first", "second"):
        lands(fleet, "cmp fast.c fast.so", task)
    assert (fleet.repo / "fast.so").read_text() == "old"
