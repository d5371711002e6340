"""What a run is given, and what its end leads to."""

import json
from pathlib import Path

import pytest

from mdfleet.runs.rules import TASK as RULES
from support.fleet import wait_for


@pytest.mark.slow
def test_the_prompt_starts_alike_for_all_and_holds_only_what_the_task_needs(fleet):
    fleet.drop("first", 'echo 1 > one; mdfleet done "The table is called orders"')
    fleet.drop("other", 'mdfleet done "An unrelated summary"', text="Unrelated words")
    fleet.drop("second", text="Use the table", depends_on=["first"])
    fleet.run()

    first, second = fleet.prompt("first"), fleet.prompt("second")
    assert first.partition("Your run folder")[0] == second.partition("Your run folder")[0]
    assert len(first) < 2000
    assert "The table is called orders" in second and "Use the table" in second
    assert "nrelated" not in second


@pytest.mark.slow
def test_notes_are_kept_in_the_queue_and_given_to_the_next_run(fleet):
    fleet.drop(
        "study",
        """
        [ $RUN = 2 ] && exit 0
        echo "Step one" > "$MDFLEET_RUN/PLAN.md"; echo "It is cached" > "$MDFLEET_RUN/KNOWLEDGE.md"; exit 1
        """,
    )
    fleet.run()

    assert "# Your PLAN.md so far\n\nStep one" in fleet.prompt("study", 2)
    assert fleet.cli("task", "study", "knowledge").stdout == "It is cached\n"
    assert fleet.git("show", "HEAD:notes/study/PLAN.md", cwd=fleet.queue) == "Step one"


@pytest.mark.slow
def test_a_failing_agent_is_retried_in_its_worktree_and_then_blocked_with_its_output(fleet):
    fleet.drop("mended", "echo $RUN >> runs.txt; [ $RUN = 2 ]")
    fleet.drop("doomed", "echo 'no such luck' >&2; exit 7", attempts=2)
    fleet.run(code=3)

    assert (fleet.repo / "runs.txt").read_text() == "1\n2\n"
    assert fleet.runs().count("doomed") == 2
    assert "exited with 7" in fleet.task("doomed")["question"]
    assert "```text\nno such luck\n```" in fleet.text("doomed")


def test_agent_and_model_are_chosen_for_each_task(fleet):
    other = {"command": ["sh", "-c", 'echo "$MDFLEET_MODEL $0 $GREETING" > other.txt'], "args": ["argument"]}
    fleet.configure(model="for-the-default", agents={"other": other | {"env": {"GREETING": "$USER, $$1"}}})
    fleet.drop("one", coder="other", model="small")
    fleet.drop("two", 'echo "$MDFLEET_MODEL" > two.txt')
    fleet.run()

    assert (fleet.repo / "other.txt").read_text() == "small argument ada, $1\n"
    assert (fleet.repo / "two.txt").read_text() == "for-the-default\n"
    assert "Mdfleet-Agent: other\nMdfleet-Model: small" in fleet.git("log", "--format=%B")


def test_billing_keys_pass_only_where_the_settings_name_them(fleet):
    script = ["sh", "-c", 'env > "$OUT/$MDFLEET_TASK"']
    named = {"ANTHROPIC_API_KEY": "$ANTHROPIC_API_KEY"}
    fleet.configure(agents={"plain": {"command": script}, "paying": {"command": script, "env": named}})
    fleet.drop("plain", agent="plain")
    fleet.drop("paying", agent="paying")
    fleet.run(env={"ANTHROPIC_API_KEY": "key-a", "OPENAI_API_KEY": "key-o", "CLAUDECODE": "1", "EDITOR": "ed"})

    plain, paying = ((fleet.out / name).read_text() for name in ("plain", "paying"))
    assert "EDITOR=ed" in plain and "key-a" not in plain and "CLAUDECODE" not in plain
    assert "ANTHROPIC_API_KEY=key-a" in paying and "key-o" not in paying
    assert "key-a" not in fleet.git("log", "-p", cwd=fleet.queue)


@pytest.mark.slow
def test_an_agents_own_limit_leaves_the_other_slots_to_others(fleet):
    script = json.loads(fleet.cli("config", "show", "--json").stdout)["agents"]["script"]["command"]
    fleet.configure(agents={"scarce": {"command": script, "max_concurrent": 1}})
    fleet.drop("a", "await a", agent="scarce")
    fleet.drop("b", agent="scarce")
    fleet.drop("c")
    fleet.start()
    fleet.until("c", "done")

    assert fleet.task("b")["waiting_for"] == ["scarce is at its limit of 1 run"]
    fleet.open("a")
    fleet.until("b", "done")


@pytest.mark.slow
def test_live_figures_show_while_a_model_works_and_cost_is_estimated_from_the_last_run(fleet):
    fleet.use_fake_claude()
    fleet.drop("first", "begin; work 0.5")
    fleet.drop("second", "begin; reply 4000; await go; work 2.25", depends_on=["first"])
    fleet.start()
    fleet.reached("go")

    live = wait_for(lambda: (task := fleet.task("second"))["tokens"] and task)
    assert (live["tokens"], live["context_tokens"], live["context_window"]) == (4000, 4000, 1_000_000)
    assert (live["cost_usd"], live["cost_is_estimate"]) == (2.0, True)
    assert live["elapsed_seconds"] >= live["idle_seconds"] >= 0
    fleet.open("go")
    fleet.until("second", "done")
    done = fleet.task("second")
    assert (done["tokens"], done["cost_usd"], done["cost_is_estimate"]) == (5000, 2.25, False)


@pytest.mark.slow
def test_garbage_and_floods_of_output_neither_stop_a_run_nor_fill_the_log(fleet):
    fleet.use_fake_claude()
    fleet.drop(
        "noisy",
        """
        begin; echo '{"type":"assistant"}'; echo '{"type":"never-seen"}'; printf '\\377\\033[2J{"cut\\n'
        head -c 40000000 /dev/zero | tr '\\0' x; echo
        yes "$(head -c 1900 /dev/zero | tr '\\0' y)" | head -n 7000
        work
        """,
    )
    fleet.run()

    assert fleet.landed() == ["noisy"]
    assert sum(log.stat().st_size for log in (fleet.queue / ".mdfleet/logs").iterdir()) < 9 * 2**20
    assert "handed in: Did it" in fleet.cli("task", "noisy", "log").stdout[-500:]


def test_a_lost_conversation_is_replaced_at_no_cost(fleet):
    fleet.use_fake_claude()
    fleet.drop(
        "forgetful",
        "case $RUN in 1) begin; reply 10; finish;; 2) play resume-unknown; exit 1;; *) begin; work;; esac",
        attempts=1,
    )
    fleet.run()

    assert "--resume" not in fleet.args("forgetful", 3)
    assert "# Your task: forgetful" in fleet.prompt("forgetful", 3)


@pytest.mark.slow
def test_a_package_can_add_an_agent(fleet):
    site = fleet.root / "site"
    (site / "mdfleet_echo-1.dist-info").mkdir(parents=True)
    (site / "mdfleet_echo-1.dist-info/METADATA").write_text("Name: mdfleet-echo\nVersion: 1\n")
    (site / "mdfleet_echo-1.dist-info/entry_points.txt").write_text("[mdfleet.agents]\nacme = mdfleet_acme:Acme\n")
    (site / "mdfleet_acme.py").write_text(documented_adapter())
    program = site / "acme"
    program.write_text(
        '#!/bin/sh\necho "$*" > made.txt; mdfleet done "Made it" >&2\n'
        """echo '{"event":"start","id":"c1"}'; echo '{"event":"end","text":"ok","input":7,"output":2}'\n"""
    )
    program.chmod(0o755)
    fleet.env |= {"PYTHONPATH": str(site), "PATH": f"{site}:{fleet.env['PATH']}"}
    fleet.drop("plugged", agent="acme", model="big")
    fleet.run()

    assert (fleet.repo / "made.txt").read_text() == "--json --model big\n"
    assert fleet.task("plugged")["tokens"] == 9


def documented_adapter():
    page = (Path(__file__).parents[2] / "docs/adding-an-agent.md").read_text()
    return page.partition("```python\n")[2].partition("```")[0]


def test_the_prompt_names_the_allowed_commands_and_its_fixed_part_stays_short(fleet):
    fleet.use_fake_claude()
    fleet.configure(check="true", allow=["ruff", "~/.cache/ruff"])
    fleet.drop("work", "mdfleet done")
    fleet.run()
    assert "`ruff`" in fleet.prompt("work") and ".cache" not in fleet.prompt("work")
    assert fleet.prompt("work").startswith(RULES)
    assert len(RULES) / 3.3 < 600  # tokens; English prose takes about four characters for each
