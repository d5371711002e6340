"""One queue under `$MDFLEET_HOME`, serving many repositories."""

import pytest

from support.fleet import AGENT, FleetDriver


@pytest.fixture
def central(bare):
    """A fleet with a global queue. Its `repo` attribute is one of the repositories that the queue serves."""
    bare.make_repo({"README.md": "hello\n", "web/app.js": ""})
    bare.cli("init", "--global")
    bare.queue = bare.home / "queue"
    bare.configure(agent="script", min_free_disk=0, agents={"script": {"command": ["sh", str(AGENT)]}})
    return bare


def add(fleet, script, cwd):
    return fleet.cli("add", "A task", "-d", f"RUN: {script}", cwd=cwd).stdout.strip()


@pytest.mark.slow
def test_one_supervisor_serves_two_repositories_each_with_its_own_settings(central):
    shop = FleetDriver(central.root, "home/shop").make_repo(branch="trunk")
    exclude = (central.repo / ".git/info/exclude").read_text()
    central.configure(check="test -e web/page", repos={"~/shop": {"check": "test -e cart", "setup": "touch built"}})
    page = add(central, "touch page", cwd=central.repo / "web")
    cart = add(central, "test -e built; touch cart", cwd=shop.repo)

    central.run(cwd=central.root)

    assert (central.landed("main"), shop.landed("trunk")) == ([page], [cart])
    assert central.git("show", "--format=", "--name-only") == "web/page"
    assert shop.git("show", "--format=", "--name-only") == "cart"
    assert "Mdfleet-Check: test -e cart" in shop.git("log", "-1")
    assert not (central.repo / "queue").exists()
    assert (central.repo / ".git/info/exclude").read_text() == exclude


def test_a_task_without_a_usable_repository_is_blocked_and_stops_no_other(central):
    central.drop("nowhere")
    central.drop("mistyped", repo=str(central.root / "rpeo"))
    central.drop("no-branch", repo=str(central.repo), target="mian")
    central.drop("fine", repo=str(central.repo))

    central.run(code=3)

    assert central.landed() == ["fine"]
    for task, fix in [("nowhere", "Add `repo"), ("mistyped", "Correct `repo`"), ("no-branch", "correct `target`")]:
        assert fix in central.file(task, "blocked").read_text()


@pytest.mark.slow
def test_the_main_checkouts_path_is_never_shown_to_an_agent(central):
    script = 'cp "$MDFLEET_RUN"/*.md "$OUT"; mdfleet inbox > "$OUT/inbox"; touch work'
    central.drop("careful", script, repo=str(central.repo))

    central.run()

    read = [central.prompt("careful"), *((central.out / name).read_text() for name in ("TASK.md", "LANE.md", "inbox"))]
    assert not [text for text in read if str(central.repo) in text]
    assert central.runs() == central.landed() == ["careful"]
