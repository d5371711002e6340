"""What a trial is told, and what it may do."""

import pytest

from support.experiment import METRIC, drop, report, results, score, verdicts
from support.fleet import AGENT, wait_for

FRAGILE = f"[ ! -e gains/bad ] || {{ printf '1%%\\r2%%\\r' >&2; echo 'KeyError: sevens' >&2; exit 1; }}; {METRIC}"


def notes(fleet, name):
    return fleet.queue / "notes/tune" / name


def learn(fact):
    return f'echo "{fact}" >> "$MDFLEET_RUN/KNOWLEDGE.md"'


def test_a_crashed_trial_mends_its_work_once_and_what_it_learned_is_passed_on(fleet):
    mended = "if [ $RUN = 1 ]; then gain 5; touch gains/bad; else rm gains/bad; fi"
    hopeless = f"{learn('fact $((6 * 7))')}; touch gains/bad"
    look = 'cp "$MDFLEET_RUN/KNOWLEDGE.md" "$OUT/known"; grep -o "[0-9a-f]\\{12\\}" "$MDFLEET_RUN/TRIALS.md" > "$OUT/c"'
    drop(fleet, mended, hopeless, f'{look}; git show $(cat "$OUT/c") > "$OUT/diffs"', metric=FRAGILE)
    fleet.run()

    assert verdicts(fleet) == ["baseline 100", "keep 105", "crash", "discard"] and score(fleet) == 105
    assert fleet.runs() == ["tune.trial-1"] * 2 + ["tune.trial-2"] * 2 + ["tune.trial-3"]
    assert "```text\nKeyError: sevens\n```" in fleet.prompt("tune.trial-1", run=2)
    last = fleet.prompt("tune.trial-3")
    assert "```text\nKeyError: sevens\n```" in last and "fact 42" in last
    assert (fleet.out / "known").read_text() == notes(fleet, "KNOWLEDGE.md").read_text() == "## Trial 2\nfact 42\n"
    diffs = (fleet.out / "diffs").read_text()
    assert "+5" in diffs and "gains/bad" in diffs


@pytest.mark.slow
def test_a_crash_on_top_of_a_newer_best_is_mended_on_top_of_it(fleet):
    metric = f"[ ! -e gains/a ] || [ ! -e gains/b ] || exit 1; {METRIC}"
    second = "await second; if [ $RUN = 1 ]; then echo 3 > gains/b; else test -e gains/a; mv gains/b gains/c; fi"
    drop(fleet, "await first; echo 5 > gains/a", second, metric=metric, parallel=2)
    supervisor = fleet.start("--until-idle")
    fleet.reached("second")
    fleet.open("first")
    wait_for(lambda: "keep 105" in verdicts(fleet), "the first gain")
    fleet.open("second")
    assert supervisor.process.wait(120) == 0
    assert score(fleet) == 108 and "the worktree now has both" in fleet.prompt("tune.trial-2", run=2)


@pytest.mark.slow
def test_trials_that_start_together_learn_each_others_plans(fleet):
    def plan(name):
        return f'await {name}; echo "Try $((2 * 2)) {name}" > "$MDFLEET_RUN/PLAN.md"; await {name}-planned'

    inbox = 'mdfleet inbox > "$OUT/inbox-$MDFLEET_TRIAL"'
    first = f"{plan('trees')}; {inbox}; await end; {learn('one')}"
    drop(fleet, first, f"{plan('layers')}; {inbox}; {learn('two')}", "await third", parallel=2)
    supervisor = fleet.start("--until-idle")
    fleet.reached("layers")
    for name in ("trees", "layers"):
        fleet.open(name)
        fleet.reached(f"{name}-planned")
    fleet.open("trees-planned")
    fleet.reached("end")
    fleet.open("layers-planned")
    fleet.reached("third")
    fleet.open("end")
    fleet.open("third")
    assert supervisor.process.wait(120) == 0

    assert "Trial 2 plans: Try 4 layers (Your plan came first" in (fleet.out / "inbox-1").read_text()
    assert "Trial 1 plans: Try 4 trees (Its plan came first" in (fleet.out / "inbox-2").read_text()
    assert "Trial 1 plans: Try 4 trees" in fleet.prompt("tune.trial-3")
    assert notes(fleet, "KNOWLEDGE.md").read_text() == "## Trial 2\ntwo\n\n## Trial 1\none\n"


@pytest.mark.slow
def test_each_idea_goes_to_one_trial_and_peoples_go_first(fleet):
    suggest = 'echo "- prune" > "$MDFLEET_RUN/IDEAS.md"; mdfleet send tune distil; await first'
    take = 'idea="${MDFLEET_IDEA:-its own}"'
    drop(fleet, suggest, *[take] * 5)
    supervisor = fleet.start("--until-idle")
    fleet.reached("first")
    wait_for(notes(fleet, "IDEAS.md").exists, "the trial's note to become an idea")
    with notes(fleet, "IDEAS.md").open("a") as file:
        file.write("deskew\n")
    fleet.cli("send", "tune", "Never use a GPU")
    fleet.open("first")
    assert supervisor.process.wait(120) == 0

    taken = [row["hypothesis"] for row in results(fleet)[2:]]
    assert taken == ["Never use a GPU", "deskew", "distil", "prune", "its own"]
    assert "> deskew" in fleet.prompt("tune.trial-3")
    assert "Never use a GPU\n\n(If that is a rule, follow it. If it is an idea, trial 2" in fleet.prompt("tune.trial-6")
    assert "- [x] deskew\n  → trial 3: discard" in notes(fleet, "IDEAS.md").read_text()


@pytest.mark.slow
def test_a_question_stops_nothing_and_its_answer_goes_to_later_trials(fleet):
    questions = ["'May I?' --option yes --option no", "'May I?'", "'How big?'", "'Moved?'", "'Left open?'"]
    ask = "; ".join(f"mdfleet ask {question}" for question in questions)
    drop(fleet, f"{ask}; gain 5", "await second", "gain 1")
    supervisor = fleet.start("--until-idle")
    fleet.reached("second")
    assert "tune.question-1: May I?" in fleet.cli("status").stdout
    assert "Asked already" in fleet.prompt("tune.trial-2")
    assert "one of tune.question-1, " in fleet.cli("answer", "tune", "Yes", code=1).stderr
    assert "nothing to run" in fleet.cli("retry", "tune.question-1", code=1).stderr
    fleet.cli("answer", "tune.question-1", "Only on Sundays")
    fleet.type_answer("tune.question-2", "Under 5 MB")
    fleet.file("tune.question-3").rename(fleet.file("tune.question-3", "todo"))
    fleet.until("tune.question-2", "done")
    fleet.until("tune.question-3", "done")
    fleet.open("second")
    assert supervisor.process.wait(120) == 3  # The last question still needs the user.

    assert verdicts(fleet) == ["baseline 100", "keep 105", "discard", "keep 106"] and fleet.landed() == ["tune"]
    assert "Only on Sundays" in fleet.prompt("tune.trial-3") and "Under 5 MB" in fleet.prompt("tune.trial-3")
    report = fleet.json("report")
    assert [task["question"] for task in report["questions"]] == ["Left open?"]
    assert "May I?" in report["answered"][0]["question"] and len(fleet.runs()) == 3
    assert fleet.cli("answer", "tune", "No").stdout.startswith("Answered tune.question-4")


@pytest.mark.slow
def test_a_trial_that_asks_and_exits_is_judged_and_known_by_its_plan(fleet):
    plan = 'printf "# Plan\\nAdd five\\n" > "$MDFLEET_RUN/PLAN.md"'
    drop(fleet, f"{plan}; gain 5; mdfleet ask 'May I?'; exit 0", prefer="simple models")
    fleet.run(code=3)
    assert results(fleet)[1]["hypothesis"] == "Add five" and score(fleet) == 105
    assert "is taken for your own note" in report(fleet)


@pytest.mark.slow
def test_tasks_that_trials_file_land_by_the_experiments_rules_and_within_its_limit(fleet):
    fleet.configure(max_filed=1)
    add = "mdfleet add Tidy -d 'RUN: touch tidy'"
    drop(fleet, f'{add} --wait 2> "$OUT/wait" || {add}', f'{add} 2> "$OUT/limit" || true', land="branch")
    fleet.run()

    [tidy] = [task for task in fleet.json("tasks", "--all") if task["id"] != "tune"]
    assert (tidy["state"], tidy["parent"]) == ("done", "tune") and fleet.landed(tidy["branch"]) == [tidy["id"]]
    assert "Leave out --wait" in (fleet.out / "wait").read_text() and "max_filed" in (fleet.out / "limit").read_text()
    assert "add 'title'" in fleet.prompt("tune.trial-1") and "add 'title'" not in fleet.prompt("tune.trial-2")


@pytest.mark.slow
def test_no_step_is_offered_what_it_would_be_refused(fleet):
    fleet.configure(shared=["NEWS"], commit_message="feat: {title}", resources={"gpu": ["0"]})
    fleet.configure(agents={"other": {"command": ["sh", str(AGENT)]}})
    fleet.lane("docs", "docs/**")
    lane_file = 'cat "$MDFLEET_RUN/LANE.md" > "$OUT/$MDFLEET_TASK.lane"'
    drop(fleet, lane_file, needs="gpu")
    fleet.drop("both", lane_file, agent=["script", "other"], paths=["x"])
    fleet.drop("plan", f"{lane_file}; mdfleet ask 'Why?'", kind="spec", paths=["y"])
    fleet.run(code=3)

    told = {step: fleet.prompt(step) + (fleet.out / f"{step}.lane").read_text() for step in fleet.runs()}
    assert len(told) == 4
    for step, text in told.items():
        assert "--wait" not in text and "lands your work" not in text
        assert f"task {step.partition('.')[0]}," not in text
        assert ("mdfleet add" in text) == ("mdfleet send" in text) == (step == "tune.trial-1")
    trial = told["tune.trial-1"]
    assert "NEWS" not in trial and "--subject" not in trial and "resumed" not in trial
    assert "Do not run the metric yourself: it needs gpu" in trial and "Do not touch the scoring" in trial


@pytest.mark.slow
def test_what_a_trials_own_run_of_the_metric_leaves_is_not_its_change_and_does_not_reach_the_next(fleet):
    fleet.commit({".gitignore": "cache/\n*.pt\n", "out/old.txt": "old", "gains/log.txt": "0\n", "gains/start": "100"})
    outputs = "out/new.txt out/added.txt out/old.txt out/run-1/log.txt cache/best.bin model.pt gains/new.txt"
    litter = f"mkdir -p cache out/run-1; for name in {outputs}; do echo 9 > $name; done; git add out/added.txt"
    look = 'find . \\( -type f -o -name "run-*" \\) ! -name ".git*" | sort > "$OUT/found"'
    artifacts = ["out/**", "cache/*.bin", "*.pt", "**/*.txt"]
    drop(fleet, f"{litter}; echo 5 > gains/log.txt", look, artifacts=artifacts)
    fleet.run()

    assert verdicts(fleet) == ["baseline 100", "keep 105", "discard"]
    assert fleet.git("show", "--name-only", "--format=").split() == ["gains/log.txt"]
    found = (fleet.out / "found").read_text().split()
    assert found == [
        "./README.md",
        "./gains/log.txt",
        "./gains/start",
        "./out/old.txt",
    ]


@pytest.mark.slow
def test_a_folder_that_setup_made_keeps_its_files_and_loses_a_trials(fleet):
    fleet.commit({".gitignore": "out/\n"})
    fleet.configure(setup="mkdir -p out; touch out/weights; echo ran > out/log")
    drop(fleet, "touch out/mine", 'ls out > "$OUT/found"', artifacts=["out/**"])
    fleet.run()
    assert (fleet.out / "found").read_text().split() == ["log", "weights"]


@pytest.mark.slow
def test_the_brief_says_how_a_trial_is_judged_and_shows_tracked_values_and_flags(fleet):
    bar = "seq 3000 | awk '{ printf \"\\r 5%%|#   | %d/9999 [00:01<00:09, 9.1it/s]\", $1 }' >&2"
    metric = f'echo "sevens are hard"; echo "size: 7"; {bar}; {METRIC}'
    keys = {"limits": ["size <= 9"], "prefer": "simpler", "min_gain": 2, "holdout": "echo 4242"}
    drop(fleet, "gain 9000", "true", metric=metric, **keys)
    fleet.run(code=None)

    prompt = fleet.prompt("tune.trial-2")
    assert "a gain of at least 2" in prompt and "meet `size <= 9`" in prompt and "simpler (it deletes" in prompt
    assert "Idea 1 [size 7, commit " in prompt and "Flagged: The leap" in prompt and "4242" not in prompt
    assert prompt.endswith("## Output of the best run\n\n```text\nsevens are hard\nsize: 7\n9100\n```\n")


@pytest.mark.slow
def test_a_second_night_has_the_first_nights_knowledge_and_ideas_and_the_mornings_answer(fleet):
    first = f"{learn('fact $((6 * 7))')}; echo prune > \"$MDFLEET_RUN/IDEAS.md\"; mdfleet ask 'May I?'; gain 5"
    drop(fleet, first, 'idea="$MDFLEET_IDEA"; gain 1', trials=1)
    fleet.run(code=3)
    fleet.cli("answer", "tune", "Only on Sundays")
    file = fleet.file("tune", "done")
    file.write_text(file.read_text().replace("trials: 1", "trials: 2"))
    file.rename(fleet.file("tune", "todo"))
    fleet.run()

    prompt = fleet.prompt("tune.trial-2")
    assert "fact 42" in prompt and "Only on Sundays" in prompt and "- Trial 1, keep 105" in prompt
    assert results(fleet)[-1]["hypothesis"] == "prune" and score(fleet) == 106


@pytest.mark.slow
@pytest.mark.parametrize("name", ["IDEAS.md", "KNOWLEDGE.md"])
def test_a_note_in_mixed_encodings_is_named_and_the_experiment_goes_on_once_it_is_mended(fleet, name):
    notes(fleet, name).parent.mkdir(parents=True)
    notes(fleet, name).write_bytes(b"first\n" + "second\r\n".encode("utf-16-le"))
    drop(fleet, "gain 5")
    fleet.run(code=3)
    assert name in fleet.text("tune") and "Save it again" in fleet.text("tune")

    notes(fleet, name).write_text("first\n")
    fleet.cli("retry", "tune")
    fleet.run()
    assert verdicts(fleet) == ["baseline 100", "keep 105"]
