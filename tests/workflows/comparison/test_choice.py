"""Finding the entry that an answer or a rule stands for."""

import pytest

from mdfleet.model.usage import RunRecord, Usage
from mdfleet.workflows.comparison import choice
from mdfleet.workflows.comparison.state import DiffSize, EntryResult, EntryState


def make_entry(label, costs=(), seconds=1.0, lines=1, result=EntryResult.PASSED):
    runs = tuple(RunRecord(label, None, 0, seconds, Usage(input=10, cost_usd=cost)) for cost in costs)
    return EntryState(label, label.replace(":", "-"), runs=runs, result=result, size=DiffSize(1, lines, 0))


ENTRIES = [
    make_entry("claude:opus", [3], seconds=5, lines=2),
    make_entry("claude:haiku", [1, 1], seconds=3, lines=9),
    make_entry("codex:mini", [0.1, None], seconds=2, lines=2),
    make_entry("gemini", [0], seconds=0, lines=0, result=EntryResult.UNCHANGED),
]


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("- `Claude:Opus`.", "claude:opus"),
        ("claude-haiku", "claude:haiku"),
        ("codex", "codex:mini"),
        ("4", "gemini"),
        ("cheapest", "claude:haiku"),
        ("fastest", "codex:mini"),
        ("smallest", "claude:opus"),
    ],
)
def test_an_answer_is_a_label_an_agent_a_number_or_a_rule(answer, label):
    assert choice.by_answer(ENTRIES, answer).label == label


@pytest.mark.parametrize("answer", ["claude", "0", "5", "yes", "not gemini", "codex, but rename it", ""])
def test_a_doubtful_answer_picks_nothing(answer):
    with pytest.raises(choice.Undecided):
        choice.by_answer(ENTRIES, answer)


def test_an_unknown_cost_is_never_the_cheapest():
    with pytest.raises(choice.Undecided, match="known cost"):
        choice.by_rule([make_entry("a", [None])], "cheapest")
