"""Antigravity, through `agy --output-format stream-json`. Written from its changelog and users' reports; never run.

It takes hooks only from the user's config folder and the project, so a run has no pre-edit hook.
"""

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
    Returned,
    Said,
    Started,
    Used,
    gist,
    json_object,
)
from mdfleet.model.usage import Usage
from mdfleet.system import files

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens")  # input is without the cache, output with thinking
_REFUSAL = re.compile("permission check failed|user denied permission")


class Antigravity(Agent):
    program = "agy"
    confinement = "allow-list"
    instructions = ("AGENTS.md", "GEMINI.md")

    def __init__(self) -> None:
        self._resumed = False
        self._tokens: Counter[str] = Counter()
        self._counted_to = -1  # a step's index
        self._saying = ""
        self._denied = False
        self._errors: dict[bool, str] = {}  # from its result and from stderr, which come in either order

    def command(self, launch: Launch) -> Command:
        self._resumed = launch.conversation is not None
        argv = [*self.base(launch), "--input-format", "stream-json", "--output-format", "stream-json", *_open(launch)]
        if launch.settings.permissions == "full":
            argv += ["--dangerously-skip-permissions"]
        else:
            argv += ["--mode", "accept-edits", "--settings", json.dumps({"permissions": _permissions(launch)})]
        argv += ["--model", launch.model] if launch.model else []
        turn = json.dumps({"event": "user", "message": {"role": "user", "content": launch.prompt}})
        return Command([*argv, *launch.settings.args], {"AGY_CLI_DISABLE_AUTO_UPDATE": "true"}, f"{turn}\n")

    def interactive(self, launch: Launch) -> Command:
        return Command([*self.base(launch), *_open(launch)])

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        return _folder(source) == _folder(target)

    def billing(self, env: Env) -> str | None:
        if files.read_json(_folder(env) / "settings.json").get("modelProvider") == "gemini":
            return "by the token, with the API key in GEMINI_API_KEY" if env.get("GEMINI_API_KEY") else None
        return "with the login in the keyring, if there is one"

    def read(self, line: str, stderr: bool) -> Iterator[Event]:
        event = None if stderr else json_object(line)
        match event:
            case None if stderr and line.startswith("AGY_ERROR:"):
                yield self._failed(line.removeprefix("AGY_ERROR:").strip(), stderr)
            case None:
                yield Printed(line)
            case {"event": "init", "conversation_id": str(conversation)}:
                yield Started(conversation, event.get("init", {}).get("model"))
            case {"event": "step_update", "step_update": dict(step)}:
                yield from self._step(step)
            case {"event": "result", "result": dict(result)}:
                yield from self._result(result)

    def _step(self, step: Mapping[str, Any]) -> Iterator[Event]:
        active = step.get("state") == "ACTIVE"
        if step.get("step_type") == "agent_response":
            self._saying = (self._saying + step.get("text_delta", ""))[-20_000:]
            if self._saying and not active:
                yield Said(self._saying)
                self._saying = ""
        elif step.get("step_type") == "tool":
            tool, info = step.get("tool_name", "tool"), step.get("tool_info") or {}
            arguments, error = info.get("parameters") or {}, (info.get("error") or {}).get("message", "")
            detail = gist({"command": arguments.get("CommandLine"), "file_path": arguments.get("TargetFile")})
            if _REFUSAL.match(error):
                self._denied = True
                yield Denied(tool, detail)
            yield Acted(tool, detail) if active else Returned(str(info.get("output") or error))
        index = step.get("step_index", self._counted_to + 1)
        if (usage := step.get("usage")) and not active and index > self._counted_to:
            self._counted_to = index
            yield self._count(usage, context=usage.get("input_tokens", 0) + usage.get("cache_read_tokens", 0))

    def _count(self, usage: Mapping[str, Any], context: int | None = None) -> Used:
        self._tokens.update({name: usage.get(name) or 0 for name in _COUNTS})
        fresh, output, read = (self._tokens[name] for name in _COUNTS)
        return Used(Usage(fresh, output, read, context=context))

    def _result(self, result: Mapping[str, Any]) -> Iterator[Event]:
        usage = result.get("usage") or {}
        if usage.get("input_tokens") and not self._tokens and not self._resumed:  # it covers the whole conversation
            yield self._count(usage)
        for action in () if self._denied else result.get("denied_actions") or ():
            yield Denied(action.get("action", "tool"), action.get("display_name", ""))
        if result.get("status") == "SUCCESS" and not result.get("finished_reason") and not self._errors:
            yield Finished(result.get("response") or "")
        else:
            yield self._failed(str(result.get("error") or result.get("finished_reason") or ""), stderr=False)

    def _failed(self, message: str, stderr: bool) -> Finished:
        self._errors[stderr] = message[:1000]
        text = "\n".join(filter(None, self._errors.values()))
        if re.search(r"conversation\b.{0,60}\bnot found", text, re.I):
            return Finished(text, Fault.LOST_CONVERSATION)
        fault = faults.classify(text)
        return Finished(text, fault, faults.reset_time(text) if fault is Fault.USAGE_LIMIT else None)


def _open(launch: Launch) -> list[str]:
    folders = permissions.folders(launch)
    resume = ["--conversation", launch.conversation] if launch.conversation else []
    return [*(word for folder in folders for word in ("--add-dir", str(folder))), *resume]


def _permissions(launch: Launch) -> dict[str, Any]:
    """The user's own rules are repeated, in case a session's replace them."""
    rules = dict(files.read_json(_folder(launch.env) / "settings.json").get("permissions") or {})
    allowed = permissions.allowed(launch)
    for decision, prefixes in (("allow", allowed), ("deny", permissions.NEVER)):
        rules[decision] = [*rules.get(decision, []), *(f"command({prefix})" for prefix in prefixes)]
    return rules


def _folder(env: Env) -> Path:
    return Path(env.get("HOME") or Path.home(), ".gemini/antigravity-cli")
