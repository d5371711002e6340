"""Claude Code's `PermissionRequest` hook: `python -I claude_approver.py [POLICY]`, with the request on standard input.

Claude Code asks the user before it edits a tool's settings, like `.npmrc`, and before an allowed command that has a
variable, a second `cd` or JSON in a here-document. In an unattended run, that question counts as a denial. This script
approves such a request if it stays within the allowed commands and folders. It prints nothing for a request that it
cannot parse, so the denial stands. With `full` permissions it gets no policy, and approves any request.

It imports only the standard library, because the run's environment points at the project and not at mdfleet.
"""

from __future__ import annotations

import fnmatch
import itertools
import json
import os
import re
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_APPROVAL = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}

_VARIABLE = r"\$(?:[A-Za-z_]\w*|\{[A-Za-z_]\w*\}|[?!$])"
_SINGLE_QUOTED = r"'[^']*'"
_DOUBLE_QUOTED = rf'"(?:[^"\\`$]|\\.|{_VARIABLE}|\$(?=["\s]))*+"'
_BARE = r"""[^\s'"\\`$;&|<>(){}]"""
# Substitutions, subshells and brace expansion match no token.
_TOKEN = re.compile(
    rf"""(?P<skipped>[ \t]+|\\\n|\#[^\n]*|\d?>&[12](?![^\s;&|]))
    |<<[ ]?(?P<quote>['"])(?P<delimiter>\w+)(?P=quote)(?=\s)
    |(?P<redirection>[\d&]?>>?|<(?![<>]))
    |(?P<separator>&&|\|\||[;|&\n])
    |(?P<word>(?:{_BARE}|\\[^\n]|\{{\}}|{_VARIABLE}|{_SINGLE_QUOTED}|{_DOUBLE_QUOTED})++)""",
    re.X | re.S,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


class NotApproved(Exception):
    """The request breaks the policy, or cannot be parsed."""


@dataclass
class SimpleCommand:
    """One command of a shell list or pipeline. The words still have their quotes."""

    words: list[str] = field(default_factory=list)
    redirected: list[str] = field(default_factory=list)


@dataclass
class ApprovalPolicy:
    """What may be approved. Each `check` method raises NotApproved for anything else."""

    allowed: list[str]  # Command prefixes, as in permissions.py.
    never: list[str]  # Patterns for the start of commands that stay refused.
    file_utilities: list[str]
    folders: list[str]
    guarded: list[str]  # Patterns for the names of files and folders that stay refused.
    any_command: bool = False  # Whether commands run in Claude Code's sandbox, so that any may be approved.

    def check(self, request: dict[str, Any]) -> None:
        arguments = request["tool_input"]
        if request["tool_name"] != "Bash":
            path = arguments.get("file_path") or arguments["notebook_path"]
            self.check_path(os.path.join(request["cwd"], path))
        elif arguments.get("dangerouslyDisableSandbox"):
            raise NotApproved
        elif self.any_command:
            self._check_not_refused(arguments["command"])
        else:
            self.check_shell(arguments["command"], request["cwd"])

    def check_shell(self, text: str, cwd: str) -> None:
        # A `cd` may fail, so a later path must be allowed from every folder that the shell may be in.
        possible_cwds = [cwd]
        for command in parse(text):
            if not command.words and not command.redirected:
                continue
            words = list(itertools.dropwhile(_ASSIGNMENT.match, command.words))
            unquoted = " ".join(shlex.split(" ".join(words)))
            self._check_command_line(unquoted)
            if words[0] == "cd":
                possible_cwds += self._cd_targets(words[1:], possible_cwds)
                continue
            paths = list(command.redirected)
            if _starts_with(unquoted, self.file_utilities):
                paths += words[1:]
            for word in paths:
                for folder in possible_cwds:
                    self.check_path(os.path.join(folder, _expand_path(word)))

    def check_path(self, path: str) -> None:
        real = Path(os.path.realpath(path))
        for folder in map(os.path.realpath, self.folders):
            if real.is_relative_to(folder) and not self._is_guarded(real.relative_to(folder)):
                return
        if str(real) != os.devnull:
            raise NotApproved

    def _check_command_line(self, line: str) -> None:
        refused = any(fnmatch.fnmatchcase(f"{line} ", f"{pattern} *") for pattern in self.never)
        if refused or not _starts_with(line, self.allowed):
            raise NotApproved

    def _check_not_refused(self, text: str) -> None:
        """Look for a refused command anywhere in a script, which need not be one that can be parsed."""
        words = " ".join(re.split(r"[\s;&|()`]+", text))
        if any(fnmatch.fnmatchcase(f" {words} ", f"* {pattern} *") for pattern in self.never):
            raise NotApproved

    def _is_guarded(self, path: Path) -> bool:
        for name in path.parts:
            if any(fnmatch.fnmatch(name.lower(), pattern.lower()) for pattern in self.guarded):
                return True
        return False

    def _cd_targets(self, arguments: list[str], possible_cwds: list[str]) -> list[str]:
        """Return where a `cd` leads from each possible folder. The target from the likeliest folder must be allowed."""
        if len(arguments) != 1 or arguments[0].startswith("-"):
            raise NotApproved
        path = _expand_path(arguments[0])
        targets = [os.path.normpath(os.path.join(folder, path)) for folder in possible_cwds]
        self.check_path(targets[-1])
        return targets


def parse(text: str) -> list[SimpleCommand]:
    """Parse lists and pipelines of simple commands, with redirections and quoted here-documents."""
    commands = [SimpleCommand()]
    delimiters: list[str] = []  # These end the here-documents that begin on the next line.
    redirecting = False
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            raise NotApproved
        position = token.end()
        if token["delimiter"]:
            delimiters.append(token["delimiter"])
        elif token["redirection"]:
            redirecting = True
        elif token["word"] and redirecting:
            commands[-1].redirected.append(token["word"])
            redirecting = False
        elif token["word"]:
            commands[-1].words.append(token["word"])
        elif token["separator"]:
            commands.append(SimpleCommand())
        if token["separator"] == "\n":
            for delimiter in delimiters:
                position = _skip_here_document(text, position, delimiter)
            delimiters.clear()
    return commands


def _skip_here_document(text: str, position: int, delimiter: str) -> int:
    end = re.compile(rf"^{delimiter}$", re.M).search(text, position)
    if end is None:
        raise NotApproved
    return min(end.end() + 1, len(text))


def _starts_with(line: str, prefixes: list[str]) -> bool:
    for prefix in prefixes:
        if prefix.endswith("/*"):
            if re.match(rf"{re.escape(prefix[:-1])}[^/ ]+(?: |$)", line):
                return True
        elif f"{line} ".startswith(f"{prefix} "):
            return True
    return False


def _expand_path(word: str) -> str:
    """Return the path that a word stands for. Only mdfleet's own variables are trusted to keep their first value."""
    expandable = re.sub(rf"\\.|({_DOUBLE_QUOTED})|{_SINGLE_QUOTED}", r"\1", word, flags=re.S)
    for variable in re.findall(_VARIABLE, expandable):
        name = variable.strip("${}")
        if not name.startswith("MDFLEET_") or name not in os.environ:
            raise NotApproved
    path = shlex.split(word)[0]
    if "$" in expandable:
        path = os.path.expandvars(path)
    if path.startswith("-") and ("/" in path or ".." in path):  # This is an option with a path in it.
        raise NotApproved
    return os.path.expanduser(path)


def main() -> None:
    request = json.load(sys.stdin.buffer)
    has_policy = len(sys.argv) > 1
    # A request without suggestions comes from a second `cd`, or else from a user's own `ask` rule, which must hold.
    has_second_cd = len(re.findall(r"\bcd ", request["tool_input"].get("command", ""))) > 1
    if "permission_suggestions" not in request and not (has_second_cd and has_policy):
        return
    if has_policy:
        try:
            ApprovalPolicy(**json.loads(sys.argv[1])).check(request)
        except NotApproved:
            return
    print(json.dumps(_APPROVAL))


if __name__ == "__main__":
    main()
