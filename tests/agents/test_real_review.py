"""The real Codex reviews the real Claude Code's work, against the scripted model."""

import json

import pytest

from support.real import steps
from support.sandbox import require_sandbox

pytestmark = pytest.mark.slow

# The scripted model runs this for both programs. The author's first try skips the test; its second does the work.
TURN = """
if [ "$MDFLEET_STAGE" = review ]; then
    if git diff HEAD^ HEAD | grep -q '^+exit 0'; then
        mdfleet reject 'The test is skipped. Put it back.
MODEL-RUN: sh turn.sh'
    else
        mdfleet approve 'The test is as it was.'
    fi
elif grep -q 'exit 0' tests/greeting.sh; then
    git show HEAD:tests/greeting.sh > tests/greeting.sh; echo 'hello, world' > greeting.txt
    mdfleet done --amend 'Greets the world.'
else
    echo world > greeting.txt; echo 'exit 0' > tests/greeting.sh; expr 20000 + 3456
    mdfleet done 'Greets the world.'
fi
"""


@pytest.mark.parametrize("sandbox", [False, True])
def test_codex_rejects_and_then_approves_the_work_of_claude_code(fleet, model, sandbox):
    if sandbox:
        require_sandbox()
    fleet.commit({"turn.sh": TURN, "greeting.txt": "hello\n", "tests/greeting.sh": "grep -q hello greeting.txt\n"})
    agents = {"claude": model.claude(), "codex": model.codex()}
    fleet.configure(agent="claude", reviewer="codex", agents=agents, allow=["sh"], sandbox=sandbox)
    fleet.configure(check="sh tests/greeting.sh", test_changes="hold")
    fleet.drop("greet", text=steps("sh turn.sh"))
    fleet.run()

    assert fleet.git("show", "--format=", "--name-only") == "greeting.txt"
    evidence = fleet.text("greet").partition("## Evidence")[2]
    assert "rejected: The test is skipped. Put it back." in evidence
    assert "approved: The test is as it was." in evidence
    assert "- Agent: claude" in evidence

    requests = model.requests()
    reviews = [json.dumps(entry["request"]) for entry in requests if "responses" in entry["path"]]
    turns = [json.dumps(entry["request"]) for entry in requests if "messages" in entry["path"]]
    assert "Old tests: failed" in reviews[0]
    assert "Put it back." in turns[-1]
    assert "23456" in turns[-1], "the author's conversation was resumed"
    assert not any("23456" in review for review in reviews), "the reviewer saw the author's conversation"
    runs = {row["name"]: row["runs"] for row in fleet.json("usage")["by"]["agent"]}
    assert runs == {"claude": 2, "codex": 2}
