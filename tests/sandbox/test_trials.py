"""What an experiment's trial is offered works from inside the sandbox."""

import pytest

from support.experiment import drop, verdicts


@pytest.mark.slow
def test_a_sandboxed_trial_reads_diffs_asks_and_passes_on_what_it_knows(fleet):
    first = 'echo "fact $((6 * 7))" >> "$MDFLEET_RUN/KNOWLEDGE.md"; mdfleet ask "May I?"; gain -7'
    commit = 'sed -n "s/.*commit \\(.*\\)]/\\1/p" "$MDFLEET_RUN/TRIALS.md"'
    drop(fleet, first, f'git show $({commit}) > "$OUT/diff"; mdfleet inbox > "$OUT/inbox"; gain 2')
    fleet.run(code=3)

    assert verdicts(fleet) == ["baseline 100", "discard 93", "keep 102"]
    assert "+-7" in (fleet.out / "diff").read_text() and "No other trial" in (fleet.out / "inbox").read_text()
    assert "fact 42" in fleet.prompt("tune.trial-2") and fleet.state("tune.question-1") == "blocked"
