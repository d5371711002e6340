"""Filing a spec, a comparison or an experiment with `mdfleet add`."""

from mdfleet.model import task


def add(fleet, *flags):
    task_id = fleet.cli("add", "Do it", *flags).stdout.strip()
    return task.parse(task_id, fleet.text(task_id))


def test_flags_make_each_kind_of_task(fleet):
    spec = add(fleet, "--spec", "--auto", "--agent", "script")
    assert (spec.workflow, spec.auto, spec.agent) == ("spec", True, "script")

    comparison = add(fleet, "--agent", "claude:opus,codex", "--coder", "script", "--pick", "fastest")
    assert (comparison.rivals, comparison.pick) == (("claude:opus", "codex", "script"), "fastest")

    flags = ["--metric", "python eval.py", "--goal", "min", "--paths", "a.py", "--metric-pattern", r"loss: (\S+)"]
    keys = add(fleet, *flags, "--until", "07:00", "--reach", "-1.5").experiment
    assert (keys.goal, keys.metric_pattern, keys.until, keys.reach) == (-1, r"loss: (\S+)", "07:00", -1.5)


def test_a_flag_that_would_do_nothing_is_refused(fleet):
    assert "Add --spec" in fleet.cli("add", "Do it", "--auto", code=2).stderr
    assert "two or more" in fleet.cli("add", "Do it", "--agent", "codex", "--pick", "fastest", code=2).stderr
    assert "Add --metric" in fleet.cli("add", "Do it", "--trials", "5", code=2).stderr
    assert "cannot be both" in fleet.cli("add", "Do it", "--spec", "--agent", "claude,codex", code=1).stderr
    assert not list((fleet.queue / "todo").glob("*.md"))
