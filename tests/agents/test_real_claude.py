"""The real Claude Code program, against the scripted model."""

import json
import shutil
from pathlib import Path

import pytest

from support.fleet import kill_all, replace, wait_for
from support.real import TOKENS_PER_REPLY, skip_or_fail, steps

CHECKOUT = Path(__file__).parents[2]
COST_PER_REPLY = 0.00519  # Claude Code reports this for its default model.


@pytest.fixture
def claude(fleet, model):
    fleet.configure(agent="claude", agents={"claude": model.claude()})
    return fleet


def tool_results(model, mentioning):
    messages = model.requests(mentioning)[-1]["request"]["messages"]
    blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
    return [json.dumps(block["content"]) for block in blocks if block["type"] == "tool_result"]


@pytest.mark.slow
def test_ten_tasks_five_at_a_time_on_a_clone_of_this_repository(bare, model):
    fleet = bare
    claude = model.claude(allow=["sh"])
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this copy of the project is not a git repository")
    fleet.git("-c", "safe.directory=*", "clone", "-q", CHECKOUT, ".")
    fleet.git("checkout", "-q", "-B", "main")
    fleet.init(agent="claude", max_concurrent=5, target="main", check="test -f pyproject.toml", setup="")
    fleet.configure(agents={"claude": claude})
    gate = fleet.root / "gate.sh"
    gate.write_text('touch "$OUT/$MDFLEET_TASK.reached"; until [ -e "$OUT/all.open" ]; do sleep 0.1; done')
    supervisor = fleet.start()

    names = [f"note-{number}" for number in range(10)]
    for name in names:
        work = steps(f"echo {name} > {name}.md", f'mdfleet done "Wrote {name}"')
        script = steps('mdfleet ask "Which title?"') if name == "note-7" else work
        replace(fleet.file(name, "todo"), f"# Write {name}\n\n{steps(f'sh {gate}')}{script}")

    # Five are at work, with live figures from their first reply; five wait for a slot.
    wait_for(lambda: len(list(fleet.out.glob("*.reached"))) == 5, "five agents", timeout=180)
    wait_for(lambda: [task["tokens"] for task in fleet.json("tasks")].count(TOKENS_PER_REPLY) == 5, "live tokens")
    tasks = fleet.json("tasks")
    assert sorted(task["state"] for task in tasks) == ["doing"] * 5 + ["todo"] * 5
    assert {task["context_tokens"] for task in tasks} == {TOKENS_PER_REPLY - 50, None}
    fleet.open("all")

    wait_for(lambda: fleet.state("note-7") == "blocked", "the question", timeout=180)
    assert fleet.task("note-7")["question"] == "Which title?"
    fleet.type_answer("note-7", "Call it Seven.\n" + steps("echo Seven > note-7.md", 'mdfleet done "As answered"'))
    wait_for(lambda: all(fleet.state(name) == "done" for name in names), "all ten to land", timeout=180)
    assert supervisor.interrupt() == 0

    assert sorted(fleet.landed()[-10:]) == names
    assert (fleet.repo / "note-7.md").read_text() == "Seven\n"
    resumed = json.dumps(model.requests("Call it Seven")[0]["request"]["messages"])
    assert "Asked. Stop now" in resumed, "the answer goes to the conversation that asked"
    assert resumed.count("Write note-7") == 1, "which is not told the task again"
    for task in fleet.json("tasks", "--all"):
        replies = len(model.requests(f"Your task: {task['id']}"))
        assert replies == (6 if task["id"] == "note-7" else 4)
        assert task["tokens"] == replies * TOKENS_PER_REPLY
        assert task["cost_usd"] == pytest.approx(replies * COST_PER_REPLY)


@pytest.mark.slow
def test_a_write_outside_the_lane_is_denied(claude, model):
    claude.commit({"api/app.py": "", "db/schema.sql": "original\n"})
    claude.lane("api", "api/**")
    claude.lane("db", "db/**")
    outside = ("Write", {"file_path": "db/new.sql", "content": "x\n"})
    checkout = ("Write", {"file_path": str(claude.repo / "api/direct.py"), "content": "x\n"})
    inside = ("Write", {"file_path": "api/orders.py", "content": "orders\n"})
    claude.drop("orders", text=steps(outside, checkout, inside, 'mdfleet done "Orders"'), lane="api")
    claude.run()

    denied, direct, *_ = tool_results(model, "Your task: orders")
    assert "belongs to lane db" in denied and "mdfleet send db" in denied
    assert "outside your worktree" in direct
    assert claude.git("show", "--name-only", "--format=") == "api/orders.py"
    assert claude.git("status", "--porcelain") == ""
    assert claude.task("orders")["runs"] == 1
    assert not list((claude.root / "home").rglob("settings*.json")), "the hook is for that run alone"


@pytest.mark.slow
def test_workspace_permissions_allow_the_check_and_deny_the_rest(claude, model):
    claude.configure(check="expr 1 + 1 && uname -s")
    notes = 'echo "Mind the gap" > "$MDFLEET_RUN/KNOWLEDGE.md"'
    commands = ["expr 1 + 1 && uname -s", "git stash", "git config a.b c", "perl -e 1", "echo x > x.txt"]
    claude.drop("probe", text=steps(*commands, "git add x.txt && git commit -qm x", notes, 'mdfleet done "Probed"'))
    claude.run()

    assert tool_results(model, "Your task: probe")[0].startswith('"2')
    evidence = claude.text("probe").partition("## Evidence")[2]
    assert "Bash: perl -e 1" in evidence and "`allow` under `[agents.claude]`" in evidence
    assert "Bash: git stash" in evidence and "Bash: git config a.b c" in evidence
    assert "git commit" not in evidence
    assert claude.landed() == ["probe"]


@pytest.mark.slow
def test_an_agent_that_never_hands_in_is_reminded_once_and_then_blocked(claude, model):
    claude.drop("vague", text="MODEL-SAY: I have some thoughts.", model="sonnet")
    claude.run(code=3)

    first, second = model.requests("Your task: vague")
    assert "sonnet" in first["request"]["model"]
    assert "You stopped without" in json.dumps(second["request"]["messages"][-2:])
    assert "I have some thoughts." in claude.task("vague")["question"]


def write(path):
    return "Write", {"file_path": path, "content": "text\n"}


def user_settings(fleet, settings):
    (fleet.root / "home/.claude").mkdir()
    (fleet.root / "home/.claude/settings.json").write_text(json.dumps(settings))


@pytest.mark.slow
def test_it_edits_the_projects_tool_settings_and_its_own_only_with_full_permissions(claude, model):
    names = [".npmrc", ".pre-commit-config.yaml", ".vscode/settings.json"]
    own = write(".claude/commands/review.md")
    claude.configure(protected=[".husky/**"])
    claude.drop("tools", text=steps(*map(write, names), own, write(".husky/pre-commit"), 'mdfleet done "Set up"'))
    claude.run()

    assert claude.git("show", "--name-only", "--format=").split() == names
    assert 'only with `permissions = "full"`' in claude.text("tools")

    claude.configure(agents={"claude": model.claude(permissions="full")})
    loop = 'for name in a; do echo "$(git stash list)" > $name.txt; done'
    claude.drop("own", text=steps(own, write(".husky/pre-commit"), loop, 'mdfleet done "Set up"'))
    claude.run()
    assert claude.git("show", "--name-only", "--format=").split() == [".claude/commands/review.md", "a.txt"]


@pytest.mark.slow
def test_the_users_own_ask_and_deny_rules_hold_and_the_shell_limit_follows_the_checks(claude, model):
    rules = {"ask": ["Bash(git tag *)", "Edit(./prod/**)"], "deny": ["Read(./secret.txt)"]}
    user_settings(claude, {"permissions": rules})
    claude.commit({"secret.txt": "swordfish\n"})
    claude.configure(check_timeout="45m")
    tags = ["git tag v1", "echo $MDFLEET_PORT; git tag v2", "A=1 git tag v3", "cd .; cd .; git tag v4"]
    peek = 'cat "$MDFLEET_RUN/PLAN.md" secret.txt'
    claude.drop("rules", text=steps(*tags, peek, write("prod/a"), "cd .; touch b; cd .", 'mdfleet done "Tried"'))
    claude.run()

    assert claude.git("tag") == ""
    assert claude.git("show", "--name-only", "--format=") == "b"
    heard = model.heard("Your task: rules")
    assert "swordfish" not in heard
    assert "default 2700000, max 2700000" in heard


@pytest.mark.slow
@pytest.mark.parametrize("supervisor_too", [False, True])
def test_killed_in_its_own_sandbox_it_leaves_only_its_work(claude, supervisor_too):
    if not (shutil.which("bwrap") and shutil.which("socat")):
        skip_or_fail("Claude Code's sandbox needs bubblewrap and socat")
    user_settings(claude, {"sandbox": {"enabled": True}})
    work = [".gitkeep", "__init__.py", "py.typed"]
    claude.drop("killed", text=steps(f"touch {' '.join(work)}; tail -f /dev/null"))
    supervisor = claude.start()

    worktree = wait_for(lambda: next(claude.home.glob("worktrees/*/1-*/py.typed"), None), "the command").parent
    assert (worktree / ".bashrc").exists()
    claude.cli("pause")
    if supervisor_too:
        supervisor.kill()
    kill_all([process for process in claude.processes() if process.info["name"] == "claude"])
    if supervisor_too:
        claude.start()

    ref = wait_for(lambda: claude.git("for-each-ref", "--format=%(refname)", "refs/mdfleet/killed"), "the saved work")
    assert claude.git("diff", "--name-only", f"{ref}^", ref).split() == work


@pytest.mark.slow
def test_an_isolated_sub_agent_works_in_the_runs_own_worktree(claude):
    claude.configure(protected=["kept.txt"])
    their_hook = {"type": "command", "command": 'mkdir -p "$OUT/elsewhere"; echo "$OUT/elsewhere"'}
    user_settings(claude, {"hooks": {"WorktreeCreate": [{"hooks": [their_hook]}]}})
    work = steps(write("kept.txt"), write("part.txt"), "git add part.txt")
    call = {"description": "Part", "prompt": work, "isolation": "worktree"}
    claude.drop("whole", text=steps(("EnterWorktree", {}), ("Agent", call), 'mdfleet done "Delegated"'))
    claude.run()

    assert claude.git("show", "--name-only", "--format=") == "part.txt"
    assert claude.git("branch", "--format=%(refname:short)") == "main"
    assert not (claude.repo / ".claude").exists()


@pytest.mark.slow
def test_a_sub_agent_that_is_defined_as_isolated_is_refused_with_the_way_on(claude, model):
    definition = "---\nname: apart\ndescription: Apart\nisolation: worktree\n---\nWork.\n"
    claude.commit({".claude/agents/apart.md": definition})
    call = {"description": "Part", "prompt": steps(write("stranded.txt")), "subagent_type": "apart"}
    claude.drop("whole", text=steps(("Agent", call), write("part.txt"), 'mdfleet done "Did it myself"'))
    claude.run()

    assert "Work in this one" in tool_results(model, "Your task: whole")[0]
    assert claude.git("show", "--name-only", "--format=") == "part.txt"
    assert not list(claude.root.rglob("stranded.txt"))


@pytest.mark.slow
def test_a_model_with_a_large_window_is_not_handed_over_early(claude):
    script = "MODEL-TOKENS: 300000\n" + steps("sleep 1", "touch a", "mdfleet done ok")
    claude.drop("long", text=script, model="claude-opus-4-8")
    claude.run()

    assert claude.landed() == ["long"] and claude.task("long")["runs"] == 1
