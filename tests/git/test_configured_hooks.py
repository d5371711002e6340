"""Hooks that `hook.NAME.event` sets are treated like those in the hooks folder. An older git ignores the setting."""

import pytest

EVENTS = ("reference-transaction", "post-index-change", "post-checkout", "pre-auto-gc", "post-commit", "pre-commit")


def set_hook(fleet, command, *events):
    fleet.git("config", "--global", "hook.mine.command", command)
    for event in events:
        fleet.git("config", "--global", "--add", "hook.mine.event", event)


def test_they_run_neither_in_worktrees_nor_in_the_queue_or_its_mirror(fleet):
    set_hook(fleet, f'[ "$PWD" = "{fleet.repo}" ] || {{ pwd >> "$OUT/elsewhere"; exit 1; }}; true', *EVENTS)
    fleet.configure(check="true")
    fleet.drop("work")
    fleet.run()

    assert fleet.landed() == ["work"] and "work: finished" in fleet.audit()
    assert not (fleet.out / "elsewhere").exists()


@pytest.mark.parametrize("enabled", ["true", "false"])
def test_a_commit_hook_judges_the_work_exactly_if_git_would_run_it(fleet, enabled):
    set_hook(fleet, "false", "pre-commit")
    fleet.git("config", "--global", "hook.mine.enabled", enabled)
    git_refuses = fleet.call("git", "commit", "--allow-empty", "-m", "Mine", code=None).returncode != 0
    fleet.configure(hooks=True, attempts=1)
    fleet.drop("work")
    fleet.run(code=None)

    assert fleet.state("work") == ("blocked" if git_refuses else "done")
    assert "- Hooks:" not in fleet.text("work")
