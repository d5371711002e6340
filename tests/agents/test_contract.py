"""The events that each adapter must yield for its program's recorded output."""

import json
import re
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet.agents import registry
from mdfleet.agents.protocol import Allowance, Denied, Fault, Finished, Launch, Printed, Retrying, Started, Used
from mdfleet.config.agent_settings import AgentSettings

STREAMS = Path(__file__).parents[1] / "data/streams"
EXIT_CODES = json.loads((STREAMS / "exit-codes.json").read_text())
ROLLOUT = STREAMS / "codex-rollout-token-count.jsonl"
PROGRAMS = ("claude", "codex", "gemini", "opencode", "agy")
SUCCESS = None
NO_ENDING = "no final event"
IN_AN_HOUR = "an hour after it is read"


@dataclass
class Expected:
    ending: object = SUCCESS
    replies: int = 0  # Each reply of the scripted model in this run has the same token counts.
    cost: float | None = None
    reset: object = None
    retrying: Fault | None = None
    denials: int = 0
    allowance: float | None = None
    started: bool = True
    tokens: tuple | None = None  # This overrides `replies`: input, output, cache read, cache write.


TABLE = {
    "claude-ok": Expected(SUCCESS, 3, 0.01557),
    "claude-resume": Expected(SUCCESS, 2, 0.01038),
    "claude-two-results": Expected(SUCCESS, 4, 0.02076),
    "claude-compaction": Expected(SUCCESS, cost=11.88876, tokens=(2_971_000, 200, 800, 120)),
    "claude-permission-denied": Expected(SUCCESS, 12, 0.06228, denials=5),
    "claude-hook-deny": Expected(SUCCESS, 4, 0.02076),  # A hook's denial is not counted: no setting allows it.
    "claude-limit-warning": Expected(SUCCESS, 2, 0.00519, allowance=0.92),
    "claude-limit-subscription": Expected(Fault.USAGE_LIMIT, reset=1798171195, allowance=1),
    "claude-limit-mid-run": Expected(Fault.USAGE_LIMIT, 1, 0.002595, reset=1798171319, allowance=1),
    "claude-limit-api-key": Expected(Fault.USAGE_LIMIT),
    "claude-throttled": Expected(Fault.THROTTLED, retrying=Fault.THROTTLED),
    "claude-overloaded": Expected(Fault.OVERLOADED, retrying=Fault.OVERLOADED),
    "claude-auth": Expected(Fault.BAD_LOGIN, retrying=Fault.BAD_LOGIN),
    "claude-not-logged-in": Expected(Fault.BAD_LOGIN),
    "claude-no-credit": Expected(Fault.NO_CREDIT),
    "claude-overflow": Expected(Fault.CONTEXT_FULL),
    "claude-overflow-no-compact": Expected(Fault.CONTEXT_FULL, cost=3.96119, tokens=(990_000, 50, 200, 30)),
    "claude-resume-unknown": Expected(Fault.LOST_CONVERSATION, started=False),
    "claude-max-budget": Expected(Fault.OVER_BUDGET, 2, 0.01038),
    "claude-max-turns": Expected(Fault.FAILED, 1, 0.00519),
    "claude-sigint": Expected(Fault.FAILED, 1, 0.00519),
    "claude-sigterm": Expected(NO_ENDING, tokens=(1000, 1, 200, 30)),
    "claude-bypass-as-root": Expected(NO_ENDING, started=False),
    "codex-ok": Expected(SUCCESS, 3),
    "codex-resume": Expected(SUCCESS),  # Its total includes earlier runs, so usage needs the rollout.
    "codex-hook-deny": Expected(SUCCESS, 4),
    "codex-sandbox-denied": Expected(SUCCESS, 6),  # Refusals are read from the rollout.
    "codex-limit": Expected(Fault.USAGE_LIMIT),
    "codex-limit-mid-run": Expected(Fault.USAGE_LIMIT),
    "codex-throttled": Expected(Fault.THROTTLED, retrying=Fault.THROTTLED),
    "codex-overloaded": Expected(Fault.OVERLOADED),
    "codex-no-network": Expected(NO_ENDING, retrying=Fault.OVERLOADED),
    "codex-auth": Expected(Fault.BAD_LOGIN, retrying=Fault.BAD_LOGIN),
    "codex-no-credit": Expected(Fault.NO_CREDIT),
    "codex-overflow": Expected(Fault.CONTEXT_FULL),
    "codex-resume-unknown": Expected(Fault.LOST_CONVERSATION, started=False),
    "codex-sigterm": Expected(NO_ENDING),
    "gemini-ok": Expected(SUCCESS, 3),
    "gemini-resume": Expected(SUCCESS, 2),
    "gemini-policy-denied": Expected(SUCCESS, 7, denials=3),
    "gemini-limit": Expected(Fault.USAGE_LIMIT, reset=IN_AN_HOUR),
    "gemini-throttled": Expected(Fault.THROTTLED),
    "gemini-overloaded": Expected(Fault.OVERLOADED),
    "gemini-auth": Expected(Fault.BAD_LOGIN),
    "gemini-overflow": Expected(Fault.CONTEXT_FULL),
    "gemini-resume-unknown": Expected(Fault.LOST_CONVERSATION, started=False),
    "gemini-max-turns": Expected(Fault.FAILED, 1),
    "gemini-sigterm": Expected(NO_ENDING),
    "gemini-untrusted": Expected(NO_ENDING, started=False),
    "opencode-ok": Expected(SUCCESS, 3, 0.0117675),
    "opencode-permission-denied": Expected(SUCCESS, 1, 0.0039225, denials=1),
    "opencode-limit-mid-run": Expected(NO_ENDING, 1, 0.0039225, reset=1798176909, retrying=Fault.USAGE_LIMIT),
    "opencode-overloaded": Expected(Fault.OVERLOADED),
    "opencode-auth": Expected(Fault.BAD_LOGIN),
    "opencode-no-credit": Expected(Fault.NO_CREDIT),
    "opencode-overflow": Expected(Fault.CONTEXT_FULL),
    "opencode-resume-unknown": Expected(Fault.LOST_CONVERSATION, started=False),
}
CACHE_WRITE = {"claude": 30, "opencode": 30, "codex": 0, "gemini": None}


def recorded(name):
    """Return a recording's lines, each with whether it is from stderr."""
    paths = [path for path in (STREAMS / f"{name}.stderr", STREAMS / f"{name}.jsonl") if path.exists()]
    return [(line, path.suffix == ".stderr") for path in paths for line in path.read_text().splitlines()]


def launch(home, program, conversation=None, **keys):
    (home / "scratch").mkdir(exist_ok=True)
    table, env = AgentSettings(program, program, **keys), {"HOME": str(home)}
    return Launch(table, "m1", home / "tree", home / "run", home / "scratch", env, "Do it.", (), conversation)


def start_adapter(home, program, conversation=None):
    agent = registry.create_adapter(program)
    agent.command(launch(home, program, conversation))
    return agent


def feed(agent, lines):
    return [event for line, stderr in lines for event in [*agent.read(line, stderr), *agent.poll()]]


def play(home, name, lines=None):
    agent = start_adapter(home, name.partition("-")[0], "earlier" if "resume" in name else None)
    events = feed(agent, recorded(name) if lines is None else lines)
    return events if EXIT_CODES.get(name) is None else [*events, *agent.exited(EXIT_CODES[name])]


def events_of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def last(kind, events):
    return next(reversed(events_of(kind, events)), None)


def counts(events):
    used = last(Used, events)
    return used and (used.usage.input, used.usage.output, used.usage.cache_read, used.usage.cache_write)


def test_every_recording_is_in_the_table():
    assert {path.stem for path in STREAMS.glob("*.jsonl")} == {*TABLE, ROLLOUT.stem}


@pytest.mark.parametrize("name", TABLE)
def test_a_recording_is_read_as_the_table_says(tmp_path, name):
    expected, events = TABLE[name], play(tmp_path, name)

    named = re.findall(r'"(?:session_id|thread_id|sessionID)":"([^"]+)', (STREAMS / f"{name}.jsonl").read_text())
    assert {event.conversation for event in events_of(Started, events)} == set(named[:1] if expected.started else [])
    finished = last(Finished, events)
    assert (finished.fault if finished else NO_ENDING) == expected.ending
    assert not finished or finished.text
    assert {event.fault for event in events_of(Retrying, events)} == {expected.retrying} - {None}
    reset = time.time() + 3600 if expected.reset is IN_AN_HOUR else expected.reset
    assert getattr(last(Finished | Retrying, events), "resets_at", None) == pytest.approx(reset, abs=60)

    replies, written = expected.replies, CACHE_WRITE[name.partition("-")[0]]
    summed = (1000 * replies, 50 * replies, 200 * replies, written and written * replies) if replies else None
    assert counts(events) == (expected.tokens or summed)
    assert (last(Used, events) and last(Used, events).usage.cost_usd) == pytest.approx(expected.cost)
    assert [bool(event.tool and event.detail) for event in events_of(Denied, events)] == [True] * expected.denials
    assert getattr(last(Allowance, events), "used", None) == expected.allowance


@pytest.mark.parametrize("name", TABLE)
def test_unknown_events_and_garbage_between_the_lines_change_nothing(tmp_path, name):
    garbage = ["", "\x00�", "{", "[1]", "null", "{}", '{"type": "novel", "event": "novel"}', '{"type": [{}]}']
    garbage += ['{"a":' * 5000, "x" * 100_000]
    noise = [(line, False) for line in garbage]
    noisy = play(tmp_path, name, [each for line in recorded(name) for each in (*noise, line)])

    def meaning(events):
        kept = (event for event in events if not isinstance(event, Printed))
        return [(event.text, event.fault) if isinstance(event, Finished) else event for event in kept]

    assert meaning(noisy) == meaning(play(tmp_path, name))


@pytest.mark.parametrize("program", CACHE_WRITE)
def test_faults_quoted_by_a_tool_or_the_model_are_not_faults(tmp_path, program):
    """This happens when an agent works on these very recordings."""
    quoted = "\n".join(line for name in TABLE if name.startswith(program) for line, _ in recorded(name))
    quote = json.dumps(quoted)[1:-1]
    lines = [
        (line.replace("hello\\ninit", quote).replace("All done.", quote), stderr)
        for line, stderr in recorded(f"{program}-ok")
    ]
    assert sum(quote in line for line, _ in lines) >= 2
    events = play(tmp_path, f"{program}-ok", lines)

    assert [event.fault for event in events_of(Finished, events)] == [None]
    assert not events_of(Retrying | Denied | Allowance, events)
    assert counts(events) == counts(play(tmp_path, f"{program}-ok"))


@pytest.mark.parametrize("program", PROGRAMS)
@settings(max_examples=40)
@given(line=st.text(), stderr=st.booleans())
def test_any_text_is_only_logged(program, line, stderr):
    assert set(registry.create_adapter(program).read(line, stderr)) <= {Printed(line)}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_command_resumes_with_its_model_and_arguments_and_is_safe_by_default(tmp_path, program):
    def argv(**keys):
        return registry.create_adapter(program).command(launch(tmp_path, program, "c-1", **keys)).argv

    assert {"c-1", "m1", "--extra"} <= set(argv(args=("--extra",)))
    assert list(argv(command=("wrapper", "--")))[:2] == ["wrapper", "--"]
    assert not re.search("danger|yolo|--auto", " ".join(argv()))
    assert argv(permissions="full") != argv()
    assert "c-1" in registry.create_adapter(program).interactive(launch(tmp_path, program, "c-1")).argv
    assert {path.parts[len(tmp_path.parts)] for path in tmp_path.rglob("*") if path.is_file()} <= {"scratch"}


PATCH = "*** Begin Patch\n*** Add File: a b.py\n+*** Add File: quoted\n*** Delete File: c\n*** Update File: d\n"
PATCH += "*** Move to: e\n@@\n-x\n+y\n*** End Patch"


@pytest.mark.parametrize(
    ("program", "arguments", "paths"),
    [
        ("claude", {"file_path": "a"}, ["a"]),
        ("gemini", {"file_path": "a"}, ["a"]),
        ("opencode", {"filePath": "a"}, ["a"]),
        ("opencode", {"patchText": PATCH}, ["a b.py", "c", "d", "e"]),
        ("codex", {"command": PATCH}, ["a b.py", "c", "d", "e"]),
    ],
)
def test_the_hook_learns_every_path_that_a_call_writes(program, arguments, paths):
    assert registry.create_adapter(program).writes({"tool_input": arguments}) == paths


@pytest.mark.parametrize(
    ("program", "variable", "file", "content"),
    [
        ("claude", "ANTHROPIC_API_KEY", ".claude/.credentials.json", {"token": "secret"}),
        ("codex", "CODEX_API_KEY", ".codex/auth.json", {"tokens": {"access_token": "secret"}}),
        ("gemini", "GEMINI_API_KEY", ".gemini/settings.json", {"auth": {"selectedType": "oauth-personal"}}),
        ("opencode", "OPENAI_API_KEY", ".local/share/opencode/auth.json", {"x": {"type": "oauth", "access": "secret"}}),
    ],
)
def test_billing_distinguishes_a_key_from_a_subscription_and_shows_neither(tmp_path, program, variable, file, content):
    agent, env = registry.create_adapter(program), {"HOME": str(tmp_path)}
    by_key = agent.billing(env | {variable: "secret"})
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(json.dumps(content))
    by_login = agent.billing(env)

    assert "by the token" in by_key and "by subscription" in by_login
    assert "secret" not in by_key + by_login


def rollout_of(home, name):
    thread = json.loads(recorded(name)[0][0])["thread_id"]
    path = home / f".codex/sessions/2026/12/25/rollout-2026-12-25T03-01-59-{thread}.jsonl"
    path.parent.mkdir(parents=True)
    return thread, path


def test_codex_rollout_gives_live_usage_the_window_and_the_reset(tmp_path):
    _, rollout = rollout_of(tmp_path, "codex-limit")
    agent, (opening, *rest) = start_adapter(tmp_path, "codex"), recorded("codex-limit")
    text = "x" * 9_000_000 + "\nnot json\n" + ROLLOUT.read_text()
    rollout.write_text(text[:-100])

    events = feed(agent, [opening])
    assert counts(events) == (1000, 50, 200, 0), "a half-written record waits"
    assert (last(Used, events).usage.context, last(Used, events).usage.window) == (1200, 258_400)
    assert last(Allowance, events) == Allowance(0.92, 1798171319)
    rollout.write_text(text)
    events = feed(agent, rest)
    assert counts(events) == (2000, 100, 400, 0)
    assert last(Finished, events).resets_at == 1798171319


def test_codex_takes_earlier_runs_off_a_resumed_threads_total(tmp_path):
    thread, rollout = rollout_of(tmp_path, "codex-resume")
    rollout.write_text(ROLLOUT.read_text())
    events = feed(start_adapter(tmp_path, "codex", thread), recorded("codex-resume"))

    assert counts(events) == (4000, 200, 800, 0), "six replies in all, two of them earlier"
    assert not events_of(Allowance, events), "the allowance of an earlier run is out of date"


def test_gemini_without_a_login_says_so_only_by_its_exit_code(tmp_path):
    agent = start_adapter(tmp_path, "gemini")
    feed(agent, [("Please set an Auth method", True), ("", True)])
    assert list(agent.exited(41)) == [Finished("Please set an Auth method", Fault.BAD_LOGIN)]


# agy cannot be installed, so these lines are not recordings: they follow its changelog and its users' reports.


def agy(event, **payload):
    return json.dumps({"event": event, "conversation_id": "c-1", event: payload}), False


def test_agy_takes_its_prompt_as_an_event_and_counts_this_runs_steps(tmp_path):
    agent = registry.create_adapter("agy")
    command = agent.command(launch(tmp_path, "agy", "c-1", allow=("make",)))
    rules = json.loads(command.argv[command.argv.index("--settings") + 1])["permissions"]
    assert "command(make)" in rules["allow"] and "command(git push)" in rules["deny"]
    assert json.loads(command.stdin)["message"]["content"] == "Do it."

    usage = {"input_tokens": 1000, "output_tokens": 50, "cache_read_tokens": 200}
    reply = agy("step_update", step_index=7, step_type="agent_response", state="DONE", text_delta="Hi", usage=usage)
    info = {"parameters": {"CommandLine": "perl"}, "error": {"message": "user denied permission to run command"}}
    refused = agy("step_update", step_index=8, step_type="tool", state="ERROR", tool_name="run_command", tool_info=info)
    result = agy("result", status="SUCCESS", response="Hi", usage={"input_tokens": 9000}, denied_actions=[{}])
    events = feed(agent, [agy("init"), reply, reply, refused, result])

    assert (events[0], events[-1]) == (Started("c-1"), Finished("Hi"))
    assert counts(events) == (1000, 50, 200, None)
    assert events_of(Denied, events) == [Denied("run_command", "perl")]


@pytest.mark.parametrize(
    ("status", "code", "words", "fault"),
    [
        ("RESOURCE_EXHAUSTED", 429, "Individual quota reached. Resets in 1h0m0s.", Fault.USAGE_LIMIT),
        ("RESOURCE_EXHAUSTED", 429, "Too many requests for this API key.", Fault.THROTTLED),
        ("RESOURCE_EXHAUSTED", 429, "Your AI credits balance is too low to continue.", Fault.NO_CREDIT),
        ("UNAUTHENTICATED", 401, "The token has expired.", Fault.BAD_LOGIN),
        ("UNAVAILABLE", 503, "No capacity.", Fault.OVERLOADED),
        ("INVALID_ARGUMENT", 400, "Something else.", Fault.FAILED),
    ],
)
def test_agy_faults_come_from_its_result_and_its_error_line_in_either_order(status, code, words, fault):
    error = {"short_error": f"{status} (code {code})", "status": status}
    lines = [agy("result", status="ERROR", error=words), (f"AGY_ERROR: {json.dumps(error)}", True)]
    for order in (lines, lines[::-1]):
        finished = feed(registry.create_adapter("agy"), order)[-1]
        assert finished.fault is fault
        assert finished.resets_at == pytest.approx(time.time() + 3600 if fault is Fault.USAGE_LIMIT else None, abs=60)


def test_agy_gets_the_settings_in_the_users_arguments_along_with_the_rules(tmp_path):
    theirs = {"theme": "dark", "permissions": {"deny": ["command(curl)"]}}
    command = registry.create_adapter("agy").command(launch(tmp_path, "agy", args=("--settings", json.dumps(theirs))))
    flag, value = command.argv[-2:]
    combined = json.loads(value)

    assert (flag, combined["theme"]) == ("--settings", "dark")
    assert {"command(curl)", "command(git push)"} <= set(combined["permissions"]["deny"])
