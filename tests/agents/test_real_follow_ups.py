"""Steering and follow-ups, in the real programs' own conversations."""

import pytest

from support.fleet import wait_for
from support.real import TOKENS_PER_REPLY, TOKENS_WITHOUT_CACHE_WRITE, steps
from support.sandbox import require_sandbox

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("program", "sandbox"), [("claude", True), ("codex", False)])
def test_one_conversation_is_steered_and_then_followed_up_in_another_worktree(fleet, model, program, sandbox):
    if sandbox:
        require_sandbox()
    agents = {program: getattr(model, program)(permissions="full")}
    fleet.configure(agent=program, agents=agents, attempts=1, sandbox=sandbox)
    fleet.drop("work", text="The word is marmalade.\n" + steps("echo one > one.txt", "touch waits && sleep 60"))
    supervisor = fleet.start()
    wait_for(lambda: list(fleet.home.glob("worktrees/*/*/waits")), "the agent's long command")

    fleet.cli("send", "work", steps("rm waits", "echo two > two.txt", "mdfleet done Steered"), "--now")
    fleet.until("work", "done")
    assert "marmalade" in model.heard("You were interrupted")
    assert fleet.git("ls-files").split() == ["README.md", "one.txt", "two.txt"]

    if not sandbox:  # In the sandbox, every worktree has the same path.
        fleet.drop("other", "await other", agent="script")
        fleet.reached("other")
    fleet.cli("send", "work", "Add a third\n\n" + steps("echo three > three.txt", "mdfleet done Third"))
    fleet.until("work", "done")
    supervisor.interrupt()

    assert fleet.git("show", "--format=%s", "--name-only").split("\n\n") == ["Add a third", "three.txt"]
    assert "You were interrupted" in model.heard("The user has a follow-up")
    per_reply = TOKENS_PER_REPLY if program == "claude" else TOKENS_WITHOUT_CACHE_WRITE
    task = fleet.task("work")
    assert (task["runs"], task["failures"], task["tokens"]) == (3, 0, per_reply * len(model.requests()))
