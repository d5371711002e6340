"""`mdfleet demo`, run to its end."""

import sys

import pytest

from support.real import steps


def test_the_demo_shows_the_whole_main_path_and_touches_nothing_else(bare):
    output = bare.cli("demo", "--dir", bare.root / "demo").stdout
    shop = bare.root / "demo/shop"

    for expected in (
        "scripted agent",
        "sales-tax: handed back",
        "may not change",
        "shipping: answered",
        "mdfleet init",
    ):
        assert expected in output
    assert bare.git("log", "-1", "--format=%h", cwd=shop) in output
    assert bare.git("log", "-1", "--format=%h", "done/shipping.md", cwd=shop / "queue") in output
    assert len(list((shop / "queue/done").glob("*.md"))) == 8
    assert "Python 3.11" in (shop / "CONTRIBUTING.md").read_text()
    assert "Ran 7 tests" in bare.call(sys.executable, "-m", "unittest", cwd=shop).stderr
    assert not bare.home.exists()


@pytest.mark.slow
def test_the_demo_runs_its_tasks_with_the_real_claude_code(bare, model):
    """The demo's tasks hold no directives, so the scripted model gets them from the user's CLAUDE.md."""
    agent = model.claude()
    settings = bare.root / "home/.claude"
    settings.mkdir()
    (settings / "CLAUDE.md").write_text(steps("mdfleet done Studied"))
    bare.cli("demo", "--agent", "claude", "--env", "ANTHROPIC_API_KEY", "--dir", bare.root / "demo", env=agent["env"])

    finished = [path.read_text() for path in (bare.root / "demo/shop/queue/done").glob("*.md")]
    assert len(finished) == 8 and all("> Studied" in text and "Agent: claude" in text for text in finished)


@pytest.mark.slow
def test_the_demo_experiment_shortens_a_real_tour_and_shows_its_results(bare):
    output = bare.cli("demo", "experiment", "--dir", bare.root / "a demo").stdout
    tour = bare.root / "a demo/tour"

    for expected in ("scripted agent", "keep", "discard", "does not visit each city once", "it changed eval.py"):
        assert expected in output
    for name in ("report.md", "progress.svg", "results.tsv"):
        path = tour / "queue/notes/shorter-tour" / name
        assert str(path) in output and path.exists()
    assert float(bare.call(sys.executable, "eval.py", cwd=tour, env={"MDFLEET_SEED": "0"}).stdout.split()[-1]) < 750
    assert not bare.home.exists()
