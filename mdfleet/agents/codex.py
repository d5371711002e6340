"""The adapter for Codex, which runs as `codex exec --json`.

Live usage and the plan's limits are not in its output, so the adapter also follows the conversation's rollout file.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mdfleet.agents import codex_options, codex_sandbox, codex_storage, credentials, faults, user_args
from mdfleet.agents.codex_options import codex_home
from mdfleet.agents.parsing import MAX_DETAIL_LENGTH, JsonLinesAgent, describe_call, patched_paths
from mdfleet.agents.protocol import (
    Acted,
    Advice,
    Allowance,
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
from mdfleet.agents.transcript import Transcript
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.model.usage import Usage
from mdfleet.system import files

# Without this option, Codex resumes in the folder where the conversation began. If it began in mdfleet's sandbox, then
# outside the sandbox that folder is the user's own checkout.
_STAY_HERE = ("--cd", ".")
# Codex has no event for a command that its sandbox refused, so the refusal is recognised in the command's output.
_NONZERO_EXIT = re.compile(r'"exit_code": ?[1-9]|exited with code [1-9]')
_SANDBOX_REFUSAL = re.compile(r"Read-only file system|Operation not permitted|Network is unreachable", re.I)
_WRITE_REFUSAL = re.compile("Read-only file system", re.I)  # mdfleet's sandbox refuses nothing else.


class Codex(JsonLinesAgent):
    program = "codex"
    resumes_elsewhere = True
    confinement = "sandbox"
    has_sandbox = True
    instructions = ("AGENTS.md", "AGENTS.override.md")
    vendors = (credentials.OPENAI,)

    def __init__(self) -> None:
        self._sessions: Path | None = None  # For a new thread, the folder in which its rollout file will appear.
        self._rollout: Transcript | None = None
        self._thread = ""
        self._run_tokens: Counter[str] = Counter()
        # Older versions report only the thread's total. This run's share is that total minus the total before the run.
        self._thread_tokens: Counter[str] = Counter()
        self._tokens_before_run: Counter[str] | None = Counter()  # None means unknown.
        self._context: int | None = None
        self._window: int | None = None
        self._resets_at: float | None = None
        self._last_message = ""
        self._failure: str | None = None
        self._refusal = _SANDBOX_REFUSAL

    def command(self, launch: Launch) -> Command:
        if launch.conversation:
            codex_storage.fetch(launch, launch.conversation)
            self._skip_earlier_runs(codex_storage.sessions_folder(launch), launch.conversation)
        else:
            self._sessions = codex_storage.sessions_folder(launch)
        if launch.sandbox == "mdfleet":
            self._refusal = _WRITE_REFUSAL
        settings = [
            'approval_policy="never"',
            "features.unbounded_connection_retries=false",  # Otherwise Codex waits for ever when it is offline.
        ]
        argv = [*self.base(launch), "exec", "--json"]
        argv += self._prepare_sandbox(launch)
        argv += codex_options.variable_flags(launch)
        argv += codex_options.config_flags(settings)
        if launch.model:
            argv += ["--model", launch.model]
        argv += codex_options.effort_flags(launch)
        argv += launch.settings.args
        argv += codex_options.config_flags(codex_options.hook_settings(launch))
        if launch.conversation:
            if not user_args.values(launch.settings, "-C", "--cd"):
                argv += _STAY_HERE
            argv += ["resume", launch.conversation]
        return Command([*argv, "-"])

    def interactive(self, launch: Launch) -> Command:
        thread = launch.conversation or ""
        codex_storage.fetch(launch, thread)
        flags = [*_STAY_HERE, *self._prepare_sandbox(launch), *codex_options.variable_flags(launch)]
        flags += codex_options.effort_flags(launch)
        if launch.sandbox:  # The shared background server would run commands outside the sandbox.
            flags += ["--no-daemon", "--ask-for-approval", "never"]
        return Command([*self.base(launch), "resume", *flags, thread])

    def _prepare_sandbox(self, launch: Launch) -> list[str]:
        """Return the options for the kind of sandbox that the launch has."""
        flags = codex_sandbox.flags(launch)
        if launch.sandbox == "agent":
            codex_sandbox.refuse_overrides(launch)
            codex_sandbox.require(self.base(launch), launch.env)
        elif launch.sandbox == "mdfleet":
            codex_storage.write_rules(launch)
            databases = codex_storage.throwaway_databases(launch.env)
            flags += ["-c", f"sqlite_home={codex_options.inline_toml(str(databases))}"]
        return flags

    def require_sandbox(self, env: Env) -> None:
        codex_sandbox.require([self.program], env)

    def storage(self, env: Env) -> Storage:
        return codex_storage.storage(env)

    def is_with_task(self, conversation: str, scratch: Path) -> bool:
        return codex_storage.is_with_task(conversation, scratch)

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        return codex_storage.carry(conversation, source, target)

    def billing(self, env: Env) -> str | None:
        if env.get("CODEX_API_KEY"):
            return "by the token, with the API key in CODEX_API_KEY"
        if env.get("CODEX_ACCESS_TOKEN"):
            return "by subscription, with CODEX_ACCESS_TOKEN"
        home = codex_home(env)
        config = files.read_text(home / "config.toml")
        provider = re.search(r"""^model_provider *= *["'](?!openai["'])([\w.-]+)""", config, re.M)
        if provider:
            return f"through the provider {provider[1]}"
        login = files.read_json(home / "auth.json")
        if login.get("tokens"):
            return f"by subscription, with the login in {home}"
        if login.get("OPENAI_API_KEY"):
            return f"by the token, with the API key in {home}"
        if "cli_auth_credentials_store" in config:
            return "with the login in the keychain, if there is one"
        return None

    def gateways(self, settings: AgentSettings, env: Env, project: Path | None) -> Iterator[Gateway]:
        address = codex_options.login_address(settings, env)
        if address and not env.get("CODEX_API_KEY") and self.billing(env):
            yield Gateway(address, credentials.OPENAI, ["CODEX_API_KEY"])

    def setup_warnings(self, settings: AgentSettings, env: Env) -> Iterator[Advice]:
        if "hooks" in user_args.values(settings, "--disable"):
            yield user_args.hook_is_off(settings, "--disable hooks")

    def writes(self, call: Mapping[str, Any]) -> list[str]:
        return patched_paths(call["tool_input"]["command"])

    def _read_stderr(self, line: str) -> Event:
        if re.match("Error: .*no rollout found", line):
            return Finished(line, Fault.LOST_CONVERSATION)
        return Printed(line)

    def _read_event(self, event: Mapping[str, Any]) -> Iterator[Event]:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self._thread = thread
                yield Started(thread)
            case {"type": "item.started", "item": dict(item)}:
                yield from _read_started_item(item)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_message = text
                yield Said(text)
            case {"type": "item.completed", "item": dict(item)}:
                yield from _read_completed_item(item)
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                yield Retrying(faults.classify(message, default=Fault.OVERLOADED), message)
            case {"type": "error", "message": str(message)}:
                yield Printed(message)
            case {"type": "turn.completed", "usage": dict(usage)}:
                yield from self.poll()
                self._thread_tokens = _token_counts(usage)
                yield from self._report_usage()
                yield Finished(self._last_message)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self._failure = message
                yield from self.exited(1)

    def poll(self) -> Iterator[Event]:
        if self._sessions and self._thread and not self._rollout:
            self._rollout = _find_rollout(self._sessions, self._thread)
        if self._rollout:
            for record in self._rollout.new_records():
                yield from self._read_rollout_record(record)

    def exited(self, code: int) -> Iterator[Event]:
        """The rollout may lag behind the output, so a failure is reported again once the file is complete."""
        yield from self.poll()
        if self._failure is not None:
            yield faults.failure(self._failure, self._resets_at)

    def _skip_earlier_runs(self, sessions: Path, thread: str) -> None:
        """Read a resumed thread's rollout to its end, and note the tokens that the thread has used so far."""
        self._rollout = _find_rollout(sessions, thread)
        if not self._rollout:
            self._tokens_before_run = None
            return
        self._tokens_before_run = Counter()
        for record in self._rollout.new_records():
            match record:
                case {"payload": {"type": "token_count", "info": {"total_token_usage": dict(total)}}}:
                    self._tokens_before_run = _token_counts(total)

    def _read_rollout_record(self, record: Mapping[str, Any]) -> Iterator[Event]:
        match record.get("type"), record.get("payload"):
            case "turn_context", {"model": str(model)} if self._thread:
                yield Started(self._thread, model)
            case "event_msg", {"type": "task_started", "model_context_window": int(window)}:
                self._window = window
            case "token_usage_record", {"usage": dict(usage)}:  # Codex writes this before the reply's tool calls run.
                self._run_tokens += _token_counts(usage)
                self._context = usage.get("input_tokens")
                yield from self._report_usage()
            case "event_msg", {"type": "token_count", "info": info, "rate_limits": limits}:
                if info and not self._run_tokens:
                    self._thread_tokens = _token_counts(info["total_token_usage"])
                    self._window = info.get("model_context_window")
                    self._context = info["last_token_usage"].get("input_tokens")
                    yield from self._report_usage()
                yield from self._read_rate_limits(limits or {})
            case "response_item", {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
                if not isinstance(output, str):
                    output = "\n".join(part.get("text", "") for part in output)
                yield from _find_sandbox_refusal(self._refusal, output)

    def _report_usage(self) -> Iterator[Event]:
        tokens = self._run_tokens
        if not tokens and self._tokens_before_run is not None:
            tokens = self._thread_tokens - self._tokens_before_run
        if not tokens:
            return
        cache_read = tokens["cached_input_tokens"]
        cache_write = tokens["cache_write_input_tokens"]
        usage = Usage(
            input=max(tokens["input_tokens"] - cache_read - cache_write, 0),
            output=tokens["output_tokens"],
            cache_read=cache_read,
            cache_write=cache_write,
            context=self._context,
            window=self._window,
        )
        yield Used(usage)

    def _read_rate_limits(self, limits: Mapping[str, Any]) -> Iterator[Event]:
        windows = [limits[name] for name in ("primary", "secondary") if limits.get(name)]
        if not windows:
            return
        fullest = max(windows, key=lambda window: (window["used_percent"], window.get("resets_at") or 0))
        self._resets_at = fullest.get("resets_at")
        used = fullest["used_percent"] / 100
        credits = limits.get("credits") or {}
        draws_on_credits = used >= 1 and bool(credits.get("has_credits")) and not credits.get("unlimited")
        yield Allowance(used, self._resets_at, overage=draws_on_credits)


def _find_rollout(sessions: Path, thread: str) -> Transcript | None:
    path = codex_storage.find_rollout(sessions, thread)
    if path is None:
        return None
    return Transcript(path)


def _token_counts(usage: Mapping[str, Any]) -> Counter[str]:
    return Counter({name: count for name, count in usage.items() if isinstance(count, int)})


def _read_started_item(item: Mapping[str, Any]) -> Iterator[Event]:
    match item:
        case {"type": "command_execution"}:
            yield Acted("shell", describe_call(item))
        case {"type": "file_change", "changes": list(changes)}:
            paths = ", ".join(change["path"] for change in changes)
            yield Acted("apply_patch", paths[:MAX_DETAIL_LENGTH])
        case {"type": "mcp_tool_call" | "web_search" | "collab_tool_call" as kind}:
            yield Acted(item.get("tool") or kind, describe_call(item.get("arguments") or item))


def _read_completed_item(item: Mapping[str, Any]) -> Iterator[Event]:
    match item:
        case {"type": "command_execution", "status": "declined"}:
            yield Denied("shell", describe_call(item))
        case {"type": "error", "message": str(warning)}:
            yield Printed(warning)
        case {"type": "command_execution" | "file_change" | "mcp_tool_call" | "web_search" | "collab_tool_call"}:
            yield Returned(item.get("aggregated_output") or "")


def _find_sandbox_refusal(pattern: re.Pattern[str], output: str) -> Iterator[Event]:
    refusal = pattern.search(output)
    if not refusal or not _NONZERO_EXIT.search(output):
        return
    excerpt = output[max(refusal.start() - 300, 0) : refusal.end()]
    # The output may be JSON inside a string, so a line may also begin after an escaped newline or the opening quote.
    last_line = re.split(r'\n|\\n|"output":"', excerpt)[-1]
    yield Denied("sandbox", last_line)
