"""opencode, through `opencode run --format json`. The `mdfleet.*` events come from our plugin, opencode.js."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mdfleet.agents import faults, permissions
from mdfleet.agents.protocol import (
    Acted,
    Agent,
    Command,
    Denied,
    Env,
    Event,
    Fault,
    Finished,
    Launch,
    Printed,
    Retrying,
    Returned,
    Said,
    Started,
    Used,
    config_folder,
    gist,
    json_object,
)
from mdfleet.errors import MdfleetError
from mdfleet.model.usage import Usage
from mdfleet.system import files

_PLUGIN = Path(__file__).with_suffix(".js")
_LONGEST_THROTTLE = 300  # seconds. The program sleeps, in silence, for as long as the provider says
_ERRORS = {"ContextOverflowError": Fault.CONTEXT_FULL, "ProviderAuthError": Fault.BAD_LOGIN}
_REFUSAL = re.compile("The user (rejected permission|has specified a rule)")
_SHELL_SECONDS = 120  # the program's own limit on a command
_SHELL_LIMIT = "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS"
# Variables that may be set in front of a command. They are named because rules are globs:
# `*=* node *` would allow `docker run -e A=1 node`.
_VARIABLES = ("PYTHON*", "NODE_*", "RUST*", "CI")


class Opencode(Agent):
    program = "opencode"
    reports_cost = True
    confinement = "allow-list"
    instructions = ("AGENTS.md",)

    def __init__(self) -> None:
        self._started = False  # and not finished since: it goes on by itself after compacting
        self._model: str | None = None
        self._window: int | None = None
        self._context: int | None = None
        self._tokens: Counter[str] = Counter()
        self._cost = 0.0
        self._has_plugin = False
        self._last_words = ""

    def command(self, launch: Launch) -> Command:
        config = _inline(launch.env, "OPENCODE_CONFIG_CONTENT")
        config["plugin"] = [*config.get("plugin", []), _PLUGIN.as_uri()]
        config["experimental"] = {**config.get("experimental", {}), "continue_loop_on_deny": True}
        env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "MDFLEET_GUARD": launch.guard}
        env["OPENCODE_DISABLE_AUTOUPDATE"] = "1"
        env[_SHELL_LIMIT] = launch.env.get(_SHELL_LIMIT, str(permissions.shell_seconds(launch, _SHELL_SECONDS) * 1000))
        argv = [*self.base(launch), "run", "--format", "json"]
        if launch.settings.permissions == "full":
            argv += ["--auto"]
        else:
            rules = _permissions(launch)
            env["OPENCODE_PERMISSION"] = json.dumps(_inline(launch.env, "OPENCODE_PERMISSION") | rules)
            env["MDFLEET_SHELL_RULES"] = json.dumps(rules["bash"])
        argv += ["--model", launch.model] if launch.model else []
        # Without a title it spends a request on making one up.
        title = launch.env.get("MDFLEET_TASK", "mdfleet")
        argv += ["--session", launch.conversation] if launch.conversation else [f"--title={title}"]
        return Command([*argv, *launch.settings.args], env)

    def interactive(self, launch: Launch) -> Command:
        return Command([*self.base(launch), "--session", launch.conversation or ""])

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        """All conversations are in one database, so only accounts that share it share them."""
        return _data(source).resolve() == _data(target).resolve()

    def billing(self, env: Env) -> str | None:
        logins = files.read_json(_data(env) / "auth.json")
        ways = [
            f"{provider} by {'subscription' if login.get('type') == 'oauth' else 'the token'}"
            for provider, login in logins.items()
            if isinstance(login, dict)
        ]
        ways += [f"by the token, with the API key in {name}" for name in env if name.endswith("_API_KEY") and env[name]]
        return "; ".join(ways) or None

    def writes(self, call: Mapping[str, Any]) -> list[str]:
        arguments = call["tool_input"]
        return permissions.patched(arguments["patchText"]) if "patchText" in arguments else [arguments["filePath"]]

    def read(self, line: str, stderr: bool) -> Iterator[Event]:
        event = None if stderr else json_object(line)
        match event:
            case None if stderr and not self._tokens and "Session not found" in line:
                yield Finished("The conversation was not found.", Fault.LOST_CONVERSATION)
            case None:
                yield Printed(line)
            case {"type": "mdfleet.request", "sessionID": str(session), "model": str(model)}:
                self._has_plugin = True
                self._model, self._window = self._model or model, self._window or event.get("window") or None
                yield from self._start(session)
            case {"type": "mdfleet.tool", "tool": str(tool), "input": dict(arguments)}:
                yield Acted(tool, gist(arguments))
            case {"type": "mdfleet.retry", "message": str(message), "timestamp": now, "next": when}:
                yield _retry(message, now / 1000, when / 1000)
            case {"type": "mdfleet.subagent_step", "part": dict(step)}:
                yield self._count(step)
            case {"type": "step_start", "sessionID": str(session)}:
                yield from self._start(session)
            case {"type": "text", "part": {"text": str(text)}}:
                self._last_words = text
                yield Said(text)
            case {"type": "tool_use", "part": {"tool": str(tool), "state": dict(state)}}:
                yield from self._tool_ended(tool, state)
            case {"type": "step_finish", "part": {"tokens": dict(tokens)} as step}:
                self._context = tokens["input"] + sum(tokens["cache"].values())
                yield self._count(step)
                if step.get("reason") == "stop":
                    self._started = False
                    yield Finished(self._last_words)
            case {"type": "error", "sessionID": str(session), "error": dict(error)}:
                yield from self._start(session)
                self._started = False
                data = error.get("data") or {}
                message = data.get("message") or error["name"]
                yield Finished(message, _ERRORS.get(error["name"]) or faults.classify(message, data.get("statusCode")))

    def exited(self, code: int) -> Iterator[Event]:
        if self._started and code == 0:  # as it does after a rejected tool call
            yield Finished(self._last_words)

    def _start(self, session: str) -> Iterator[Event]:
        if not self._started:
            self._started = True
            yield Started(session, self._model)

    def _tool_ended(self, tool: str, state: Mapping[str, Any]) -> Iterator[Event]:
        if not self._has_plugin:
            yield Acted(tool, gist(state["input"]))
        if _REFUSAL.match(state.get("error") or ""):
            yield Denied(tool, gist(state["input"]))
        yield Returned(state.get("output") or state.get("error") or "")

    def _count(self, step: Mapping[str, Any]) -> Used:
        tokens = step["tokens"]
        self._tokens.update(tokens["cache"], input=tokens["input"], output=tokens["output"] + tokens["reasoning"])
        self._cost += step.get("cost") or 0
        fresh, output, read, written = (self._tokens[name] for name in ("input", "output", "read", "write"))
        cost = self._cost or None  # it reports 0 for a model whose price it does not know
        return Used(Usage(fresh, output, read, written, cost, False, self._context, self._window))


def _retry(message: str, now: float, when: float) -> Retrying:
    fault = faults.classify(message, otherwise=Fault.OVERLOADED)
    if when - now > _LONGEST_THROTTLE:
        return Retrying(fault if fault is Fault.NO_CREDIT else Fault.USAGE_LIMIT, message, when)
    return Retrying(fault, message)


def _data(env: Env) -> Path:
    return config_folder(env, "XDG_DATA_HOME", ".local/share") / "opencode"


def _inline(env: Env, variable: str) -> dict[str, Any]:
    """The user's own settings in a variable that we add to."""
    settings = json_object(env.get(variable, "").strip() or "{}")
    if settings is None:
        raise MdfleetError(f"{variable} is not a JSON object", "Write it as plain JSON, without comments.")
    return settings


def _permissions(launch: Launch) -> dict[str, dict[str, str]]:
    """The last rule that matches counts."""
    allowed = permissions.allowed(launch)
    allowed += [f"{name}=* {prefix}" for name in _VARIABLES for prefix in permissions.commands(launch)]
    commands = {f"{prefix} *": "allow" for prefix in allowed} | {f"{prefix} *": "deny" for prefix in permissions.NEVER}
    folders = permissions.folders(launch)
    return {
        "bash": {"*": "deny", **commands},
        "external_directory": {"*": "deny", **{f"{Path(folder)}/*": "allow" for folder in folders}},
    }
