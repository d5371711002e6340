"""The adapter for opencode, which runs as `opencode run --format json`.

The events whose type starts with `mdfleet.` come from mdfleet's plugin, opencode.js.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mdfleet import words
from mdfleet.agents import credentials, faults, opencode_storage, permissions, user_args
from mdfleet.agents.opencode_storage import data_folder
from mdfleet.agents.parsing import JsonLinesAgent, describe_call, json_object, patched_paths
from mdfleet.agents.protocol import (
    Acted,
    Advice,
    Command,
    Denied,
    Env,
    Event,
    Fault,
    Finished,
    Gateway,
    Launch,
    Printed,
    Retrying,
    Returned,
    Said,
    Started,
    Storage,
    Used,
)
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.errors import MdfleetError
from mdfleet.model.lenient_keys import EFFORT_CHOICES
from mdfleet.model.usage import Usage
from mdfleet.system import files

_PLUGIN = Path(__file__).with_suffix(".js")
# opencode silently sleeps for as long as the provider says. A wait longer than this counts as a usage limit.
_MAX_THROTTLE_SECONDS = 300
_FAULTS = {"ContextOverflowError": Fault.CONTEXT_FULL, "ProviderAuthError": Fault.BAD_LOGIN}
_REFUSAL = re.compile("The user (rejected permission|has specified a rule)")
_DEFAULT_SHELL_SECONDS = 120  # This is opencode's own limit on a command.
_SHELL_TIMEOUT_VARIABLE = "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS"
# These variables may be set in front of a command. They must be listed because rules are globs, and the rule
# `*=* node *` would allow `docker run -e A=1 node`.
_SETTABLE_VARIABLES = ("PYTHON*", "NODE_*", "RUST*", "CI")
# These are the providers whose keys a run has only if the settings name them.
_PROVIDERS = {
    "anthropic": (credentials.ANTHROPIC, "ANTHROPIC_API_KEY"),
    "openai": (credentials.OPENAI, "OPENAI_API_KEY"),
    "google": (credentials.GOOGLE, "GOOGLE_GENERATIVE_AI_API_KEY"),
    "openrouter": (credentials.OPENROUTER, "OPENROUTER_API_KEY"),
}


class Opencode(JsonLinesAgent):
    program = "opencode"
    resumes_elsewhere = True
    reports_cost = True
    confinement = "allow-list"
    instructions = ("AGENTS.md",)

    def __init__(self) -> None:
        self._started = False  # An ending resets this, because opencode continues by itself after compacting.
        self._model: str | None = None
        self._window: int | None = None
        self._context: int | None = None
        self._tokens: Counter[str] = Counter()
        self._cost = 0.0
        self._has_plugin = False
        self._last_message = ""

    def command(self, launch: Launch) -> Command:
        argv = [*self.base(launch), "run", "--format", "json"]
        if launch.settings.permissions == "full":
            argv += ["--auto"]
        if launch.model:
            argv += ["--model", launch.model]
        env = _environment(launch) | opencode_storage.prepare(launch)
        if launch.effort and not user_args.values(launch.settings, "--variant"):
            argv += ["--variant", launch.effort]
            env["MDFLEET_VARIANTS"] = json.dumps(_variants_to_try(launch.effort))
        if launch.conversation:
            argv += ["--session", launch.conversation]
        else:
            # Without a title, opencode spends a request on making one up.
            title = launch.env.get("MDFLEET_TASK", "mdfleet")
            argv += [f"--title={title}"]
        return Command([*argv, *launch.settings.args], env)

    def interactive(self, launch: Launch) -> Command:
        return Command([*self.base(launch), "--session", launch.conversation or ""], opencode_storage.prepare(launch))

    def storage(self, env: Env) -> Storage:
        return opencode_storage.storage(env)

    def is_with_task(self, conversation: str, scratch: Path) -> bool:
        return opencode_storage.is_with_task(conversation, scratch)

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        """A conversation moves only between accounts that share opencode's one database."""
        return data_folder(source).resolve() == data_folder(target).resolve()

    def billing(self, env: Env) -> str | None:
        methods = []
        for provider, login in _logins(env).items():
            if login.get("type") == "oauth":
                methods.append(f"{provider} by subscription")
            else:
                methods.append(f"{provider} by the token")
        for name, value in env.items():
            if name.endswith("_API_KEY") and value:
                methods.append(f"by the token, with the API key in {name}")
        return "; ".join(methods) or None

    def gateways(self, settings: AgentSettings, env: Env, project: Path | None) -> Iterator[Gateway]:
        for provider, login in _logins(env).items():
            if provider not in _PROVIDERS:
                continue
            vendor, key = _PROVIDERS[provider]
            address = env.get(f"{provider.upper()}_BASE_URL")
            if address and not env.get(key):
                yield Gateway(address, vendor, [key])
            elif address and login.get("type") == "oauth":  # No setting makes opencode prefer a key to this.
                fix = "Give it a data folder without that login: set XDG_DATA_HOME in `env`."
                raise MdfleetError(f"opencode would use its {provider} subscription in place of {key}", fix)

    def setup_warnings(self, settings: AgentSettings, env: Env) -> Iterator[Advice]:
        yield from user_args.hook_warnings(settings, "--pure")
        keys = _exported_provider_keys(settings, env)
        if keys:
            yield Advice(
                f"{settings.name} may pay by the token with {words.listing(keys)}, from the shell",
                'Name the key in `env` to agree, give it the value "" there to refuse, or set another `model`.',
            )

    def writes(self, call: Mapping[str, Any]) -> list[str]:
        arguments = call["tool_input"]
        if "patchText" in arguments:
            return patched_paths(arguments["patchText"])
        return [arguments["filePath"]]

    def _read_stderr(self, line: str) -> Event:
        if "Session not found" in line and not self._tokens:
            return Finished("The conversation was not found.", Fault.LOST_CONVERSATION)
        return Printed(line)

    def _read_event(self, event: Mapping[str, Any]) -> Iterator[Event]:
        match event:
            case {"type": "mdfleet.request", "sessionID": str(session), "model": str(model)}:
                self._has_plugin = True
                if not self._model:
                    self._model = model
                if not self._window:
                    self._window = event.get("window") or None
                yield from self._report_start(session)
            case {"type": "mdfleet.tool", "tool": str(tool), "input": dict(arguments)}:
                yield Acted(tool, describe_call(arguments))
            case {"type": "mdfleet.retry", "message": str(message), "timestamp": now_ms, "next": retry_ms}:
                yield _read_retry(message, now_ms / 1000, retry_ms / 1000)
            case {"type": "mdfleet.subagent_step", "part": dict(step)}:
                yield self._count_step(step)
            case {"type": "step_start", "sessionID": str(session)}:
                yield from self._report_start(session)
            case {"type": "text", "part": {"text": str(text)}}:
                self._last_message = text
                yield Said(text)
            case {"type": "tool_use", "part": {"tool": str(tool), "state": dict(state)}}:
                yield from self._read_tool_result(tool, state)
            case {"type": "step_finish", "part": {"tokens": dict(tokens)} as step}:
                self._context = tokens["input"] + sum(tokens["cache"].values())
                yield self._count_step(step)
                if step.get("reason") == "stop":
                    self._started = False
                    yield Finished(self._last_message)
            case {"type": "error", "sessionID": str(session), "error": dict(error)}:
                yield from self._report_start(session)
                self._started = False
                yield _read_error(error)

    def exited(self, code: int) -> Iterator[Event]:
        if self._started and code == 0:  # opencode exits without a final event after a rejected tool call.
            yield Finished(self._last_message)

    def _report_start(self, session: str) -> Iterator[Event]:
        if not self._started:
            self._started = True
            yield Started(session, self._model)

    def _read_tool_result(self, tool: str, state: Mapping[str, Any]) -> Iterator[Event]:
        if not self._has_plugin:
            yield Acted(tool, describe_call(state["input"]))
        if _REFUSAL.match(state.get("error") or ""):
            yield Denied(tool, describe_call(state["input"]))
        yield Returned(state.get("output") or state.get("error") or "")

    def _count_step(self, step: Mapping[str, Any]) -> Used:
        tokens = step["tokens"]
        self._tokens.update(tokens["cache"], input=tokens["input"], output=tokens["output"] + tokens["reasoning"])
        self._cost += step.get("cost") or 0
        usage = Usage(
            input=self._tokens["input"],
            output=self._tokens["output"],
            cache_read=self._tokens["read"],
            cache_write=self._tokens["write"],
            cost_usd=self._cost or None,  # opencode reports 0 for a model whose price it does not know.
            context=self._context,
            window=self._window,
        )
        return Used(usage)


def _read_error(error: Mapping[str, Any]) -> Finished:
    data = error.get("data") or {}
    message = data.get("message") or error["name"]
    fault = _FAULTS.get(error["name"]) or faults.classify(message, data.get("statusCode"))
    return Finished(message, fault)


def _read_retry(message: str, now: float, retry_at: float) -> Retrying:
    fault = faults.classify(message, default=Fault.OVERLOADED)
    if retry_at - now <= _MAX_THROTTLE_SECONDS:
        return Retrying(fault, message)
    if fault is not Fault.NO_CREDIT:
        fault = Fault.USAGE_LIMIT
    return Retrying(fault, message, retry_at)


def _exported_provider_keys(settings: AgentSettings, env: Env) -> list[str]:
    """Return the exported keys with which opencode could reach a provider.

    It knows hundreds, most as PROVIDER_API_KEY. They cannot be withheld, because a project's own keys look the same.
    """
    keys = [name for name in credentials.given(env, env) if name.endswith("_API_KEY") and name not in settings.env]
    if not settings.model:
        return keys
    provider = settings.model.partition("/")[0]
    if provider in _logins(env):
        return []
    return [key for key in keys if provider.upper().replace("-", "_").startswith(key.removesuffix("_API_KEY"))]


def _logins(env: Env) -> dict[str, dict[str, Any]]:
    """Return the stored login of each provider. opencode prefers it to a key in the environment."""
    stored = json_object(env.get("OPENCODE_AUTH_CONTENT", "")) or files.read_json(data_folder(env) / "auth.json")
    return {provider: login for provider, login in stored.items() if isinstance(login, dict)}


def _prefer_named_keys(config: dict[str, Any], env: Env) -> None:
    """Make a key that the settings name win over a stored key, which would otherwise go to the named key's address."""
    for provider, (_, key) in _PROVIDERS.items():
        if env.get(key) and provider in _logins(env):
            options = config.setdefault("provider", {}).setdefault(provider, {}).setdefault("options", {})
            options.setdefault("apiKey", f"{{env:{key}}}")


def _variants_to_try(effort: str) -> list[str]:
    """Return the level, then each lower one, then the next higher. One far above it would cost more than none."""
    position = EFFORT_CHOICES.index(effort)
    return [*reversed(EFFORT_CHOICES[: position + 1]), *EFFORT_CHOICES[position + 1 : position + 2]]


def _environment(launch: Launch) -> dict[str, str]:
    """Return the variables through which opencode gets the plugin and this run's settings."""
    config = _read_json_variable(launch.env, "OPENCODE_CONFIG_CONTENT")
    config["plugin"] = [*config.get("plugin", []), _PLUGIN.as_uri()]
    config["experimental"] = {**config.get("experimental", {}), "continue_loop_on_deny": True}
    _prefer_named_keys(config, launch.env)
    timeout_ms = permissions.shell_timeout(launch, _DEFAULT_SHELL_SECONDS) * 1000
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "MDFLEET_GUARD": launch.guard,
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        _SHELL_TIMEOUT_VARIABLE: launch.env.get(_SHELL_TIMEOUT_VARIABLE, str(timeout_ms)),
    }
    if launch.settings.permissions != "full":
        rules = _permission_rules(launch)
        env["OPENCODE_PERMISSION"] = json.dumps(_read_json_variable(launch.env, "OPENCODE_PERMISSION") | rules)
        env["MDFLEET_SHELL_RULES"] = json.dumps(rules["bash"])
    return env


def _read_json_variable(env: Env, variable: str) -> dict[str, Any]:
    """Return the user's own settings in a variable that mdfleet adds to."""
    settings = json_object(env.get(variable, "").strip() or "{}")
    if settings is None:
        raise MdfleetError(f"{variable} is not a JSON object", "Write it as plain JSON, without comments.")
    return settings


def _permission_rules(launch: Launch) -> dict[str, dict[str, str]]:
    """The order matters, because opencode applies the last rule that matches."""
    shell_rules = {"*": "deny"}
    for prefix in permissions.allowed_commands(launch):
        shell_rules[f"{prefix} *"] = "allow"
    project_commands = permissions.project_commands(launch)
    for variable in _SETTABLE_VARIABLES:
        for prefix in project_commands:
            shell_rules[f"{variable}=* {prefix} *"] = "allow"
    for prefix in permissions.ALWAYS_DENIED:
        shell_rules[f"{prefix} *"] = "deny"
    folder_rules = {"*": "deny"}
    for folder in permissions.writable_folders(launch):
        folder_rules[f"{Path(folder)}/*"] = "allow"
    return {"bash": shell_rules, "external_directory": folder_rules}
