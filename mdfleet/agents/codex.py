"""Codex, through `codex exec --json`. Live usage and the plan's limits are only in its rollout file."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mdfleet.agents import codex_network, faults, permissions, transcript
from mdfleet.agents.protocol import (
    Acted,
    Agent,
    Allowance,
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
from mdfleet.agents.transcript import Transcript
from mdfleet.model.usage import Usage
from mdfleet.system import files

_ROLLOUT = "sessions/*/*/*/rollout-*-{}.jsonl"
_HOOK_SECONDS = 600
# A command that the sandbox refused has no event. All there is to go by is what the model was told.
_FAILED = re.compile(r'"exit_code": ?[1-9]|exited with code [1-9]')
_REFUSAL = re.compile(r"Read-only file system|Operation not permitted|Network is unreachable", re.I)
# Variables that mdfleet sets, and that hold no secret.
_OUR_VARIABLES = re.compile(
    r"PATH|PYTHONPATH|NODE_PATH|VIRTUAL_ENV|CARGO_TARGET_DIR|UV_VENV_CLEAR|POETRY_VIRTUALENVS_IN_PROJECT"
    r"|HUSKY|LEFTHOOK|SKIP_INSTALL_SIMPLE_GIT_HOOKS"
    r"|MDFLEET_(HOME|RUN|TASK|PORT|MODEL|STAGE|STEP|TRIAL)|GIT_CONFIG_KEY_\d+"
)


class Codex(Agent):
    program = "codex"
    confinement = "sandbox"
    instructions = ("AGENTS.md", "AGENTS.override.md")

    def __init__(self) -> None:
        self._folder: Path | None = None  # in which a new thread's rollout will appear
        self._rollout: Transcript | None = None
        self._thread = ""
        self._requests: Counter[str] = Counter()  # this run's, summed
        self._total: Counter[str] = Counter()  # the thread's, which is all that older versions tell
        self._earlier: Counter[str] | None = Counter()  # the thread's before this run, if known
        self._context: int | None = None
        self._window: int | None = None
        self._resets_at: float | None = None
        self._last_words = ""
        self._failure: str | None = None

    def command(self, launch: Launch) -> Command:
        if launch.conversation:
            self._skip_earlier_runs(_home(launch.env), launch.conversation)
        else:
            self._folder = _home(launch.env)
        argv = [*self.base(launch), "exec", "--json", *_sandbox(launch), *_variables(launch)]
        argv += ["-c", _hook(launch.guard)]
        argv += ["-c", 'approval_policy="never"', "-c", "features.hooks=true"]
        argv += ["-c", "features.unbounded_connection_retries=false"]  # or it waits for a network for ever
        argv += ["--model", launch.model] if launch.model else []
        resume = ["resume", launch.conversation] if launch.conversation else []
        return Command([*argv, *launch.settings.args, *resume, "-"])

    def interactive(self, launch: Launch) -> Command:
        options = [*_sandbox(launch), *_variables(launch)]
        return Command([*self.base(launch), "resume", *options, launch.conversation or ""])

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        return transcript.copy(_ROLLOUT.format(conversation), _home(source), _home(target))

    def billing(self, env: Env) -> str | None:
        if env.get("CODEX_API_KEY"):
            return "by the token, with the API key in CODEX_API_KEY"
        home = _home(env)
        login, config = files.read_json(home / "auth.json"), files.read_text(home / "config.toml")
        if provider := re.search(r"""^model_provider *= *["'](?!openai["'])([\w.-]+)""", config, re.M):
            return f"through the provider {provider[1]}"
        if login.get("tokens"):
            return f"by subscription, with the login in {home}"
        if login.get("OPENAI_API_KEY"):
            return f"by the token, with the API key in {home}"
        return "with the login in the keychain, if there is one" if "cli_auth_credentials_store" in config else None

    def writes(self, call: Mapping[str, Any]) -> list[str]:
        return permissions.patched(call["tool_input"]["command"])

    def read(self, line: str, stderr: bool) -> Iterator[Event]:
        match None if stderr else json_object(line):
            case None if stderr and re.match("Error: .*no rollout found", line):
                yield Finished(line, Fault.LOST_CONVERSATION)
            case None:
                yield Printed(line)
            case {"type": "thread.started", "thread_id": str(thread)}:
                self._thread = thread
                yield Started(thread)
            case {"type": "item.started", "item": dict(item)}:
                yield from _began(item)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_words = text
                yield Said(text)
            case {"type": "item.completed", "item": dict(item)}:
                yield from _ended(item)
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                yield Retrying(faults.classify(message, otherwise=Fault.OVERLOADED), message)
            case {"type": "error", "message": str(message)}:
                yield Printed(message)
            case {"type": "turn.completed", "usage": dict(usage)}:
                yield from self.poll()
                self._total = _counts(usage)
                yield from self._used()
                yield Finished(self._last_words)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self._failure = message
                yield from self.exited(1)

    def poll(self) -> Iterator[Event]:
        if self._folder and self._thread and not self._rollout:
            self._rollout = _rollout(self._folder, self._thread)
        for record in self._rollout.news() if self._rollout else ():
            yield from self._recorded(record)

    def exited(self, code: int) -> Iterator[Event]:
        """The rollout may lag behind the output, so a failure is told again once the file is complete."""
        yield from self.poll()
        if self._failure is not None:
            fault = faults.classify(self._failure)
            yield Finished(self._failure, fault, self._resets_at if fault is Fault.USAGE_LIMIT else None)

    def _skip_earlier_runs(self, home: Path, thread: str) -> None:
        self._rollout = _rollout(home, thread)
        self._earlier = Counter() if self._rollout else None
        for record in self._rollout.news() if self._rollout else ():
            match record:
                case {"payload": {"type": "token_count", "info": {"total_token_usage": dict(total)}}}:
                    self._earlier = _counts(total)

    def _recorded(self, record: Mapping[str, Any]) -> Iterator[Event]:
        match record.get("type"), record.get("payload"):
            case "turn_context", {"model": str(model)} if self._thread:
                yield Started(self._thread, model)
            case "event_msg", {"type": "task_started", "model_context_window": int(window)}:
                self._window = window
            case "token_usage_record", {"usage": dict(usage)}:  # written before the reply's tool calls run
                self._requests += _counts(usage)
                self._context = usage.get("input_tokens")
                yield from self._used()
            case "event_msg", {"type": "token_count", "info": info, "rate_limits": limits}:
                if info and not self._requests:
                    self._total, self._window = _counts(info["total_token_usage"]), info.get("model_context_window")
                    self._context = info["last_token_usage"].get("input_tokens")
                    yield from self._used()
                yield from self._allowance(limits or {})
            case "response_item", {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
                yield from _refusal(output if isinstance(output, str) else "\n".join(p.get("text", "") for p in output))

    def _used(self) -> Iterator[Event]:
        if counts := self._requests or (self._earlier is not None and self._total - self._earlier):
            read, written = counts["cached_input_tokens"], counts["cache_write_input_tokens"]
            fresh = max(counts["input_tokens"] - read - written, 0)
            yield Used(Usage(fresh, counts["output_tokens"], read, written, None, False, self._context, self._window))

    def _allowance(self, limits: Mapping[str, Any]) -> Iterator[Event]:
        windows = [limits[name] for name in ("primary", "secondary") if limits.get(name)]
        if fullest := max(windows, key=lambda one: (one["used_percent"], one.get("resets_at") or 0), default=None):
            self._resets_at = fullest.get("resets_at")
            yield Allowance(fullest["used_percent"] / 100, self._resets_at)


def _home(env: Env) -> Path:
    return config_folder(env, "CODEX_HOME", ".codex")


def _rollout(home: Path, thread: str) -> Transcript | None:
    return next(map(Transcript, home.glob(_ROLLOUT.format(thread))), None)


def _counts(usage: Mapping[str, Any]) -> Counter[str]:
    return Counter({name: count for name, count in usage.items() if isinstance(count, int)})


def _sandbox(launch: Launch) -> list[str]:
    """Any command may run in the sandbox, so `allow` opens what it closes: folders, and the network."""
    if launch.settings.permissions == "full":
        return ["--sandbox", "danger-full-access"]
    argv = ["--sandbox", "workspace-write"]
    for folder in [*permissions.folders(launch), *launch.git_dirs]:
        argv += ["--add-dir", str(folder)]
    return argv + _overrides(codex_network.settings(launch, _home(launch.env)))


def _variables(launch: Launch) -> list[str]:
    """Commands run in a login shell, which may reset PATH, and the user's settings may filter the other variables.

    The values go on the command line, so only ours are passed, and those that are paths into the run's own folders.
    """
    settings = []
    for name, value in launch.env.items():
        if _OUR_VARIABLES.fullmatch(name) or (name.isidentifier() and _points_into_run(value, launch)):
            settings.append(codex_network.variable(name, value))
    return _overrides(settings)


def _points_into_run(value: str, launch: Launch) -> bool:
    paths = [Path(part) for part in value.split(os.pathsep) if part]
    if not all(path.is_absolute() for path in paths):
        return False
    return any(path.is_relative_to(folder) for path in paths for folder in (launch.worktree, *launch.writable))


def _overrides(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def _hook(guard: str) -> str:
    """Codex runs a hook only if its digest is on record. The flag that waives this would do so for all hooks."""
    handler = {"type": "command", "command": guard, "timeout": _HOOK_SECONDS, "async": False}
    identity = {"event_name": "pre_tool_use", "matcher": "apply_patch", "hooks": [handler]}
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    trust = f'{{trusted_hash="sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"}}'
    hook = f'{{type="command",command={json.dumps(guard, ensure_ascii=False)},timeout={_HOOK_SECONDS}}}'
    return (
        f'hooks={{PreToolUse=[{{matcher="apply_patch",hooks=[{hook}]}}],'
        f'state={{"/<session-flags>/config.toml:pre_tool_use:0:0"={trust}}}}}'
    )


def _began(item: Mapping[str, Any]) -> Iterator[Event]:
    match item:
        case {"type": "command_execution"}:
            yield Acted("shell", gist(item))
        case {"type": "file_change", "changes": list(changes)}:
            yield Acted("apply_patch", ", ".join(change["path"] for change in changes)[:500])
        case {"type": "mcp_tool_call" | "web_search" | "collab_tool_call" as kind}:
            yield Acted(item.get("tool") or kind, gist(item.get("arguments") or item))


def _ended(item: Mapping[str, Any]) -> Iterator[Event]:
    match item:
        case {"type": "command_execution", "status": "declined"}:
            yield Denied("shell", gist(item))
        case {"type": "error", "message": str(warning)}:
            yield Printed(warning)
        case {"type": "command_execution" | "file_change" | "mcp_tool_call" | "web_search" | "collab_tool_call"}:
            yield Returned(item.get("aggregated_output") or "")


def _refusal(output: str) -> Iterator[Event]:
    if _FAILED.search(output) and (refusal := _REFUSAL.search(output)):
        line = re.split(r'\n|\\n|"output":"', output[max(refusal.start() - 300, 0) : refusal.end()])[-1]
        yield Denied("sandbox", line)
