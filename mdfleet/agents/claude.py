"""The adapter for Claude Code, which runs as `claude -p --output-format stream-json`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdfleet.agents import (
    claude_options,
    claude_placeholders,
    claude_sandbox,
    claude_settings,
    claude_storage,
    credentials,
    faults,
    permissions,
    transcript,
    user_args,
)
from mdfleet.agents.claude_settings import claude_home
from mdfleet.agents.claude_usage import ClaudeUsage
from mdfleet.agents.parsing import JsonLinesAgent, describe_call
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
    Retrying,
    Returned,
    Said,
    Started,
    Storage,
    Used,
)
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.system import files

_DISABLED_FEATURES = ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "CLAUDE_CODE_DISABLE_AUTO_MEMORY")
_SANDBOX_IS_OFF = "Claude Code's managed settings turn its sandbox off. Have that changed, or set `sandbox = true`."
_FAULTS = {
    "authentication_failed": Fault.BAD_LOGIN,
    "oauth_org_not_allowed": Fault.BAD_LOGIN,
    "cloud_credential_error": Fault.BAD_LOGIN,
    "verification_required": Fault.BAD_LOGIN,
    "account_on_hold": Fault.BAD_LOGIN,
    "billing_error": Fault.NO_CREDIT,
    "rate_limit": Fault.THROTTLED,
    "overloaded": Fault.OVERLOADED,
    "server_error": Fault.OVERLOADED,
    "prompt_too_long": Fault.CONTEXT_FULL,
    "blocking_limit": Fault.CONTEXT_FULL,
    "budget_exhausted": Fault.OVER_BUDGET,
}


class Claude(JsonLinesAgent):
    program = "claude"
    resumes_elsewhere = True
    reports_cost = True
    confinement = "allow-list"
    has_sandbox = True
    instructions = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
    vendors = (credentials.ANTHROPIC,)

    def __init__(self) -> None:
        self._usage = ClaudeUsage()
        # The id of the message that each agent is streaming. A sub-agent's key is the tool call that started it.
        self._current_message: dict[str | None, str] = {}
        self._call_details: dict[str, str] = {}
        self._last_message_error = ""
        self._limit_reached = False
        self._resets_at: float | None = None
        self._needs_sandbox = False
        self._sandbox_is_off = False

    def command(self, launch: Launch) -> Command:
        argv = [*self.base(launch), "-p", "--output-format", "stream-json", "--verbose"]
        argv += ["--include-partial-messages"]  # Partial messages have the only true output counts before the end.
        if launch.sandbox is None:  # These paths go in the prompt, and differ from task to task.
            argv += ["--add-dir", *permissions.writable_folders(launch)]
        argv += claude_options.permission_flags(launch)
        if launch.model:
            argv += ["--model", launch.model]
        argv += claude_options.effort_flags(launch)
        if launch.conversation:
            argv += ["--resume", launch.conversation]
        if launch.moved:
            argv += ["--allow-account-switch"]
        if launch.dollars:
            argv += ["--max-budget-usd", f"{launch.dollars:.6f}"]
        env = {name: launch.env.get(name, "1") for name in _DISABLED_FEATURES}
        env |= claude_options.shell_timeout_variables(launch)
        if launch.sandbox == "mdfleet":
            env["IS_SANDBOX"] = "1"  # Without this, Claude Code refuses to skip its permission checks for root.
        stdin = None
        if _takes_rules(launch):
            argv += ["--append-system-prompt", launch.rules]
            stdin = launch.prompt.removeprefix(launch.rules).lstrip()
        argv += launch.settings.args
        return self._prepare(launch, Command(argv, env, stdin), claude_options.hooks(launch))

    def interactive(self, launch: Launch) -> Command:
        argv = [*self.base(launch), "--resume", launch.conversation or "", *claude_options.effort_flags(launch)]
        if launch.sandbox is None:
            claude_storage.bring_conversation(launch)
            return Command([*argv, "--add-dir", *permissions.writable_folders(launch)])
        argv += ["--permission-mode", "acceptEdits"]
        if launch.sandbox == "mdfleet":  # Claude Code allows a command in its own sandbox by itself.
            argv += ["--allowedTools", "Bash"]
        without_args = replace(launch, settings=replace(launch.settings, args=()))
        return self._prepare(without_args, Command(argv), hooks={})

    def _prepare(self, launch: Launch, command: Command, hooks: Mapping[str, Any]) -> Command:
        """Fetch the conversation, add the hooks, and turn Claude Code's own sandbox on or off as the launch asks."""
        claude_storage.bring_conversation(launch)
        argv = list(command.argv)
        env = dict(command.env)
        overrides: dict[str, Any] = {}
        if launch.sandbox == "agent":
            self.require_sandbox(launch.env)
            self._needs_sandbox = True
            overrides = claude_sandbox.settings(launch)
            argv += claude_sandbox.FLAGS
            env |= claude_placeholders.ignoring_variables(launch) | claude_sandbox.backstop_variables(launch)
        elif launch.sandbox == "mdfleet":  # A second sandbox would cut commands off from the network and from mdfleet.
            overrides = {"sandbox": {"enabled": False}}
        return Command([*argv, *claude_settings.flags(launch, hooks, overrides)], env, command.stdin)

    def require_sandbox(self, env: Env) -> None:
        claude_sandbox.require(env)

    def storage(self, env: Env) -> Storage:
        return claude_storage.storage(env)

    def is_with_task(self, conversation: str, scratch: Path) -> bool:
        return claude_storage.is_with_task(conversation, scratch)

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        source_folder = claude_home(source) / "projects"
        target_folder = claude_home(target) / "projects"
        pattern = f"*/{conversation}.jsonl"
        if source_folder != target_folder and not any(source_folder.glob(pattern)):
            return False
        return transcript.copy(pattern, source_folder, target_folder)

    def billing(self, env: Env) -> str | None:
        sources = [files.read_json(claude_home(env) / "settings.json")]
        env = claude_settings.variables(env, sources)
        return _paid_by_token(env, sources) or _paid_by_login(env)

    def gateways(self, settings: AgentSettings, env: Env, project: Path | None) -> Iterator[Gateway]:
        sources = claude_settings.read_all(settings, env, project)
        env = claude_settings.variables(env, sources)
        address = env.get("ANTHROPIC_BASE_URL")
        if address and not _paid_by_token(env, sources) and _paid_by_login(env):
            yield Gateway(address, credentials.ANTHROPIC, credentials.ANTHROPIC.keys)

    def setup_warnings(self, settings: AgentSettings, env: Env) -> Iterator[Advice]:
        return user_args.hook_warnings(settings, "--bare", "--safe-mode")

    def writes(self, call: Mapping[str, Any]) -> list[str]:
        arguments = call["tool_input"]
        return [arguments.get("file_path") or arguments["notebook_path"]]

    def exited(self, code: int) -> Iterator[Event]:
        if self._sandbox_is_off:
            yield Finished(_SANDBOX_IS_OFF, Fault.NO_SANDBOX)

    def _read_event(self, event: Mapping[str, Any]) -> Iterator[Event]:
        match event:
            case {"type": "system", "subtype": "init"}:
                self._usage.set_model(event.get("model"))
                yield Started(event["session_id"], event.get("model"))
                if self._needs_sandbox and event.get("sandbox_enabled") is False:
                    self._sandbox_is_off = True
                    yield Retrying(Fault.NO_SANDBOX, _SANDBOX_IS_OFF)  # This has the run stopped.
            case {"type": "system", "subtype": "permission_denied"}:
                detail = self._call_details.get(event.get("tool_use_id", ""), "")
                yield Denied(event["tool_name"], detail)
            case {"type": "system", "subtype": "api_retry"}:
                yield _read_retry(str(event.get("error")), event.get("error_status"))
            case {"type": "rate_limit_event"}:
                yield from self._read_rate_limit(event["rate_limit_info"])
            case {"type": "assistant"}:
                self._last_message_error = event.get("error") or ""
                # A message with an error was written by Claude Code itself, and is repeated in the result.
                if not self._last_message_error:
                    yield from self._read_message(event["message"], event.get("parent_tool_use_id"))
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": usage}}:
                message_id = event.get("api_message_id") or self._current_message.get(event.get("parent_tool_use_id"))
                if message_id:
                    self._usage.add_message(message_id, usage)
                    yield Used(self._usage.total())
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if block.get("type") == "tool_result":
                        self._call_details.pop(block.get("tool_use_id"), None)
                        yield Returned(_content_text(block.get("content")))
            case {"type": "result"}:
                yield from self._read_result(event)

    def _read_message(self, message: Mapping[str, Any], parent_call: str | None) -> Iterator[Event]:
        for block in message["content"]:
            if block["type"] == "text":
                yield Said(block["text"])
            elif block["type"] == "tool_use":
                detail = describe_call(block["input"])
                self._call_details[block["id"]] = detail
                yield Acted(block["name"], detail)
        if message.get("model") == "<synthetic>":
            return
        self._current_message[parent_call] = message["id"]
        if parent_call is None:
            self._usage.set_context(message["usage"])
        self._usage.add_message(message["id"], message["usage"])
        yield Used(self._usage.total())

    def _read_result(self, result: Mapping[str, Any]) -> Iterator[Event]:
        if self._usage.add_result(result):
            yield Used(self._usage.total())
        text = result.get("result") or "; ".join(result.get("errors", []))
        if self._needs_sandbox and result.get("startup_failure_reason") == "sandbox_required_unavailable":
            # Its last sentence advises a setting that mdfleet overrides.
            yield Finished(text.partition(" Set sandbox.failIfUnavailable")[0], Fault.NO_SANDBOX)
        elif result.get("is_error"):
            yield Finished(text, self._classify_error(result, text), self._resets_at)
        else:
            yield Finished(text)

    def _classify_error(self, result: Mapping[str, Any], text: str) -> Fault:
        fault = _FAULTS.get(result.get("terminal_reason") or "")
        if fault is None:
            fault = _FAULTS.get(self._last_message_error)
        if fault is Fault.THROTTLED and self._limit_reached:
            return Fault.USAGE_LIMIT
        if text.startswith("No conversation found"):
            return Fault.LOST_CONVERSATION
        # Claude Code has no name for many of a provider's errors, and one name for every limit.
        status = result.get("api_error_status")
        by_wording = faults.classify(text, status)
        if self._last_message_error == "authentication_failed" and status == 403:  # It may be about one model.
            return by_wording
        if fault is Fault.THROTTLED and by_wording in (Fault.USAGE_LIMIT, Fault.NO_CREDIT):
            return by_wording
        # Without one of these signs, the text may be the model's own.
        if fault is None and (self._last_message_error or status):
            return by_wording
        return fault or Fault.FAILED

    def _read_rate_limit(self, info: Mapping[str, Any]) -> Iterator[Event]:
        if info.get("isUsingOverage") or info.get("overageInUse"):
            self._limit_reached = False
            self._resets_at = None
            yield Allowance(1.0, info.get("resetsAt"), overage=True)
            return
        self._limit_reached = info.get("status") == "rejected"
        self._resets_at = info.get("resetsAt") if self._limit_reached else None
        windows = [info, *info.get("unifiedWindows", {}).values()]
        measured = [window for window in windows if "utilization" in window]
        if measured:
            fullest = max(measured, key=lambda window: window["utilization"])
            yield Allowance(float(fullest["utilization"]), fullest.get("resetsAt"))


def _takes_rules(launch: Launch) -> bool:
    """Whether mdfleet's rules go in the system prompt. Its end is the last cache breakpoint that two tasks share."""
    users_text = user_args.values(launch.settings, "--append-system-prompt", "--append-system-prompt-file")
    return bool(launch.sandbox and launch.rules and not users_text)


def _read_retry(error: str, status: int | None) -> Retrying:
    fault = _FAULTS.get(error) or faults.classify(error, status, default=Fault.OVERLOADED)
    if status:
        return Retrying(fault, f"{error} ({status})")
    return Retrying(fault, error)


def _paid_by_token(env: Env, settings: Sequence[Mapping[str, Any]]) -> str | None:
    switches = credentials.given(env, credentials.ANTHROPIC.switches)
    if switches:
        cloud = switches[0].removeprefix("CLAUDE_CODE_USE_").replace("_", " ").title()
        return f"by the token, through {cloud}"
    keys = credentials.given(env, credentials.ANTHROPIC.keys)
    if keys:
        return f"by the token, with the API key in {keys[0]}"
    if any(source.get("apiKeyHelper") for source in settings):
        return "by the token, with the key from its apiKeyHelper"
    return None


def _paid_by_login(env: Env) -> str | None:
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "by subscription, with CLAUDE_CODE_OAUTH_TOKEN"
    folder = claude_home(env)
    if (folder / ".credentials.json").exists():
        return f"by subscription, with the login in {folder}"
    if sys.platform == "darwin":
        return "with the login in the keychain, if there is one"
    return None


def _content_text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return str(content or "")
