"""A spec from a dropped file to its verified result."""

import json

import pytest

from support.fleet import FAKE_CLAUDE, replace, wait_for
from support.reviews import reviews, use_reviewer

# A step's run hands in the first of these that exists: $OUT/NAME.RUN.md, $OUT/NAME.md, $OUT/STEP.md.
STEP = """
name=${MDFLEET_TASK##*.}
[ ! -e "$OUT/$name.gate" ] || await "$name"
for file in "$MDFLEET_STEP" "$name" "$name.$RUN"; do [ ! -e "$OUT/$file.md" ] || document="$OUT/$file.md"; done
cp "$document" "$MDFLEET_RUN/$MDFLEET_STEP.md"; exit
"""
PASS = "Verdict: pass\n\nR1 and R2 are met.\n"
FAIL = "Verdict: fail\n\nR1 is met, and R2 is not.\n\n"
PLANNING = ["shop.requirements", "shop.analysis", "shop.design", "shop.tasks"]


def planned(name, script="", **keys):
    keys = {"paths": f"{name}.txt", "check": f"test -f {name}.txt", "requirements": "R1, R2", **keys}
    lines = "".join(f"- {key}: {value}\n" for key, value in keys.items())
    return f"## Task {name}: Make {name}\n{lines}\nRUN: {script or 'true'}; touch {name}.txt\n\n"


def script_steps(fleet, **documents):
    usual = {
        "requirements": "## R1: Orders are stored\nFor ever.\n\n## R2: Orders are listed\nNewest first.\n",
        "analysis": "There is only a README.\n",
        "design": "## D1: The table\nOne row an order.\n\n## D2: The endpoint\nFifty a page.\n",
        "tasks": planned("table"),
        "verification": PASS,
    }
    for name, text in (usual | documents).items():
        (fleet.out / f"{name.replace('_', '-')}.md").write_text(text)


def drop_spec(fleet, **keys):
    fleet.drop("shop", STEP, "Let people see their orders.", kind="spec", **keys)


def wait_for_question(fleet, question):
    def asking():
        record = fleet.queue / "notes/shop/record.json"
        return record.exists() and question in json.loads(record.read_text()).get("question", "")

    wait_for(lambda: asking() and fleet.file("shop", "blocked").exists(), f"the question {question!r}")


@pytest.mark.slow
def test_an_auto_spec_plans_builds_fixes_and_verifies_unattended(fleet):
    fleet.lane("db", "table.txt")
    (fleet.queue / "prompts").mkdir()
    (fleet.queue / "prompts/design.md").write_text("Design it as a beaver would.")
    api = planned("api", "test -f table.txt", depends_on="table", requirements="R2", design="D2")
    script_steps(
        fleet,
        **{"analysis.1": "", "tasks.1": planned("early", depends_on="nothing", requirements="R1")},
        tasks=api + planned("table", lane="db", paths="", requirements="R1", design="D1"),
        verification=FAIL + planned("api", "touch paging.txt", depends_on="table", paths="api.txt, paging.txt"),
        verification_2=PASS,
    )
    drop_spec(fleet, auto=True, model="large", priority=1, check='test -f paging.txt && touch "$OUT/checked"')
    fleet.run()

    assert fleet.landed() == ["shop-table", "shop-api", "shop-api-2"]
    assert "3 of 3 tasks done" in fleet.file("shop", "done").read_text() and (fleet.out / "checked").exists()
    assert {task["id"] for task in fleet.json("tasks", "--all")} == {"shop", *fleet.landed()}
    assert fleet.task("shop")["runs"] == 8
    assert (fleet.queue / "notes/shop/verification.md").read_text() == PASS

    assert "missing or empty" in fleet.prompt("shop.analysis", 2)
    assert "it depends on nothing, which is not in the list" in fleet.prompt("shop.tasks", 2)
    assert "No task serves “R2: Orders are listed”" in fleet.prompt("shop.tasks", 2)
    design = fleet.prompt("shop.design")
    assert all(text in design for text in ("beaver", "## D1:", "see their orders", "For ever.", "only a README"))
    assert "smallest change" not in design

    api = fleet.text("shop-api")
    assert all(text in api for text in ("parent: shop", "model: large", "priority: 1", "Newest first.", "Fifty a page"))
    assert not any(text in fleet.prompt("shop-api") for text in ("For ever.", "One row an order", "only a README"))


@pytest.mark.slow
def test_each_step_waits_for_a_yes_and_takes_in_feedback_and_edits(fleet):
    script_steps(fleet, tasks=planned("table", requirements="R1"))
    notes = fleet.queue / "notes/shop"
    drop_spec(fleet)
    fleet.start()

    wait_for_question(fleet, "Approve the requirements")
    assert "> For ever." in fleet.text("shop")
    fleet.type_answer("shop", "Yes, but cover refunds.")
    wait_for_question(fleet, "(Question 2)")
    assert all(text in fleet.prompt("shop.requirements-2") for text in ("cover refunds", "For ever."))
    replace(notes / "requirements.md", "## R1: Orders are stored\nFor a year.\n")
    for question in ("Approve the analysis", "Approve the design", "Approve the 1 task"):
        fleet.type_answer("shop", "yes")
        wait_for_question(fleet, question)
    assert "For a year." in fleet.prompt("shop.analysis")

    replace(notes / "tasks.md", planned("mine", requirements="R2"))
    fleet.type_answer("shop", "yes")
    wait_for_question(fleet, "cannot be used")
    assert "there is no section R2" in fleet.text("shop")
    replace(notes / "tasks.md", planned("mine", requirements="R1"))
    fleet.type_answer("shop", "yes")
    fleet.until("shop", "done")
    assert fleet.landed() == ["shop-mine"] and "For a year." in fleet.text("shop-mine")


@pytest.mark.slow
def test_a_task_that_feedback_drops_is_sent_back_once_and_then_left_to_the_user(fleet):
    filler = "".join(f"Some history, part {number}.\n\n" for number in range(2000))
    read = 'grep -q "part 999" "$MDFLEET_RUN/attachments/request.md"'
    script_steps(fleet, tasks_2=planned("table", read, requirements="R1"))
    fleet.drop("shop", STEP, f"{filler}## Constraints\nNo new dependency.\n", kind="spec")
    fleet.start()
    for number, answer in enumerate(["yes", "yes", "yes", "Drop the listing for now."], 1):
        wait_for_question(fleet, f"(Question {number})")
        fleet.cli("answer", "shop", answer)

    wait_for_question(fleet, "No task serves R2.")
    assert fleet.runs().count("shop.tasks-2") == 2 and "do not bring it back" in fleet.prompt("shop.tasks-2", 2)
    fleet.cli("approve", "shop")
    fleet.until("shop", "done")
    assert fleet.landed() == ["shop-table"] and "No new dependency." in fleet.prompt("shop-table")
    assert len(fleet.text("shop-table")) < len(filler) and "read all of [request.md]" in fleet.text("shop-table")
    assert "The user has left R2 without a task" in fleet.prompt("shop.verification")


@pytest.mark.slow
def test_follow_ups_stop_after_two_rounds_and_the_user_decides(fleet):
    script_steps(fleet, verification=FAIL + planned("fix"))
    drop_spec(fleet, auto=True)
    fleet.run(code=3)
    assert "not met after 2 rounds" in fleet.task("shop")["question"]

    fleet.cli("answer", "shop", "no")
    fleet.run()
    assert "without the follow-ups" in fleet.file("shop", "done").read_text()
    assert [run for run in fleet.runs() if "." not in run] == ["shop-table", "shop-fix", "shop-fix-2"]


@pytest.mark.slow
def test_a_spec_waits_for_all_beneath_it_but_not_for_what_waits_for_it(fleet):
    filing = "mdfleet add Grandchild -d 'RUN: await grandchild; touch grandchild.txt'"
    script_steps(fleet, tasks=planned("table", filing) + planned("dropped", "await dropped"))
    drop_spec(fleet, auto=True)
    fleet.start()
    fleet.reached("dropped")
    fleet.reached("grandchild")
    fleet.drop("extra", "await extra; touch extra.txt", parent="shop-table")
    fleet.drop("announce", parent="shop", depends_on=["shop"])
    fleet.cli("cancel", "shop-dropped")
    fleet.reached("extra")
    wait_for(lambda: "extra" in fleet.task("shop")["waiting_for"], "the spec to wait for the user's task")
    fleet.open("grandchild")
    fleet.open("extra")

    fleet.until("announce", "done")
    assert fleet.runs()[-2:] == ["shop.verification", "announce"] and fleet.runs().count("shop.verification") == 1
    assert "extra, which landed" in fleet.prompt("shop.verification")
    assert "1 of 2 tasks done" in fleet.text("shop")


def test_a_step_that_asks_waits_for_the_user_and_a_late_note_is_not_lost(fleet):
    script_steps(fleet)
    ask = '[ "$MDFLEET_TASK.$RUN" != shop.requirements.1 ] || { mdfleet ask "Whose orders?"; exit; }'
    fleet.drop("shop", ask + STEP, kind="spec")
    fleet.run(code=3)
    assert fleet.task("shop.requirements")["question"] == "Whose orders?"

    fleet.cli("send", "shop", "Guests have orders too.")
    fleet.cli("answer", "shop.requirements", "Their own.")
    fleet.run(code=3)
    assert "Guests have orders too." in fleet.prompt("shop.requirements-2")
    assert "Approve the requirements" in fleet.task("shop")["question"]


@pytest.mark.slow
def test_a_spec_killed_at_each_step_does_nothing_twice(fleet):
    script_steps(fleet, tasks=planned("table", "await table") + planned("api", depends_on="table"))
    gates = ["requirements", "analysis", "design", "tasks", "table", "verification"]
    for gate in gates:
        (fleet.out / f"{gate}.gate").touch()
    drop_spec(fleet, auto=True)
    for gate in gates:
        supervisor = fleet.start()
        fleet.reached(gate)
        supervisor.kill()
        fleet.open(gate)
    fleet.run()

    assert fleet.state("shop") == "done" and fleet.landed() == ["shop-table", "shop-api"]
    assert list(dict.fromkeys(fleet.runs())) == [*PLANNING, "shop-table", "shop-api", "shop.verification"]


@pytest.mark.slow
def test_one_budget_covers_the_steps_and_the_tasks(fleet):
    fleet.use_fake_claude()
    spend = 'begin; reply 1000; mdfleet done "Did it" > /dev/null; finish 1'
    table = planned("table", f"touch table.txt; {spend}")  # the run may be stopped as soon as it has reported its cost
    script_steps(fleet, tasks=table + planned("api", depends_on="table"))
    fleet.drop("shop", STEP.replace("exit", f"{spend}; exit"), kind="spec", auto=True, budget="$5")
    fleet.run(code=3)
    assert fleet.runs() == [*PLANNING, "shop-table"] and fleet.landed() == ["shop-table"]
    assert fleet.state("shop-api") == fleet.state("shop") == "todo"


@pytest.mark.slow
def test_a_specs_steps_and_tasks_get_its_attachments(fleet):
    look = 'grep -qx picture "$MDFLEET_RUN/attachments/shot.png"'
    script_steps(fleet, tasks=planned("table", look))
    (fleet.queue / "todo/shot.png").write_text("picture")
    fleet.drop("shop", look + STEP, "Like ![[shot.png]].", kind="spec", auto=True, attempts=1)
    fleet.run()
    assert fleet.landed() == ["shop-table"]
    assert [path.parent.name for path in fleet.queue.glob("*/shot.png")] == ["done"]


@pytest.mark.slow
def test_a_spec_passes_its_review_keys_on_to_its_tasks(fleet):
    use_reviewer(fleet, reviewer="")
    script_steps(fleet)
    drop_spec(fleet, auto=True, reviewer="critic", test_changes="hold", prove=True)
    fleet.run()

    assert reviews(fleet) == ["shop-table"]
    assert "test_changes: hold" in fleet.text("shop-table") and "- No proof" in fleet.text("shop-table")


@pytest.mark.slow
def test_a_review_that_waits_for_the_specs_budget_needs_the_user(fleet):
    use_reviewer(fleet).configure(agents={"claude": FAKE_CLAUDE})
    fleet.lane("db", "table.txt", agent="claude")
    script = "begin; reply 10; touch table.txt; mdfleet done Made > /dev/null; finish 2"
    script_steps(fleet, tasks=planned("table", script, lane="db", paths=""))
    drop_spec(fleet, auto=True, budget="$1")
    fleet.run(code=3)

    assert fleet.task("shop-table")["phase"] == "in review"
    assert "The tasks of shop wait: the budget of shop" in fleet.cli("status").stdout
