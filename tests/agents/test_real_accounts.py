"""Where the real programs send each credential, and what happens when an account cannot or must not pay.

The scripted server plays two hosts, `/vendor` and `/gateway`. Every credential is made up.
"""

import json
import re

import pytest

from support.fleet import replace
from support.real import steps

pytestmark = pytest.mark.slow

WORK = steps("echo made > made.txt", "mdfleet done ok")
CAUSES = {"unpaid": "no credit", "capped": "no credit", "disabled": "bad login", "forbidden": "bad login"}
KEYS = {
    "claude": "CLAUDE_CODE_OAUTH_TOKEN",
    "codex": "OPENAI_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "opencode": "ANTHROPIC_API_KEY",
}


def write_json(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    replace(path, json.dumps(contents))


def log_in(fleet, folder, token):
    login = {"accessToken": token, "expiresAt": 2**42, "scopes": ["user:inference"], "subscriptionType": "max"}
    write_json(fleet.root / "home" / folder / ".credentials.json", {"claudeAiOauth": login})


def use_without_address(fleet, model, program, variable, suffix="", env=None, **keys):
    """Configure a program with no address and no key. A wrapper makes `/vendor` its default address."""
    table = getattr(model, program)(**{"accounts": [], **keys})
    table["env"].pop(variable, None)
    table["env"].pop("OPENCODE_CONFIG_CONTENT", None)
    table["env"] |= env or {}
    default = f'{variable}="${{{variable}:-{model.url}/vendor{suffix}}}"'
    table["command"] = ["sh", "-c", f'{default} exec {program} "$@"', "sh"]
    fleet.configure(agent=program, attempts=1, agents={program: table})


def land(fleet, task, env):
    fleet.drop(task, text=steps(f"echo made > {task}.txt", "mdfleet done ok"))
    output = fleet.run(env=env)
    assert task in fleet.landed()
    return output


def test_an_exported_gateway_gets_nothing_until_its_key_is_named_and_never_the_subscription(fleet, model):
    log_in(fleet, ".claude", "subscription")
    shell = {
        "ANTHROPIC_BASE_URL": f"{model.url}/gateway",
        "ANTHROPIC_AUTH_TOKEN": "gateway-token",
        "ANTHROPIC_CUSTOM_HEADERS": "X-Gateway-Key: gateway-header",
    }
    use_without_address(fleet, model, "claude", "ANTHROPIC_BASE_URL")
    output = land(fleet, "first", shell)
    assert model.credentials("/gateway") == set()

    fix = "agents.claude.env.ANTHROPIC_AUTH_TOKEN=$ANTHROPIC_AUTH_TOKEN"
    assert "does not use the gateway in ANTHROPIC_BASE_URL" in output and fix in output
    fleet.cli("config", "set", fix)
    assert "does not use the gateway" not in land(fleet, "second", shell)
    assert model.credentials("/gateway") == {"gateway-token", "gateway-header"}
    assert model.credentials("/vendor") == {"subscription"}


def test_a_gateway_in_the_projects_claude_settings_does_not_get_the_subscription_in_place_of_its_key(fleet, model):
    log_in(fleet, ".claude", "subscription")
    fleet.commit({".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": f"{model.url}/gateway"}})})
    use_without_address(fleet, model, "claude", "ANTHROPIC_BASE_URL")
    shell = {"ANTHROPIC_API_KEY": "gateway-key"}
    fleet.drop("night", text=WORK)
    assert "in place of ANTHROPIC_API_KEY" in fleet.run(code=3, env=shell)

    fleet.cli("config", "set", "agents.claude.env.ANTHROPIC_API_KEY=$ANTHROPIC_API_KEY")
    fleet.run(env=shell)
    assert model.credentials() == model.credentials("/gateway") == {"gateway-key"}


def test_each_account_uses_its_own_login_whatever_token_or_cloud_is_exported(fleet, model):
    log_in(fleet, "work", "work-limited")
    log_in(fleet, "own", "own")
    accounts = [{"name": name, "env": {"CLAUDE_CONFIG_DIR": f"~/{name}"}} for name in ("work", "own")]
    use_without_address(fleet, model, "claude", "ANTHROPIC_BASE_URL", accounts=accounts)
    cloud = {
        "CLAUDE_CODE_USE_FOUNDRY": "1",
        "ANTHROPIC_FOUNDRY_BASE_URL": f"{model.url}/gateway",
        "ANTHROPIC_FOUNDRY_API_KEY": "cloud-key",
    }
    land(fleet, "first", cloud | {"CLAUDE_CODE_OAUTH_TOKEN": "exported"})
    assert model.credentials() == {"work-limited", "own"}

    use_without_address(fleet, model, "claude", "ANTHROPIC_BASE_URL")
    assert "pays by the token, because CLAUDE_CODE_USE_FOUNDRY is exported" in land(fleet, "second", cloud)
    assert model.credentials("/gateway") == {"cloud-key"}


def test_opencodes_stored_key_does_not_go_to_an_exported_gateway(fleet, model):
    write_json(fleet.root / "home/.local/share/opencode/auth.json", {"anthropic": {"type": "api", "key": "stored"}})
    use_without_address(fleet, model, "opencode", "ANTHROPIC_BASE_URL", "/v1")
    shell = {"ANTHROPIC_BASE_URL": f"{model.url}/gateway/v1", "ANTHROPIC_API_KEY": "gateway-key"}
    land(fleet, "first", shell)
    assert model.credentials("/gateway") == set()

    fleet.cli("config", "set", "agents.opencode.env.ANTHROPIC_API_KEY=$ANTHROPIC_API_KEY")
    land(fleet, "second", shell)
    assert (model.credentials("/vendor"), model.credentials("/gateway")) == ({"stored"}, {"gateway-key"})


def test_geminis_own_key_does_not_go_to_an_exported_gateway(fleet, model):
    use_without_address(fleet, model, "gemini", "GOOGLE_GEMINI_BASE_URL", env={"GEMINI_API_KEY": "own"})
    land(fleet, "night", {"GOOGLE_GEMINI_BASE_URL": f"{model.url}/gateway", "GEMINI_API_KEY": "gateway-key"})
    assert model.credentials() == model.credentials("/vendor") == {"own"}


def test_codexs_login_does_not_go_to_its_gateway_in_place_of_an_exported_key(fleet, model):
    write_json(fleet.root / "home/.codex/auth.json", {"OPENAI_API_KEY": "stored"})
    provider = f'name = "gateway"\nbase_url = "{model.url}/gateway"\nrequires_openai_auth = true\n'
    (fleet.root / "home/.codex/config.toml").write_text(f"[model_providers.gateway]\n{provider}")
    codex = model.codex(accounts=[])
    codex["args"] += ["-c", "model_provider=gateway"]
    fleet.configure(agent="codex", agents={"codex": codex})
    shell = {"CODEX_API_KEY": "gateway-key"}
    fleet.drop("night", text=WORK)
    assert "in place of CODEX_API_KEY" in fleet.run(code=3, env=shell)

    fleet.cli("config", "set", "agents.codex.env.CODEX_API_KEY=$CODEX_API_KEY")
    fleet.run(env=shell)
    assert model.credentials() == {"gateway-key"}


# The programs that start slowly get only the faults that they report in a way of their own.
@pytest.mark.parametrize(
    ("program", "faults"),
    [("claude", CAUSES), ("codex", CAUSES), ("gemini", ["capped", "forbidden"]), ("opencode", ["capped"])],
)
def test_accounts_that_cannot_pay_are_set_aside_and_cost_the_task_nothing(fleet, model, program, faults):
    causes = {fault: CAUSES[fault] for fault in faults}
    accounts = [{"name": key, "env": {KEYS[program]: key}} for key in [*causes, "sound"]]
    fleet.configure(agent=program, attempts=1, agents={program: getattr(model, program)(accounts=accounts)})
    fleet.drop("night", text=WORK)
    output = fleet.run(code=None)

    assert fleet.landed() == ["night"] and fleet.task("night")["failures"] == 0
    resting = {entry["account"].partition("/")[2]: entry["cause"] for entry in fleet.json("status")["resting"]}
    assert resting == causes
    assert re.search(r"capped is set aside \(no credit\): .*(limit|cap).*\. Raise its spending limit, then run", output)


def test_an_account_without_its_cloud_credentials_is_set_aside(fleet, model):
    cloud = {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": model.url,
        "AWS_ENDPOINT_URL": model.url,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    accounts = [{"name": "cloud", "env": cloud}, {"name": "sound", "env": {"ANTHROPIC_API_KEY": "sound"}}]
    fleet.configure(agent="claude", attempts=1, agents={"claude": model.claude(accounts=accounts)})
    fleet.drop("night", text=WORK)
    output = fleet.run(code=None)

    assert fleet.landed() == ["night"] and fleet.task("night")["failures"] == 0
    assert re.search(r"cloud is set aside \(bad login\): .* Renew its cloud credentials", output)


# Codex records a reply's limits only once that reply's command has ended.
@pytest.mark.parametrize(("program", "first_steps"), [("claude", []), ("codex", ["true"])])
def test_an_account_on_paid_overage_rests_until_the_settings_allow_that(fleet, model, program, first_steps):
    accounts = [{"name": key, "env": {KEYS[program]: key, "ACCOUNT": key}} for key in ("overage", "spare")]
    table = getattr(model, program)
    fleet.configure(agent=program, attempts=1, agents={program: table(accounts=accounts, allow=["sh"])})
    # On the first account this command never ends, so the run ends only if mdfleet stops it.
    script = fleet.root / "wait.sh"
    script.write_text('[ "$ACCOUNT" = spare ] || exec tail -f /dev/null')
    fleet.drop("first", text=steps(*first_steps, f"sh {script}") + WORK)
    output = fleet.run()

    assert fleet.landed() == ["first"] and fleet.task("first")["failures"] == 0
    assert [entry["credentials"] for entry in model.requests()].count(["overage"]) <= 1 + len(first_steps)
    assert "(paid overage)" in output and "`overage = true`" in output

    fleet.configure(agents={program: table(accounts=accounts, overage=True)})
    land(fleet, "second", {})
    assert {key for entry in model.requests("Your task: second") for key in entry["credentials"]} == {"overage"}
    assert fleet.json("status")["resting"] == []
