"""Gemini CLI, through `gemini --output-format stream-json`. Live usage is only in its record of the chat."""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from mdfleet.agents import faults, gemini_home, permissions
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
    gist,
    json_object,
)
from mdfleet.agents.transcript import Transcript
from mdfleet.model.usage import Usage
from mdfleet.system import files

_WINDOW = 1_048_576  # of every Gemini model; the program does not tell it
_NO_LOGIN, _BAD_INPUT = 41, 42  # exit codes
_SHELL_SECONDS = 300  # the program's own limit on a command that prints nothing
# Up to three variables in front of a command. The program refuses a pattern that repeats a repetition.
_ASSIGNMENTS = r'(?:\w+=[^ "]* |\w+=\\"[^"]*" |)' * 3


class Gemini(Agent):
    program = "gemini"
    confinement = "allow-list"
    instructions = ("GEMINI.md",)

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._chat: Transcript | None = None
        self._session = ""
        self._window: int | None = None
        self._counted_to = ""  # the time of the last reply counted
        self._tokens: Counter[str] = Counter()
        self._context: int | None = None
        self._calls: dict[str, Acted] = {}
        self._saying = ""
        self._complaint = ""  # the last line on stderr
        self._lost = self._finished = False
        self._resets_at: float | None = None

    def command(self, launch: Launch) -> Command:
        self._folder = gemini_home.of(launch.env)
        home = gemini_home.with_hook(self._folder, launch.scratch / "gemini", launch.guard)
        gemini_home.set_shell_limit(home, permissions.shell_seconds(launch, _SHELL_SECONDS))
        argv = [*self.base(launch), "--output-format", "stream-json", *_workspace(launch)]
        if launch.settings.permissions == "full":
            argv += ["--approval-mode", "yolo"]
        else:
            files.atomic_write(policy := home / "policy.toml", _policy(launch), durable=False)
            # Naming one policy would otherwise drop the user's own.
            argv += ["--policy", str(policy), "--policy", str(self._folder / "policies")]
            argv += ["--approval-mode", "auto_edit"]
        argv += ["--model", launch.model] if launch.model else []
        argv += ["--resume", launch.conversation] if launch.conversation else []
        # It would relaunch itself in a second process, only to have a larger heap.
        return Command([*argv, *launch.settings.args], {"GEMINI_CLI_HOME": str(home), "GEMINI_CLI_NO_RELAUNCH": "true"})

    def interactive(self, launch: Launch) -> Command:
        return Command([*self.base(launch), *_workspace(launch), "--resume", launch.conversation or ""])

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        old, new = gemini_home.of(source), gemini_home.of(target)
        if old.resolve() == new.resolve():
            return True
        if chat := _chat(old, conversation):
            chats = gemini_home.project_like(chat.parents[1], new) / "chats"
            chats.mkdir(exist_ok=True)
            shutil.copy2(chat, chats)
        return chat is not None

    def billing(self, env: Env) -> str | None:
        folder = gemini_home.of(env)
        chosen = re.search(r'"selectedType"\s*:\s*"([\w-]+)"', files.read_text(folder / "settings.json"))
        method = chosen[1] if chosen else ""
        if method == "vertex-ai" or (not method and env.get("GOOGLE_GENAI_USE_VERTEXAI")):
            return "by the token, through Vertex"
        if method != "oauth-personal" and env.get("GEMINI_API_KEY"):
            return "by the token, with the API key in GEMINI_API_KEY"
        if method == "gemini-api-key":
            return "by the token, with the API key that Gemini CLI has stored, if there is one"
        return f"by subscription, with the login in {folder}" if method else None

    def writes(self, call: Mapping[str, Any]) -> list[str]:
        return [call["tool_input"]["file_path"]]

    def read(self, line: str, stderr: bool) -> Iterator[Event]:
        match None if stderr else json_object(line):
            case None:
                yield self._remark(line) if stderr else Printed(line)
            case {"type": "init", "session_id": str(session)} as event:
                self._session, self._counted_to = session, str(event.get("timestamp", ""))
                self._window = None if "gemma" in str(event.get("model")) else _WINDOW
                yield Started(session, event.get("model"))
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self._saying = (self._saying + text)[-20_000:]
            case {"type": "tool_use", "tool_id": str(call), "tool_name": str(tool), "parameters": dict(arguments)}:
                yield from self._said()
                self._calls[call] = Acted(tool, gist(arguments))
                yield self._calls[call]
            case {"type": "tool_result", "tool_id": str(call)} as event:
                acted, error = self._calls.pop(call, None), event.get("error") or {}
                if acted and re.match(
                    "Tool execution denied by policy|Path not in workspace", error.get("message", "")
                ):
                    yield Denied(acted.tool, acted.detail)
                yield Returned(event.get("output") or "")
            case {"type": "error", "message": str(warning)}:
                yield Printed(warning)
            case {"type": "result"} as event:
                yield from self._result(event)

    def poll(self) -> Iterator[Event]:
        if self._folder and self._session and not self._chat and (path := _chat(self._folder, self._session)):
            self._chat = Transcript(path)
        for record in self._chat.news() if self._chat and not self._finished else ():
            match record:
                # A reply is recorded again, under the same time, whenever one of its tool calls moves on.
                case {"type": "gemini", "timestamp": str(time), "tokens": dict(tokens)} if time > self._counted_to:
                    self._counted_to, self._context = time, tokens["input"]
                    self._tokens.update({name: tokens.get(name) or 0 for name in ("input", "cached", "total")})
                    yield self._used()

    def exited(self, code: int) -> Iterator[Event]:
        yield from self.poll()
        yield from self._said()
        if not self._finished and code == _NO_LOGIN:
            yield Finished(self._complaint, Fault.BAD_LOGIN)
        elif code == _BAD_INPUT and self._lost:
            yield Finished("The conversation was not found.", Fault.LOST_CONVERSATION)

    def _remark(self, line: str) -> Event:
        """Retries and the time of a reset show only on stderr."""
        self._complaint = line[:2000] if line.strip() else self._complaint
        self._lost = self._lost or line.startswith("Error resuming session")
        if line.startswith("    message: "):
            self._resets_at = faults.reset_time(line)
        if re.match(r"Attempt \d+ failed", line):
            # A failed tool's message is echoed here too, so these lines never count as worse than a throttle.
            throttled = faults.classify(line) is Fault.THROTTLED or "429" in line
            return Retrying(Fault.THROTTLED if throttled else Fault.OVERLOADED, line[:500])
        return Printed(line)

    def _said(self) -> Iterator[Event]:
        text, self._saying = self._saying, ""
        if text:
            yield Said(text)

    def _used(self) -> Used:
        """Thinking is billed as output, and shows only in the total."""
        sent, cached, total = (self._tokens[name] for name in ("input", "cached", "total"))
        return Used(Usage(sent - cached, total - sent, cached, context=self._context, window=self._window))

    def _result(self, event: Mapping[str, Any]) -> Iterator[Event]:
        yield from self.poll()
        self._finished, last_words, stats = True, self._saying, event.get("stats") or {}
        yield from self._said()
        if stats.get("total_tokens"):  # unlike the chat's, these include routing and sub-agents
            self._tokens = Counter(input=stats["input_tokens"], cached=stats["cached"], total=stats["total_tokens"])
            yield self._used()
        if event.get("status") == "success":
            yield Finished(last_words)
            return
        error = event.get("error") or {}
        message = error.get("message", "")
        fault = Fault.FAILED if error.get("type") == "FatalToolExecutionError" else faults.classify(message)
        resets_at = faults.reset_time(message) or self._resets_at
        yield Finished(message, fault, resets_at if fault is Fault.USAGE_LIMIT else None)


def _chat(folder: Path, session: str) -> Path | None:
    return max(folder.glob(f"tmp/*/chats/session-*-{session[:8]}.jsonl"), key=lambda p: p.stat().st_size, default=None)


def _workspace(launch: Launch) -> list[str]:
    return ["--skip-trust", *(f"--include-directories={folder}" for folder in permissions.folders(launch))]


def _policy(launch: Launch) -> str:
    rules = []
    for prefixes, decision, priority in ((permissions.allowed(launch), "allow", 1), (permissions.NEVER, "deny", 999)):
        for prefix in prefixes:
            rule = {
                "toolName": "run_shell_command",
                "commandRegex": _pattern(prefix),
                "decision": decision,
                "priority": priority,
                "allowRedirection": True,
                "allowCommandSubstitution": True,  # the commands in it are judged too
            }
            rules.append(rule)
    return tomlkit.dumps({"rule": rules})


def _pattern(prefix: str) -> str:
    """The program matches it against the command as a JSON string, which ends with a quote."""
    encoded = json.dumps(prefix, ensure_ascii=False)[1:-1]
    if encoded.endswith("/*"):
        return rf'{_ASSIGNMENTS}{re.escape(encoded[:-1])}[^/ "]+[ "]'
    return rf'{_ASSIGNMENTS}{re.escape(encoded)}[ "]'
