"""The adapter for Antigravity, which runs as `agy --output-format stream-json`.

It was written from the program's changelog and its users' reports, and has never been run against the real program.
Antigravity takes hooks only from the user's config folder and the project, so a run has no pre-edit hook.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mdfleet.agents import credentials, effort, faults, permissions, user_args
from mdfleet.agents.parsing import MAX_MESSAGE_LENGTH, JsonLinesAgent, describe_call
from mdfleet.agents.protocol import (
    Acted,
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
    Storage,
    Used,
)
from mdfleet.model.usage import Usage
from mdfleet.system import files

# The input count excludes cached tokens, and the output count includes thinking.
_TOKEN_KEYS = ("input_tokens", "output_tokens", "cache_read_tokens")
_REFUSAL = re.compile("permission check failed|user denied permission")
_EFFORT_LEVELS = ("low", "medium", "high")


class Antigravity(JsonLinesAgent):
    program = "agy"
    confinement = "allow-list"
    instructions = ("AGENTS.md", "GEMINI.md")
    vendors = (credentials.GOOGLE,)

    def __init__(self) -> None:
        self._resumed = False
        self._tokens: Counter[str] = Counter()
        self._last_counted_step = -1
        self._pending_text = ""  # The model's message arrives in pieces, which are collected here.
        self._reported_denial = False
        self._errors: dict[str, str] = {}  # The result and stderr may each give an error, in either order.

    def command(self, launch: Launch) -> Command:
        self._resumed = launch.conversation is not None
        argv = [*self.base(launch), "--input-format", "stream-json", "--output-format", "stream-json"]
        argv += _session_flags(launch)
        argv += _effort_flags(launch)
        if launch.model:
            argv += ["--model", launch.model]
        if launch.settings.permissions == "full":
            argv += ["--dangerously-skip-permissions", *launch.settings.args]
        else:
            # The last `--settings` wins, so it comes after the user's own and includes them.
            argv += ["--mode", "accept-edits", *launch.settings.args, "--settings", json.dumps(_run_settings(launch))]
        prompt_event = json.dumps({"event": "user", "message": {"role": "user", "content": launch.prompt}})
        return Command(argv, {"AGY_CLI_DISABLE_AUTO_UPDATE": "true"}, f"{prompt_event}\n")

    def interactive(self, launch: Launch) -> Command:
        return Command([*self.base(launch), *_session_flags(launch), *_effort_flags(launch)])

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        return _config_folder(source) == _config_folder(target)

    def storage(self, env: Env) -> Storage:
        folder = _config_folder(env)
        conversations = [folder / "conversations", folder / "brain"]
        # The second folder has the MCP servers, which Antigravity's editor shares.
        folders = [folder, folder.with_name("config")]
        logins = [folder / "antigravity-oauth-token"]
        return Storage(folders, conversations, logins, files=[folder.with_name("GEMINI.md")])

    def billing(self, env: Env) -> str | None:
        if _user_settings(env).get("modelProvider") != "gemini":
            return "with the login in the keyring, if there is one"
        if env.get("GEMINI_API_KEY"):
            return "by the token, with the API key in GEMINI_API_KEY"
        return None

    def _read_stderr(self, line: str) -> Event:
        if line.startswith("AGY_ERROR:"):
            return self._add_error("stderr", line.removeprefix("AGY_ERROR:").strip())
        return Printed(line)

    def _read_event(self, event: Mapping[str, Any]) -> Iterator[Event]:
        match event:
            case {"event": "init", "conversation_id": str(conversation)}:
                yield Started(conversation, event.get("init", {}).get("model"))
            case {"event": "step_update", "step_update": dict(step)}:
                yield from self._read_step(step)
            case {"event": "result", "result": dict(result)}:
                yield from self._read_result(result)

    def _read_step(self, step: Mapping[str, Any]) -> Iterator[Event]:
        is_active = step.get("state") == "ACTIVE"
        if step.get("step_type") == "agent_response":
            self._pending_text = (self._pending_text + step.get("text_delta", ""))[-MAX_MESSAGE_LENGTH:]
            if self._pending_text and not is_active:
                yield Said(self._pending_text)
                self._pending_text = ""
        elif step.get("step_type") == "tool":
            yield from self._read_tool_step(step, is_active)

        index = step.get("step_index", self._last_counted_step + 1)
        usage = step.get("usage")
        if usage and not is_active and index > self._last_counted_step:
            self._last_counted_step = index
            context = usage.get("input_tokens", 0) + usage.get("cache_read_tokens", 0)
            yield self._count_tokens(usage, context)

    def _read_tool_step(self, step: Mapping[str, Any], is_active: bool) -> Iterator[Event]:
        tool = step.get("tool_name", "tool")
        info = step.get("tool_info") or {}
        arguments = info.get("parameters") or {}
        detail = describe_call({"command": arguments.get("CommandLine"), "file_path": arguments.get("TargetFile")})
        error = (info.get("error") or {}).get("message", "")
        if _REFUSAL.match(error):
            self._reported_denial = True
            yield Denied(tool, detail)
        if is_active:
            yield Acted(tool, detail)
        else:
            yield Returned(str(info.get("output") or error))

    def _count_tokens(self, usage: Mapping[str, Any], context: int | None = None) -> Used:
        self._tokens.update({key: usage.get(key) or 0 for key in _TOKEN_KEYS})
        total = Usage(
            input=self._tokens["input_tokens"],
            output=self._tokens["output_tokens"],
            cache_read=self._tokens["cache_read_tokens"],
            context=context,
        )
        return Used(total)

    def _read_result(self, result: Mapping[str, Any]) -> Iterator[Event]:
        usage = result.get("usage") or {}
        # The result's usage covers the whole conversation, so it is only a fallback for a first run.
        if usage.get("input_tokens") and not self._tokens and not self._resumed:
            yield self._count_tokens(usage)
        if not self._reported_denial:
            for action in result.get("denied_actions") or ():
                yield Denied(action.get("action", "tool"), action.get("display_name", ""))
        if result.get("status") == "SUCCESS" and not result.get("finished_reason") and not self._errors:
            yield Finished(result.get("response") or "")
        else:
            yield self._add_error("result", str(result.get("error") or result.get("finished_reason") or ""))

    def _add_error(self, source: str, message: str) -> Finished:
        """Record an error, and return the ending that all the errors so far add up to."""
        self._errors[source] = message[:1000]
        text = "\n".join(error for error in self._errors.values() if error)
        if re.search(r"conversation\b.{0,60}\bnot found", text, re.I):
            return Finished(text, Fault.LOST_CONVERSATION)
        return faults.failure(text, faults.reset_time(text))


def _effort_flags(launch: Launch) -> list[str]:
    """Antigravity refuses `--effort` for Claude's models, and a name like `gemini-3.8-flash-high` has its own level."""
    model = launch.model or "gemini"
    takes_effort = model.startswith("gemini") and not model.endswith(_EFFORT_LEVELS)
    if not launch.effort or not takes_effort or user_args.values(launch.settings, "--effort"):
        return []
    return ["--effort", effort.nearest(launch.effort, _EFFORT_LEVELS)]


def _session_flags(launch: Launch) -> list[str]:
    flags = []
    for folder in permissions.writable_folders(launch):
        flags += ["--add-dir", folder]
    if launch.conversation:
        flags += ["--conversation", launch.conversation]
    return flags


def _run_settings(launch: Launch) -> dict[str, Any]:
    """The user's own rules are repeated, in case rules from the command line replace them."""
    from_args = user_args.json_settings(launch.settings, launch.worktree)
    rules = {
        "allow": [f"command({prefix})" for prefix in permissions.allowed_commands(launch)],
        "deny": [f"command({prefix})" for prefix in permissions.ALWAYS_DENIED],
    }
    for settings in (from_args, _user_settings(launch.env)):
        for decision, theirs in (settings.get("permissions") or {}).items():
            if isinstance(theirs, list):
                theirs = [*theirs, *rules.get(decision, [])]
            rules[decision] = theirs
    return {**from_args, "permissions": rules}


def _user_settings(env: Env) -> dict[str, Any]:
    return files.read_json(_config_folder(env) / "settings.json")


def _config_folder(env: Env) -> Path:
    return Path(env.get("HOME") or Path.home(), ".gemini/antigravity-cli")
