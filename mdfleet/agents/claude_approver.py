"""Claude Code's `PermissionRequest` hook: `python -I claude_approver.py [POLICY]`, with the request on standard input.

Claude Code asks a person before it edits a tool's settings, like `.npmrc`, and before an allowed command that has a
variable, a second `cd` or JSON in a here-document. Unattended, that is a denial. This approves such a request if it
keeps to the allowed commands and folders. It stays silent on all that it cannot read, so the denial stands.
Without a policy, which is for `full` permissions, it approves any request.

It imports only the standard library, because the run's environment points at the project and not at mdfleet.
"""

from __future__ import annotations

import fnmatch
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
    pass


@dataclass
class SimpleCommand:
    """Its words still have their quotes."""

    words: list[str] = field(default_factory=list)
    redirected: list[str] = field(default_factory=list)


@dataclass
class Policy:
    allowed: list[str]  # command prefixes, as in permissions.py
    never: list[str]  # patterns for the start of commands that stay refused
    file_utilities: list[str]
    folders: list[str]
    guarded: list[str]  # patterns for the names of files and folders that stay refused

    def check(self, request: dict[str, Any]) -> None:
        arguments = request["tool_input"]
        if request["tool_name"] != "Bash":
            self.check_path(os.path.join(request["cwd"], arguments.get("file_path") or arguments["notebook_path"]))
        elif arguments.get("dangerouslyDisableSandbox"):
            raise NotApproved
        else:
            self.check_shell(arguments["command"], request["cwd"])

    def check_shell(self, text: str, cwd: str) -> None:
        # A `cd` may fail, so a later path must be in bounds from every folder that it may start from.
        places = [cwd]
        for command in parse(text):
            words = command.words
            while words and _ASSIGNMENT.match(words[0]):
                words = words[1:]
            if not command.words and not command.redirected:
                continue
            line = " ".join(shlex.split(" ".join(words)))
            refused = any(fnmatch.fnmatchcase(f"{line} ", f"{pattern} *") for pattern in self.never)
            if refused or not _starts_with(line, self.allowed):
                raise NotApproved
            if words[0] == "cd":
                places = self._change_folder(words[1:], places)
                continue
            paths = command.redirected
            if _starts_with(line, self.file_utilities):
                paths = paths + words[1:]
            for word in paths:
                for place in places:
                    self.check_path(os.path.join(place, _literal(word)))

    def check_path(self, path: str) -> None:
        real = Path(os.path.realpath(path))
        for folder in map(os.path.realpath, self.folders):
            if real.is_relative_to(folder) and not self._is_guarded(real.relative_to(folder)):
                return
        if str(real) != os.devnull:
            raise NotApproved

    def _is_guarded(self, path: Path) -> bool:
        return any(fnmatch.fnmatch(name.lower(), pattern.lower()) for name in path.parts for pattern in self.guarded)

    def _change_folder(self, arguments: list[str], places: list[str]) -> list[str]:
        if len(arguments) != 1 or arguments[0].startswith("-"):
            raise NotApproved
        targets = [os.path.normpath(os.path.join(place, _literal(arguments[0]))) for place in places]
        self.check_path(targets[-1])
        return places + targets


def parse(text: str) -> list[SimpleCommand]:
    """Reads lists and pipelines of simple commands, with redirections and quoted here-documents."""
    commands = [SimpleCommand()]
    delimiters: list[str] = []  # of the here-documents that begin on the next line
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
        while token["separator"] == "\n" and delimiters:
            end = re.compile(rf"^{delimiters.pop(0)}$", re.M).search(text, position)
            if end is None:
                raise NotApproved
            position = min(end.end() + 1, len(text))
    return commands


def _starts_with(line: str, prefixes: list[str]) -> bool:
    for prefix in prefixes:
        if prefix.endswith("/*"):
            if re.match(rf"{re.escape(prefix[:-1])}[^/ ]+(?: |$)", line):
                return True
        elif f"{line} ".startswith(f"{prefix} "):
            return True
    return False


def _literal(word: str) -> str:
    """The path that a word stands for. Only mdfleet's own variables are taken to have their value from the start."""
    outside_quotes = re.sub(rf"\\.|({_DOUBLE_QUOTED})|{_SINGLE_QUOTED}", r"\1", word, flags=re.S)
    for variable in re.findall(_VARIABLE, outside_quotes):
        name = variable.strip("${}")
        if not name.startswith("MDFLEET_") or name not in os.environ:
            raise NotApproved
    path = shlex.split(word)[0]
    if "$" in outside_quotes:
        path = os.path.expandvars(path)
    if path.startswith("-") and ("/" in path or ".." in path):  # an option with a path in it
        raise NotApproved
    return os.path.expanduser(path)


def main() -> None:
    request = json.load(sys.stdin.buffer)
    # A request without suggestions comes from one of the user's own `ask` rules, which holds, or from a second `cd`.
    changes_folder = len(re.findall(r"\bcd ", request["tool_input"].get("command", ""))) > 1
    if "permission_suggestions" not in request and not (changes_folder and sys.argv[1:]):
        return
    if sys.argv[1:]:
        try:
            Policy(**json.loads(sys.argv[1])).check(request)
        except NotApproved:
            return
    print(json.dumps(_APPROVAL))


if __name__ == "__main__":
    main()
