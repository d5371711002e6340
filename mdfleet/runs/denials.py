"""What the user is told about the tool calls that an agent was denied, and what would allow each."""

from __future__ import annotations

import re

from mdfleet import words
from mdfleet.agents import permissions
from mdfleet.model import markdown
from mdfleet.model.record import Record

DENIED = "These tool calls were denied"

_SHELLS = ("Bash", "bash", "run_shell_command", "run_command")
_CLAUDE_EDITS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_GEMINI_EDITS = ("write_file", "replace")
_READS = ("Read", "Glob", "Grep", "read", "glob", "grep", "read_file", "list_directory", "grep_search")
_NEVER = re.compile(rf"(?:^|[;&|(]|\w=\S*)\s*(?:{'|'.join(permissions.ALWAYS_DENIED)})(?:[\s;&|)]|$)")


def count_denials(record: Record) -> int:
    """How many calls were denied in all the task's runs. The record keeps only the last few different ones."""
    if not record.attempts.denied:
        return 0
    return max(sum(run.denials for run in record.latest_runs), len(record.attempts.denied))


def explain_denials(record: Record) -> str:
    """The calls, grouped under the advice that fits them."""
    if not record.attempts.denied:
        return ""
    groups: dict[str, list[str]] = {}
    for call in record.attempts.denied:
        advice = _advice(call, f"`[agents.{record.conversation.agent}]`")
        groups.setdefault(advice, []).append(f"- {markdown.inline(call)}")
    paragraphs = [f"{advice}\n\n" + "\n".join(calls) for advice, calls in groups.items()]
    count, shown = count_denials(record), len(record.attempts.denied)
    opening = f"{DENIED}. "
    if count > shown:
        opening = f"{DENIED} (the last {shown} different ones of {words.plural(count, 'call')}). "
    return opening + "\n\n".join(paragraphs)


def _advice(call: str, table: str) -> str:
    tool, _, detail = call.partition(": ")
    allow = f"`allow` under {table}"
    full = f'`permissions = "full"` under {table}'
    if tool in _SHELLS and _NEVER.search(detail):
        return f"These git commands reach beyond the worktree, so `allow` does not open them. Only {full} does."
    if tool == "run_shell_command":
        return (
            f"Add each program to {allow}; a loop needs {full}. "
            "Whatever the permissions, Gemini CLI also refuses an option or a script's name that it saw in a tool's "
            "output: tell the agent to write it differently, like `sh ./verify.sh`."
        )
    if tool in _SHELLS:
        return (
            f"Add each program, and any folder outside the worktree, to {allow}. "
            f"If they are there, a loop, a variable or a `$(...)` may be the cause; {full} allows those."
        )
    if tool == "sandbox" and "Read-only" in detail:
        return f"To let it write there, add the folder to {allow}."
    if tool == "sandbox":
        return f'For the network, add `"network"` to {allow}. For anything else, set {full}, and no `sandbox`.'
    if tool in _CLAUDE_EDITS:
        return (
            f"Claude Code may edit `.claude/` and `.mcp.json` only with {full}, and not in its own sandbox. "
            "For any other file, look for an `ask` or `deny` rule in its own settings."
        )
    if tool in _GEMINI_EDITS:
        return (
            "Whatever the permissions, Gemini CLI's file tools refuse paths outside the worktree, and build files "
            "such as `package.json`. Tell the agent to edit a build file with a shell command."
        )
    if tool in _READS:
        return f"To let it read there, add the folder to {allow}."
    if tool in ("WebFetch", "WebSearch") or tool.startswith("mcp__"):
        return f"Add the tool's name to {allow}."
    return f"Allow them in the program's own settings, or set {full}."
