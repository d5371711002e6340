"""The digest of earlier trials, and an experiment's knowledge and ideas, without running any trial."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mdfleet.config.layout import Layout
from mdfleet.store.notes import ideas, knowledge
from mdfleet.workflows.experiment.state import ExperimentState, MetricRules, TrialRow, TrialStatus
from mdfleet.workflows.experiment.trials import digest


@pytest.fixture
def layout(fleet):
    (fleet.queue / "notes/tune").mkdir()
    return Layout(fleet.queue)


def add_row(state, status, samples=(), printed=""):
    number = len(state.rows)
    row = TrialRow(number, f"{number:040}", status, f"idea-{number} " + "word " * 50, samples)
    state.rows.append(row)
    digest.remember_output(state, row, printed)


def new_state():
    state = ExperimentState(MetricRules("eval", 1, None), holdout=[0.4242, 0.4343])
    add_row(state, TrialStatus.BASELINE, [100.0] * 4, "score: 100")
    return state


def test_the_digest_stays_bounded_and_the_history_has_every_trial():
    state = new_state()
    for number in range(1, 1001):
        if number % 50 == 0:
            add_row(state, TrialStatus.KEEP, [100.0 + number], "line\n" * 2000)
        elif number % 2:
            add_row(state, TrialStatus.CRASH, printed="KeyError: x\n" * 2000)
        else:
            add_row(state, TrialStatus.DISCARD, [1.0], "line\n" * 2000)

    text = digest.render(state)
    assert len(text) < 26_000 and "idea-3 " not in text and "TRIALS.md" in text and len(state.outputs) <= 30
    history = digest.render_history(state)
    assert "idea-3 " in history and history.count("\n- Trial") == 1000
    assert "0.4242" not in text + history


def test_the_nearest_misses_are_shown_and_a_dry_spell_asks_for_something_else():
    state = new_state()
    for score in (99.0, 10.0, 98.0, 97.0):
        add_row(state, TrialStatus.DISCARD, [score], f"missed by {100 - score:g}")
    text = digest.render(state)
    assert "missed by 1\n" in text and "missed by 90" not in text and "different kind" not in text

    add_row(state, TrialStatus.CRASH)
    assert "different kind" in digest.render(state)
    add_row(state, TrialStatus.KEEP, [101.0])
    assert "different kind" not in digest.render(state)


def test_knowledge_loses_no_line_of_parallel_trials_and_takes_none_twice(layout):
    def learn(trial):
        knowledge.add(layout, "tune", trial, given="old\n", written=f"old\nfact {trial}\n")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(learn, [1, 2, 3, 4] * 2))
    lines = knowledge.read(layout, "tune").splitlines()
    assert sorted(line for line in lines if line and line[0] != "#") == ["fact 1", "fact 2", "fact 3", "fact 4"]


def test_knowledge_is_bounded_by_dropping_the_oldest_trials_lines_and_never_the_users(layout):
    path = layout.notes / "tune/KNOWLEDGE.md"
    path.write_text("Mine, at the top.\n")
    for trial in range(1, 31):
        knowledge.add(layout, "tune", trial, "", "".join(f"fact {trial}.{n} of many\n" for n in range(500)))
        if trial == 1:
            path.write_text(path.read_text() + "Mine, at the end.\n")

    text = path.read_text()
    assert len(text) <= knowledge.LIMIT and text.startswith("Mine, at the top.\nMine, at the end.\n\n## Trial")
    assert "fact 1." not in text and "fact 30.90 " in text
    assert "fact 15.0 " in text and "fact 15.90 " not in text
    assert "fact 1.499" in (layout.notes / "tune/trial-1/KNOWLEDGE.md").read_text()


def test_a_trial_that_tidies_the_knowledge_adds_only_what_is_new(layout):
    facts = "".join(f"fact {number} about the data\n" for number in range(80))
    knowledge.add(layout, "tune", 1, "", f"{facts}```\nx = 1\n```\n")
    given = knowledge.read(layout, "tune")
    new = "Sevens are hard:\n```python\nx = 2\n```\n"
    knowledge.add(layout, "tune", 2, given, given.replace("fact", "- **Fact**").replace("data", "data.") + new)
    assert knowledge.read(layout, "tune") == f"{given}\n## Trial 2\n{new}"


@pytest.mark.parametrize(
    ("saved_as", "read_as"),
    [("utf-8-sig", "utf-8-sig"), ("utf-16", "utf-16"), ("cp1252", "utf-8")],
)
def test_notes_that_notepad_saved_are_read_and_stay_readable(layout, saved_as, read_as):
    notes = layout.notes / "tune"
    (notes / "IDEAS.md").write_bytes("# Ideas\r\n• Café\r\n".encode(saved_as))
    (notes / "KNOWLEDGE.md").write_bytes("Café\r\n".encode(saved_as))
    ideas.tick(layout, "tune", {"Café": "trial 1: keep 5"})
    knowledge.add(layout, "tune", 1, "", "λ matters")

    assert (notes / "IDEAS.md").read_bytes() == "# Ideas\r\n- [x] Café\r\n  → trial 1: keep 5\r\n".encode(read_as)
    assert (notes / "KNOWLEDGE.md").read_bytes() == "Café\r\n\r\n## Trial 1\r\nλ matters\r\n".encode(read_as)


def test_ideas_are_read_as_people_type_them():
    text = "# A\nTry:\n<!-- not\nthis -->\nplain\n- a bullet\n  that goes on\n\n2. numbered\n* [x] tried\n- [ ]\n---\n"
    found = [(idea.text, idea.is_tried) for idea in ideas.parse(text)]
    assert found == [("plain", False), ("a bullet that goes on", False), ("numbered", False), ("tried", True)]


def test_each_item_of_an_indented_list_is_an_idea(layout):
    (layout.notes / "tune/IDEAS.md").write_text("# Ideas\n\n  * deskew\n    by moments\n  * prune\n")
    ideas.tick(layout, "tune", {"deskew by moments": "trial 1: keep 5"})
    found = [(idea.text, idea.is_tried) for idea in ideas.read(layout, "tune")]
    assert found == [("deskew by moments", True), ("prune", False)]


def test_trials_ideas_are_bounded_and_a_tried_one_is_not_added_again(layout):
    (layout.notes / "tune/IDEAS.md").write_text("mine")
    ideas.add(layout, "tune", 1, ["first"])
    ideas.tick(layout, "tune", {"first": "trial 2: keep 5"})
    for trial in range(2, 12):
        ideas.add(layout, "tune", trial, ["first", *(f"idea {trial}.{n}" for n in range(9))])

    texts = [idea.text for idea in ideas.read(layout, "tune")]
    assert texts[:3] == ["mine", "first", "idea 6.0"] and texts[-1] == "idea 11.4" and len(texts) == 32
