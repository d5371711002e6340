"""What the supervisor and `doctor` say of an account that may not pay as the user meant it to."""

import json
import os
from unittest import mock

import pytest

from mdfleet.budgets.account_check import check_account
from mdfleet.budgets.assignment import Assignment
from mdfleet.config.agent_settings import Account, AgentSettings
from mdfleet.errors import MdfleetError
from support.fleet import wait_for

URL, KEY, TOKEN = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"
GATEWAY = {URL: "https://ada:secret@gateway.example/secret"}
OTHER = {URL: "https://other.example"}
LOGINS = {
    ".claude/.credentials.json": {},
    ".gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}},
    ".local/share/opencode/auth.json": {"anthropic": {"type": "oauth"}},
}


def log_in(home):
    for name, contents in LOGINS.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(json.dumps(contents))


@pytest.fixture
def told(tmp_path):
    """Return a function that gives all that is said of an account which has a login."""
    log_in(tmp_path)

    def check(program, shell, account=None, **keys):
        own = Account(env=account or {})
        choice = Assignment(AgentSettings(program, program, accounts=(own,), **keys), own, None)
        with mock.patch.dict(os.environ, {"HOME": str(tmp_path), **shell}, clear=True):
            return "\n".join(advice.message for advice in check_account(choice, None))

    return check


@pytest.mark.parametrize(
    ("program", "shell", "keys"),
    [
        ("claude", {TOKEN: "secret"}, {"env": GATEWAY}),
        ("claude", {KEY: "secret", **GATEWAY}, {"env": {URL: f"${URL}"}}),
        ("claude", {KEY: "secret"}, {"args": ("--settings", json.dumps({"env": GATEWAY}))}),
        ("claude", {}, {"env": {TOKEN: "secret", **OTHER}, "account": GATEWAY}),
        ("opencode", {KEY: "secret", **GATEWAY}, {"env": GATEWAY}),
    ],
)
def test_a_login_never_stands_in_for_a_key_that_was_meant_for_the_gateway(told, program, shell, keys):
    with pytest.raises(MdfleetError, match=r"its login would go to gateway\.example, in place of") as refusal:
        told(program, shell, **keys)
    assert "secret" not in str(refusal.value)


def test_opencode_does_not_run_where_it_would_prefer_a_subscription_to_a_gateways_key(told):
    with pytest.raises(MdfleetError, match="subscription in place of ANTHROPIC_API_KEY"):
        told("opencode", {}, env={KEY: "theirs", **GATEWAY})


@pytest.mark.parametrize(
    ("program", "shell", "keys", "warning"),
    [
        ("claude", GATEWAY, {}, "sends its login to gateway.example"),
        ("claude", {KEY: "mine"}, {"env": GATEWAY}, "sends its login to gateway.example"),
        ("claude", {TOKEN: "theirs", **OTHER}, {"env": GATEWAY}, "sends its login to gateway.example"),
        ("claude", {"CLAUDE_CODE_USE_VERTEX": "1"}, {"env": {KEY: "mine"}}, "pays with its own credential"),
        ("command", {"OPENAI_BASE_URL": "a", "OPENAI_API_KEY": "b"}, {}, "does not use the gateway in OPENAI_BASE_URL"),
        ("opencode", {"GROQ_API_KEY": "a"}, {}, "may pay by the token with GROQ_API_KEY"),
        ("opencode", {"GROQ_API_KEY": "a", "SHOP_API_KEY": "b"}, {"model": "groq/m"}, "with GROQ_API_KEY, from"),
        ("gemini", {}, {}, "moved from Gemini CLI to agy"),
        ("claude", {}, {"args": ("--bare",)}, "switches off the pre-edit hook"),
        ("codex", {}, {"args": ("--disable=hooks",)}, "switches off the pre-edit hook"),
        ("opencode", {}, {"args": ("--pure",)}, "switches off the pre-edit hook"),
    ],
)
def test_a_doubtful_set_up_runs_with_a_warning(told, program, shell, keys, warning):
    assert warning in told(program, shell, **keys)


@pytest.mark.parametrize(
    ("program", "shell", "keys"),
    [
        ("claude", {TOKEN: "theirs"}, {"env": {TOKEN: "", **GATEWAY}}),
        ("claude", {TOKEN: "theirs"}, {"env": GATEWAY, "account": {"CLAUDE_CODE_OAUTH_TOKEN": "mine"}}),
        ("claude", {TOKEN: "theirs", **GATEWAY}, {"env": {URL: ""}}),
        ("claude", {KEY: "mine", URL: "https://api.anthropic.com"}, {}),
        ("claude", {"CLAUDE_CODE_USE_VERTEX": "1"}, {"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}),
        ("claude", {}, {"env": {KEY: "$UNSET"}, "account": {KEY: "mine"}}),
        ("codex", {TOKEN: "theirs", **GATEWAY}, {}),
        ("gemini", {"GOOGLE_CLOUD_PROJECT": "licensed"}, {}),
        ("opencode", {"GROQ_API_KEY": "a"}, {"model": "anthropic/m"}),
    ],
)
def test_nothing_is_said_once_the_user_has_chosen(told, program, shell, keys):
    assert told(program, shell, **keys) == ""


def test_doctor_says_the_same_and_gives_the_fix(fleet):
    log_in(fleet.root / "home")
    agents = {name: {"command": ["true"]} for name in ("claude", "gemini", "agy")}
    agents["proxied"] = {"type": "claude", "command": ["true"], "env": {URL: f"${URL}"}}
    fleet.configure(agent="claude", agents=agents)
    report = fleet.cli("doctor", "--quick", "--json", env={TOKEN: "secret", **GATEWAY}).stdout

    assert "claude does not use the gateway in ANTHROPIC_BASE_URL" in report
    assert f"agents.claude.env.{TOKEN}=${TOKEN}" in report
    assert "proxied cannot run: its login would go to gateway.example" in report
    assert "moved from Gemini CLI to agy" in report and "version 1.4.10" in report
    assert "secret" not in report


def test_status_shows_a_warning_until_the_user_has_chosen(fleet):
    fleet.drop("night")
    fleet.start(env={TOKEN: "secret", **GATEWAY})
    fleet.until("night", "done")
    assert "script does not use the gateway" in fleet.cli("status").stdout

    fleet.cli("config", "set", f"agents.script.env.{URL}=")
    wait_for(lambda: "gateway" not in fleet.cli("status").stdout, "the warning to end")
    fleet.drop("morning")
    fleet.until("morning", "done")
    assert "gateway" not in fleet.cli("status").stdout
