"""Reading a score from what a metric prints."""

import pytest

from mdfleet.workflows.experiment.measuring.score import ScoreParser


@pytest.mark.parametrize(
    ("printed", "pattern", "expected"),
    [
        ("epoch 3\naccuracy: 0.91\ndone", None, 0.91),
        ("\x1b[32m-1.5e-3\x1b[0m", None, -0.0015),
        ("loss −2", None, -2),
        ("[1.e-05]", None, 1e-5),
        ("1,234,567 ops/s", None, 1234567),
        ("It took 12ms.", None, 12),
        ("score....5", None, 5),
        ("0.8 is the f1", None, 0.8),
        ("10%\r95%", None, 95),
        ("0.5\nloss: NaN", None, None),
        ("0.5\nloss: -inf", None, None),
        ("1e999", None, None),
        ("0.5 from inference", None, 0.5),
        ("acc 0.7\nacc 0.8 in 3s", r"^acc (\S+)", 0.8),
        ("top5=0.9 n=100", r"top5=\S+", 0.9),
        ("acc 0.7\nacc None\n3", r"acc (\S+)", None),
        ("3", r"acc (\S+)", None),
    ],
)
def test_the_score_is_the_last_number_or_match(printed, pattern, expected):
    score = ScoreParser(pattern)
    for line in printed.split("\n"):
        score.on_line(line, stderr=False)
    assert score.value == expected


def test_a_nan_is_no_score_whatever_number_follows_it():
    score = ScoreParser(None)
    score.on_line("loss NaN at step 3", stderr=False)
    assert score.value is None
    score.on_line("loss 0.5", stderr=False)
    assert score.value == 0.5


def parse(printed, pattern=None, **arguments):
    score = ScoreParser(pattern, **arguments)
    for line in printed.split("\n"):
        score.on_line(line, stderr=False)
    return score


@pytest.mark.parametrize(
    "printed",
    [
        "accuracy: 0.9\nlatency_ms: 12",
        "latency_ms: 40\nLatency ms = 1.2e1\naccuracy: 0.9",
        '{"accuracy": 0.9, "latency_ms": 12}',
        "p99_latency_ms: 80\naccuracy: 0.9 latency_ms: 12ms",
        "accuracy: 0.9\nlatency_ms: 12 ms ± 3 (over 100 runs)",
        "accuracy: 0.9\nLatency (ms): 12 +/- 3",
        "accuracy 0.9\nlatency_ms\t12",
        "accuracy: 0.9\n2026-01-01 12:00:01,250 INFO latency_ms: 12",
        '{"accuracy": 0.9}\n{"latency_ms": "12"}',
        "{'accuracy': np.float64(0.9), 'latency_ms': np.float64(12.0)}",
    ],
)
def test_a_tracked_value_is_read_and_not_taken_for_the_score(printed):
    score = parse(printed, tracked_names=["latency_ms"])
    assert (score.value, score.tracked) == (0.9, {"latency_ms": 12})


@pytest.mark.parametrize(
    ("printed", "pattern", "other"),
    [
        ("epoch 3\naccuracy: 0.8", None, None),
        ("accuracy: 0.8\naccuracy: 0.80", None, None),
        ("accuracy: 0.8\naccuracy: 0.99\naccuracy: 0.99", None, 0.8),
        ("accuracy: 0.8\n0.99", None, 0.8),
        ("val acc 0.8\nacc 0.99 (final)", r"acc (\S+)", 0.8),
    ],
)
def test_a_second_score_is_noticed(printed, pattern, other):
    assert parse(printed, pattern, usual_form=parse("accuracy: 0.5").form).other_value == other
