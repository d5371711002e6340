"""The adapter for Gemini CLI, which runs as `gemini --output-format stream-json`.

Live usage is not in its output, so the adapter also follows the file in which it records the chat.
"""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from mdfleet.agents import credentials, faults, gemini_home, gemini_sandbox, permissions, user_args
from mdfleet.agents.parsing import MAX_DETAIL_LENGTH, MAX_MESSAGE_LENGTH, JsonLinesAgent, describe_call
from mdfleet.agents.protocol import (
    Acted,
    Advice,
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
    Storage,
    Used,
)
from mdfleet.agents.transcript import Transcript
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.model.usage import Usage
from mdfleet.system import files

_CONTEXT_WINDOW = 1_048_576  # Every Gemini model has this window. Gemini CLI does not report it.
_EXIT_NO_LOGIN = 41
_EXIT_BAD_INPUT = 42
_TELLING_STATUSES = (401, 402, 403, 429)  # The HTTP status is given only as the exit code, modulo 256.
_DEFAULT_SHELL_SECONDS = 300  # This is Gemini CLI's own limit on a command that prints nothing.
_REFUSAL = re.compile("Tool execution denied by policy|Path not in workspace")
# A shell's result has no exit code, so only a line that reads like an error counts as a write that a sandbox refused.
_REFUSED_WRITE = re.compile(r"^.{0,300}(: Read-only file system$|(Errno 30\]|EROFS:) read-only file.*)", re.M | re.I)
# This matches up to three variable assignments in front of a command. Gemini CLI refuses a nested repetition.
_ASSIGNMENTS = r'(?:\w+=[^ "]* |\w+=\\"[^"]*" |)' * 3


class Gemini(JsonLinesAgent):
    program = "gemini"
    resumes_elsewhere = True
    confinement = "allow-list"
    has_sandbox = True
    instructions = ("GEMINI.md",)
    vendors = (credentials.GOOGLE,)

    def __init__(self) -> None:
        self._projects: Path | None = None
        self._sandboxed = False
        self._chat: Transcript | None = None
        self._session = ""
        self._tokens: Counter[str] = Counter()
        self._last_counted_timestamp = ""
        self._context: int | None = None
        self._window: int | None = None
        self._calls: dict[str, Acted] = {}
        self._pending_text = ""  # The model's message arrives in pieces, which are collected here.
        self._last_stderr_line = ""
        self._resume_failed = False
        self._finished = False
        self._provider_error: str | None = None
        self._resets_at: float | None = None

    def command(self, launch: Launch) -> Command:
        self._projects = gemini_home.projects_folder(launch)
        self._sandboxed = launch.sandbox is not None
        home = launch.scratch / "gemini"
        env = _prepare_home(launch, home)
        argv = [*self.base(launch), "--output-format", "stream-json", *_workspace_flags(launch)]
        if launch.settings.permissions == "full" or launch.sandbox:
            argv += ["--approval-mode", "yolo"]
        else:
            policy = home / "policy.toml"
            files.atomic_write(policy, _policy_toml(launch), durable=False)
            # Naming any policy drops the user's own policies, unless they are named too.
            argv += ["--policy", str(policy), "--policy", str(gemini_home.user_folder(launch.env) / "policies")]
            argv += ["--approval-mode", "auto_edit"]
        if launch.model:
            argv += ["--model", launch.model]
        if launch.conversation:
            argv += _resume_flags(launch, launch.conversation)
        if user_args.values(launch.settings, "-e", "--extensions"):  # Naming any extension drops all the others.
            argv += [f"--extensions={gemini_home.HOOK_EXTENSION}"]
        return Command([*argv, *launch.settings.args], env)

    def interactive(self, launch: Launch) -> Command:
        argv = [*self.base(launch), *_workspace_flags(launch), *_resume_flags(launch, launch.conversation or "")]
        if launch.sandbox is None:
            return Command(argv)
        home = launch.scratch / "gemini"
        env = _prepare_home(replace(launch, guard="true"), home)  # A person may edit any file.
        # Gemini CLI would ask about each of the run's folders every time, since this home does not keep the answers.
        gemini_home.set_security(home, "folderTrust", {"enabled": False})
        return Command([*argv, "--approval-mode", "yolo"], env)

    def require_sandbox(self, env: Env) -> None:
        gemini_sandbox.require(env)

    def storage(self, env: Env) -> Storage:
        folder = gemini_home.user_folder(env)
        # Antigravity names GEMINI.md too, so it would be hidden as that program's if it were not named here.
        return Storage([folder], logins=gemini_home.login_files(folder), files=[folder / "GEMINI.md"])

    def is_with_task(self, conversation: str, scratch: Path) -> bool:
        return gemini_home.find_sandboxed_chat(scratch, conversation) is not None

    def carry(self, conversation: str, source: Env, target: Env) -> bool:
        source_config = gemini_home.user_folder(source)
        target_config = gemini_home.user_folder(target)
        if source_config.resolve() == target_config.resolve():
            return True
        chat = gemini_home.find_chat(source_config / "tmp", conversation)
        if chat is None:
            return False
        chats = gemini_home.matching_project_folder(chat.parents[1], target_config) / "chats"
        chats.mkdir(exist_ok=True)
        shutil.copy2(chat, chats)
        return True

    def billing(self, env: Env) -> str | None:
        folder = gemini_home.user_folder(env)
        method = gemini_home.login_method(env)
        if method == "vertex-ai" or (not method and env.get("GOOGLE_GENAI_USE_VERTEXAI")):
            return "by the token, through Vertex"
        if method != "oauth-personal" and env.get("GEMINI_API_KEY"):
            return "by the token, with the API key in GEMINI_API_KEY"
        if method == "gemini-api-key":
            return "by the token, with the API key that Gemini CLI has stored, if there is one"
        if method:
            return f"by subscription, with the login in {folder}"
        return None

    def setup_warnings(self, settings: AgentSettings, env: Env) -> Iterator[Advice]:
        # A Code Assist licence signs in the same way as a personal plan, but needs a project.
        has_project = env.get("GOOGLE_CLOUD_PROJECT") or env.get("GOOGLE_CLOUD_PROJECT_ID")
        if gemini_home.login_method(env) == "oauth-personal" and not has_project:
            yield Advice(
                f"{settings.name} signs in with Google, but free, Pro and Ultra plans moved from Gemini CLI to agy",
                "Unless you have a Code Assist licence, name an API key in `env`, or: mdfleet config set agent=agy",
            )

    def writes(self, call: Mapping[str, Any]) -> list[str]:
        return [call["tool_input"]["file_path"]]

    def _read_event(self, event: Mapping[str, Any]) -> Iterator[Event]:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self._session = session
                self._last_counted_timestamp = str(event.get("timestamp", ""))
                self._window = None if "gemma" in str(event.get("model")) else _CONTEXT_WINDOW
                yield Started(session, event.get("model"))
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self._pending_text = (self._pending_text + text)[-MAX_MESSAGE_LENGTH:]
            case {"type": "tool_use", "tool_id": str(call_id), "tool_name": str(tool), "parameters": dict(arguments)}:
                yield from self._flush_text()
                self._calls[call_id] = Acted(tool, describe_call(arguments))
                yield self._calls[call_id]
            case {"type": "tool_result", "tool_id": str(call_id)}:
                call = self._calls.pop(call_id, None)
                error = event.get("error") or {}
                if call and _REFUSAL.match(error.get("message", "")):
                    yield Denied(call.tool, call.detail)
                output = event.get("output") or ""
                if self._sandboxed and call and call.tool == "run_shell_command":
                    yield from _find_refused_write(output)
                yield Returned(output)
            case {"type": "error", "message": str(warning)}:
                yield Printed(warning)
            case {"type": "result"}:
                yield from self._read_result(event)

    def poll(self) -> Iterator[Event]:
        if self._projects and self._session and not self._chat:
            path = gemini_home.find_chat(self._projects, self._session)
            if path:
                self._chat = Transcript(path)
        if not self._chat or self._finished:
            return
        for record in self._chat.new_records():
            match record:
                case {"type": "gemini", "timestamp": str(timestamp), "tokens": dict(tokens)}:
                    # A reply is recorded again, with the same timestamp, whenever one of its tool calls changes state.
                    if timestamp <= self._last_counted_timestamp:
                        continue
                    self._context = tokens["input"]
                    self._last_counted_timestamp = timestamp
                    self._tokens.update({name: tokens.get(name) or 0 for name in ("input", "cached", "total")})
                    yield Used(self._usage())

    def exited(self, code: int) -> Iterator[Event]:
        yield from self.poll()
        yield from self._flush_text()
        if code == _EXIT_NO_LOGIN and not self._finished:
            yield Finished(self._last_stderr_line, Fault.BAD_LOGIN)
        elif code == _EXIT_BAD_INPUT and self._resume_failed:
            yield Finished("The conversation was not found.", Fault.LOST_CONVERSATION)
        elif self._provider_error is not None and code + 256 in _TELLING_STATUSES:
            yield self._failure(self._provider_error, code + 256)

    def _read_stderr(self, line: str) -> Event:
        """Retries and the time at which a limit resets appear only on stderr."""
        if line.strip():
            self._last_stderr_line = line[:2000]
        if line.startswith("Error resuming session"):
            self._resume_failed = True
        if line.startswith("    message: "):
            self._resets_at = faults.reset_time(line)
        if not re.match(r"Attempt \d+ failed", line):
            return Printed(line)
        # A failed tool's message is echoed on stderr too, so these lines never count as worse than a throttle.
        if faults.classify(line) is Fault.THROTTLED or "429" in line:
            return Retrying(Fault.THROTTLED, line[:MAX_DETAIL_LENGTH])
        return Retrying(Fault.OVERLOADED, line[:MAX_DETAIL_LENGTH])

    def _flush_text(self) -> Iterator[Event]:
        text = self._pending_text
        self._pending_text = ""
        if text:
            yield Said(text)

    def _usage(self) -> Usage:
        return Usage(
            input=self._tokens["input"] - self._tokens["cached"],
            # Thinking is billed as output, but appears only in the total.
            output=self._tokens["total"] - self._tokens["input"],
            cache_read=self._tokens["cached"],
            context=self._context,
            window=self._window,
        )

    def _read_result(self, result: Mapping[str, Any]) -> Iterator[Event]:
        yield from self.poll()
        self._finished = True
        last_message = self._pending_text
        yield from self._flush_text()
        stats = result.get("stats") or {}
        if stats.get("total_tokens"):  # Unlike the counts in the chat file, these include routing and sub-agents.
            self._tokens = Counter(input=stats["input_tokens"], cached=stats["cached"], total=stats["total_tokens"])
            yield Used(self._usage())
        error = result.get("error") or {}
        message = error.get("message", "")
        if result.get("status") == "success":
            yield Finished(last_message)
        elif error.get("type") == "FatalToolExecutionError":  # A tool's message must not pass for the provider's.
            yield Finished(message, Fault.FAILED)
        else:
            self._provider_error = message
            yield self._failure(message, None)

    def _failure(self, message: str, status: int | None) -> Finished:
        return faults.failure(message, faults.reset_time(message) or self._resets_at, status)


def _prepare_home(launch: Launch, home: Path) -> dict[str, str]:
    """Build the run's stand-in for the user's config folder. Return the variables that make Gemini CLI use it."""
    gemini_home.create_run_home(home, launch)
    gemini_home.set_shell_timeout(home, permissions.shell_timeout(launch, _DEFAULT_SHELL_SECONDS))
    # By default Gemini CLI relaunches itself in a second process, only to get a larger heap.
    return {"GEMINI_CLI_HOME": str(home), "GEMINI_CLI_NO_RELAUNCH": "true", **gemini_sandbox.configure(launch, home)}


def _resume_flags(launch: Launch, session: str) -> list[str]:
    """If the worktree or `sandbox` has changed, the chat is in another project, and Gemini CLI must import it."""
    chat = gemini_home.find_sandboxed_chat(launch.scratch, session)
    chat = chat or gemini_home.find_chat(gemini_home.user_folder(launch.env) / "tmp", session)
    projects = gemini_home.projects_folder(launch).resolve()
    if chat and (launch.relocated or not chat.resolve().is_relative_to(projects)):
        return ["--session-file", str(chat)]
    return ["--resume", session]


def _find_refused_write(output: str) -> Iterator[Event]:
    refusal = _REFUSED_WRITE.search(output)
    if refusal:
        yield Denied("sandbox", refusal[0][:MAX_DETAIL_LENGTH])


def _workspace_flags(launch: Launch) -> list[str]:
    folders = permissions.writable_folders(launch)
    if launch.sandbox == "mdfleet":  # The file tools refuse any other folder, and this one is private to the run.
        folders.append("/tmp")
    return ["--skip-trust", *(f"--include-directories={folder}" for folder in folders)]


def _policy_toml(launch: Launch) -> str:
    rules = [_shell_rule(prefix, "allow", priority=1) for prefix in permissions.allowed_commands(launch)]
    rules += [_shell_rule(prefix, "deny", priority=999) for prefix in permissions.ALWAYS_DENIED]
    return tomlkit.dumps({"rule": rules})


def _shell_rule(prefix: str, decision: str, priority: int) -> dict[str, Any]:
    return {
        "toolName": "run_shell_command",
        "commandRegex": _command_regex(prefix),
        "decision": decision,
        "priority": priority,
        "allowRedirection": True,
        "allowCommandSubstitution": True,  # Gemini CLI applies the rules to the substituted commands too.
    }


def _command_regex(prefix: str) -> str:
    """Gemini CLI matches the pattern against the command as a JSON string, which ends with a quote."""
    encoded = json.dumps(prefix, ensure_ascii=False)[1:-1]
    if encoded.endswith("/*"):
        return rf'{_ASSIGNMENTS}{re.escape(encoded[:-1])}[^/ "]+[ "]'
    return rf'{_ASSIGNMENTS}{re.escape(encoded)}[ "]'
