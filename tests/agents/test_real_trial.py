"""An experiment's trial under the real Claude Code's default permissions."""

import pytest

from support.experiment import verdicts
from support.real import steps

pytestmark = pytest.mark.slow

# The error of a crash has the model's next steps, so they are taken only if the error reaches the model.
EVALUATE = """\
if [ -e bad ]; then
    echo 'MODEL-RUN: rm bad'
    echo 'MODEL-RUN: mdfleet done Mended'
    exit 1
fi
echo "seed-$MDFLEET_SEED scores $(cat score)"
"""


def test_a_trial_runs_the_metric_reads_a_diff_and_mends_its_crash_in_the_same_conversation(fleet, model):
    fleet.commit({"eval.sh": EVALUATE, "score": "41\n"})
    fleet.configure(agent="claude", agents={"claude": model.claude()})
    directives = steps(
        "sh eval.sh",
        'echo "fact-$MDFLEET_TRIAL" >> "$MDFLEET_RUN/KNOWLEDGE.md"',
        "git show --format=shown-%s HEAD",
        "mdfleet inbox",
        "echo 42 > score && touch bad",
        "mdfleet done Raised",
    )
    fleet.drop("tune", text=directives, metric="sh eval.sh", goal="max", paths=["score", "bad"], trials=1)
    fleet.run()

    assert verdicts(fleet) == ["baseline 41", "keep 42"]
    heard = model.heard("one chance to mend it. Your work")
    assert "seed-0 scores 41" in heard and "shown-A person" in heard and "No other trial is under way" in heard
    assert "fact-1" in (fleet.queue / "notes/tune/KNOWLEDGE.md").read_text()


def test_a_metric_that_claude_code_would_deny_has_a_script_that_it_allows(fleet, model):
    # The prompt names the script. This wrapper makes that sentence a step for the scripted model.
    as_steps = r"s/.*is denied, `\(.*\)` runs the same.*/MODEL-RUN: \1\nMODEL-RUN: mdfleet done Ran/"
    command = ["sh", "-c", f"sed '{as_steps}' | claude \"$@\"", "claude"]
    fleet.configure(agent="claude", agents={"claude": model.claude(command=command)})
    fleet.drop("tune", metric='echo "seed-$MDFLEET_SEED scores $(expr 6 + 1)"', goal="max", paths=["score"], trials=1)
    fleet.run()
    assert "seed-0 scores 7" in model.heard("mdfleet done Ran")
