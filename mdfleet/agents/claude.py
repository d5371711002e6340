"""Claude Code, through `claude -p --output-format stream-json`."""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from mdfleet.agents import claude_options, permissions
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
from mdfleet.model.usage import Usage

# Our name for each count, the API's, and the one in a result's per-model totals.
_COUNTS = (
    ("input", "input_tokens", "inputTokens"),
    ("output", "output_tokens", "outputTokens"),
    ("cache_read", "cache_read_input_tokens", "cacheReadInputTokens"),
    ("cache_write", "cache_creation_input_tokens", "cacheCreationInputTokens"),
)
_QUIET = ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "CLAUDE_CODE_DISABLE_AUTO_MEMORY")
_FAULTS = {
    "authentication_failed": Fault.BAD_LOGIN,
    "billing_error": Fault.NO_CREDIT,
    "rate_limit": Fault.THROTTLED,
    "overloaded": Fault.OVERLOADED,
    "server_error": Fault.OVERLOADED,
    "prompt_too_long": Fault.CONTEXT_FULL,
    "blocking_limit": Fault.CONTEXT_FULL,
    "budget_exhausted": Fault.OVER_BUDGET,
}


class Claude(Agent):
    program = "claude"
    reports_cost = True
    confinement = "allow-list"
    instructions = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")

    def __init__(self) -> None:
        self._model: str | None = None
        self._booked: Counter[str] = Counter()  # by results, which are exact
        self._open: dict[str, Counter[str]] = {}  # by message, since the last result
        self._streaming: dict[str | None, str] = {}  # the message under way, for the agent and each sub-agent
        self._calls: dict[str, str] = {}
        self._cost: float | None = None
        self._context: int | None = None
        self._window: int | None = None
        self._error = ""  # of the last message
        self._rejected = False
        self._resets_at: float | None = None

    def command(self, launch: Launch) -> Command:
        settings = launch.settings
        argv = [*self.base(launch), "-p", "--output-format", "stream-json", "--verbose"]
        argv += ["--include-partial-messages"]  # the only source of true output counts before the end
        argv += ["--settings", json.dumps({"disableAllHooks": False, "hooks": claude_options.hooks(launch)})]
        argv += ["--add-dir", *permissions.folders(launch)]
        argv += claude_options.permission_flags(launch)
        argv += ["--model", launch.model] if launch.model else []
        argv += ["--resume", launch.conversation] if launch.conversation else []
        argv += ["--allow-account-switch"] if launch.moved else []
        argv += ["--max-budget-usd", f"{launch.dollars:.6f}"] if launch.dollars else []
        env = {name: launch.env.get(name, "1") for name in _QUIET}
        return Command([*argv, *settings.args], env | claude_options.shell_limit(launch))

    def interactive(self, launch: Launch) -> Command:
        folders = permissions.folders(launch)
        return Command([*self.base(launch), "--resume", launch.conversation or "", "--add-dir", *folders])

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        old, new = (config_folder(env, "CLAUDE_CONFIG_DIR", ".claude") / "projects" for env in (source, target))
        transcripts = list(old.glob(f"*/{conversation}.jsonl"))
        for transcript in transcripts if old.resolve() != new.resolve() else ():
            (new / transcript.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy2(transcript, new / transcript.parent.name)
        return bool(transcripts) or old == new

    def billing(self, env: Env) -> str | None:
        for cloud in ("BEDROCK", "VERTEX", "FOUNDRY"):
            if env.get(f"CLAUDE_CODE_USE_{cloud}"):
                return f"by the token, through {cloud.title()}"
        if key := next(filter(env.get, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")), None):
            return f"by the token, with the API key in {key}"
        if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
            return "by subscription, with CLAUDE_CODE_OAUTH_TOKEN"
        folder = config_folder(env, "CLAUDE_CONFIG_DIR", ".claude")
        if (folder / ".credentials.json").exists():
            return f"by subscription, with the login in {folder}"
        return "with the login in the keychain, if there is one" if sys.platform == "darwin" else None

    def writes(self, call: Mapping[str, Any]) -> list[str]:
        arguments = call["tool_input"]
        return [arguments.get("file_path") or arguments["notebook_path"]]

    def read(self, line: str, stderr: bool) -> Iterator[Event]:
        event = None if stderr else json_object(line)
        match event:
            case None:
                yield Printed(line)
            case {"type": "system", "subtype": "init"}:
                self._model = event.get("model")
                self._window = self._window or _likely_window(self._model or "")
                yield Started(event["session_id"], self._model)
            case {"type": "system", "subtype": "permission_denied"}:
                yield Denied(event["tool_name"], self._calls.get(event.get("tool_use_id", ""), ""))
            case {"type": "system", "subtype": "api_retry"}:
                fault = _FAULTS.get(event.get("error", ""), Fault.OVERLOADED)
                yield Retrying(fault, f"{event.get('error')} ({event.get('error_status')})")
            case {"type": "rate_limit_event"}:
                yield from self._allowance(event["rate_limit_info"])
            case {"type": "assistant"}:
                self._error = event.get("error") or ""
                if not self._error:  # else the program wrote it, and repeats it in the result
                    yield from self._assistant(event["message"], event.get("parent_tool_use_id"))
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": usage}}:
                if message := event.get("api_message_id") or self._streaming.get(event.get("parent_tool_use_id")):
                    yield self._count(message, usage)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if block.get("type") == "tool_result":
                        self._calls.pop(block.get("tool_use_id"), None)
                        yield Returned(_text(block.get("content")))
            case {"type": "result"}:
                yield from self._result(event)

    def _assistant(self, message: Mapping[str, Any], parent: str | None) -> Iterator[Event]:
        for block in message["content"]:
            if block["type"] == "text":
                yield Said(block["text"])
            elif block["type"] == "tool_use":
                self._calls[block["id"]] = gist(block["input"])
                yield Acted(block["name"], self._calls[block["id"]])
        if message.get("model") != "<synthetic>":
            usage = message["usage"]
            self._streaming[parent] = message["id"]
            if parent is None:
                self._context = sum(usage.get(key) or 0 for name, key, _ in _COUNTS if name != "output")
            yield self._count(message["id"], usage)

    def _count(self, message: str, usage: Mapping[str, Any]) -> Used:
        """Each content block repeats its message's usage, so the highest figures count, once."""
        counts = self._open.setdefault(message, Counter())
        counts |= Counter({name: int(usage.get(key) or 0) for name, key, _ in _COUNTS})
        if len(self._open) > 200:  # messages this old have ended
            self._open.setdefault("earlier", Counter()).update(
                self._open.pop(next(k for k in self._open if k != "earlier"))
            )
        return self._used()

    def _used(self) -> Used:
        total = sum(self._open.values(), self._booked)
        counts = [total[name] for name, _, _ in _COUNTS]
        cost = None if self._open else self._cost
        return Used(Usage(counts[0], counts[1], counts[2], counts[3], cost, False, self._context, self._window))

    def _result(self, event: Mapping[str, Any]) -> Iterator[Event]:
        # The other totals include earlier runs of a resumed conversation.
        models = event.get("model_usage_since_last_result")
        if models is None:  # a version that has only the others, and counts each process alone
            models, self._booked, self._cost = event.get("modelUsage", {}), Counter(), None
        for name, usage in models.items():
            self._booked.update({ours: int(usage.get(key) or 0) for ours, _, key in _COUNTS})
            self._cost = (self._cost or 0) + float(usage.get("costUSD") or 0)
            if name == self._model or len(models) == 1:
                self._window = usage.get("contextWindow")
        if models:
            self._open = {}
            yield self._used()
        text = event.get("result") or "; ".join(event.get("errors", []))
        yield Finished(text, self._fault(event, text), self._resets_at) if event.get("is_error") else Finished(text)

    def _fault(self, result: Mapping[str, Any], text: str) -> Fault:
        fault = _FAULTS.get(result.get("terminal_reason") or "") or _FAULTS.get(self._error, Fault.FAILED)
        if fault is Fault.THROTTLED and (self._rejected or re.search("usage limit|hit your", text, re.I)):
            return Fault.USAGE_LIMIT
        return Fault.LOST_CONVERSATION if text.startswith("No conversation found") else fault

    def _allowance(self, info: Mapping[str, Any]) -> Iterator[Event]:
        self._rejected = info.get("status") == "rejected"
        self._resets_at = info.get("resetsAt") if self._rejected else None
        windows = [window for window in [info, *info.get("unifiedWindows", {}).values()] if "utilization" in window]
        if fullest := max(windows, key=lambda window: window["utilization"], default=None):
            yield Allowance(float(fullest["utilization"]), fullest.get("resetsAt"))


def _likely_window(model: str) -> int:
    """The program tells the window only in its result. Up to the fourth generation it was the smaller."""
    return 200_000 if re.search(r"claude-(?:[a-z]+-)?[34]\b", model) and "[1m]" not in model else 1_000_000


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return str(content or "")
