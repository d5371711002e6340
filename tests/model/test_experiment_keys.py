"""An experiment's keys, as people write them."""

from dataclasses import replace

import pytest

from mdfleet.api.keys import for_new_task
from mdfleet.errors import BadInput
from mdfleet.model import task


def read(lines):
    return task.parse("tune", f"---\nmetric: ./score\ngoal: max\n{lines}\n---\nRaise it.\n").experiment


@pytest.mark.parametrize(
    "written",
    [
        "[latency_ms <= 50, recall >= 0.9]",
        "latency_ms ≤ 50; recall≥.9  # from the contract",
        "{latency_ms: 50, recall: '>= 0.9'}",
        "{latency_ms: 50, recall: 0.9}",
        "latency_ms <= 50ms and recall >= 0.9",
        "latency_ms max 50,recall min 0.9",
        "{latency_ms: {max: 50}, recall: {min: 0.9}}",
        "\n  latency_ms: 50\n  recall:\n    min: 0.9",
        '\n  - "latency_ms <= 5e1"\n  - recall >= 0.9',
    ],
)
def test_limits(written):
    keys = read(f"limits: {written}")
    assert [str(limit) for limit in keys.limits] == ["latency_ms <= 50", "recall >= 0.9"]
    assert keys.tracked_names == ("latency_ms", "recall")


def test_a_value_may_have_two_bounds():
    keys = read("limits:\n  size: {min: 1, max: 1,500}")
    assert [str(limit) for limit in keys.limits] == ["size >= 1", "size <= 1500"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("simpler", ["simpler"]),
        ("faster or simpler", ["faster", "simpler"]),
        ("speed, then simpler code", ["faster", "simpler"]),
        ("[smaller model_mb, val_f1, lower recall]", ["lower in model_mb", "higher in val_f1", "lower in recall"]),
        ("latency_ms", ["lower in latency_ms"]),
        ("[higher recall, Simpler]", ["higher in recall", "simpler"]),
        ("\n  recall: max", ["higher in recall"]),
    ],
)
def test_preferences(written, meant):
    assert [str(preference) for preference in read(f"prefer: {written}").prefer] == meant


@pytest.mark.parametrize("written", ["0.99", "99%", "99"])
def test_confidence(written):
    assert read(f"confidence: {written}").confidence == 0.99


@pytest.mark.parametrize(
    "line",
    [
        "confidence: high",
        "confidence: 3/5",
        "limits: 2 GPUs at most",
        "prefer: simple models",
        "measurements: see wiki",
        "track: https://example.com/1",
        "measurement: cm",
        "limit: 3",
        "refer: Ada",
        "artifact: model.pt",
    ],
)
def test_a_note_of_the_users_own_is_no_setting_and_a_warning_says_so(line):
    keys = read(line)
    [warning] = keys.warnings
    assert warning.startswith(f"`{line}` is taken for your own note") and replace(keys, warnings=()) == read("")


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("limits: latency_ms", "latency_ms <= 50"),
        ("limits: latency_ms < 2s", "plain number"),
        ("limits: size < 0,5", "plain number"),
        ("limits: < 50", "a name"),
        ("measurment: 100", "Did you mean measurements"),
        ("artefacts: [outputs/**]", "Did you mean artifacts"),
        ("track: [latency_ms < 50]", "`limits`"),
        ("prefer: the least latency_ms", "faster, simpler"),
        ("confidence: 0.05", "between 0.5 and 1"),
        ("confidence: 1", "between 0.5 and 1"),
        ("confidence: nan", "between 0.5 and 1"),
        ("measurements: 5", "at least 10"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(line, fix):
    with pytest.raises(BadInput) as raised:
        read(line)
    assert fix in raised.value.fix


@pytest.mark.parametrize("given", [{"measurements": "lots"}, {"confidence": "high"}, {"prefer": ["simple models"]}])
def test_a_flag_is_never_a_note(given):
    with pytest.raises(BadInput, match=f"^{next(iter(given))}: "):
        for_new_task({"metric": "./score", "goal": "max", **given}, {})
