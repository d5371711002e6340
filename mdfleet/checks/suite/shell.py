"""Splits a shell script into its simple commands, without running it. What it cannot make out, it passes over."""

from __future__ import annotations

import posixpath
import re
import shlex
from dataclasses import dataclass, field

# `shlex` alone does not tell a quoted `|` from a pipe, and takes the `#` of `$#` for a comment.
_TOKEN = re.compile(
    r"""(?x)
      (?P<comment>\#.*)
    | (?P<operator>&&|\|\||[$<]?\(|\d*>>?&?|&>|[;&|)`<\n])
    | (?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$(?!\()|[^\s;&|()<>`'"\\$])+
    """
)
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-? *['"]?(\w+)['"]?(.*)\n(?:.*\n)*?\t*\1$""", re.MULTILINE)
_OWN_FOLDER = re.compile(r"""\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)""")
# A path that starts with a variable, as in `$ROOT/check.sh`, is taken to start at the top of the repository.
_LEADING_VARIABLE = re.compile(r"^\$(?:\w+|\{\w+\}|\(.*\))(?=/|$)")
_TOP = "/@top"


@dataclass
class Command:
    """A program and its arguments, and the folder in which it runs, relative to the top of the repository."""

    folder: str
    words: list[str] = field(default_factory=list)
    output_is_read: bool = False  # Its output goes to a file or to another command, which is then the real test.


def split(script: str, folder: str, script_path: str = "") -> list[Command]:
    """List the commands of a script that starts in `folder`. `script_path` is the script's file, if it has one."""
    script = _HERE_DOCUMENT.sub(r"\2", script.replace("\\\n", " "))
    script = _OWN_FOLDER.sub(lambda _: f"{_TOP}/{posixpath.dirname(script_path)}", script)
    commands = [Command(folder)]
    outer_folders = []
    operator = ""
    for token in _TOKEN.finditer(script):
        command = commands[-1]
        if token["comment"]:
            continue
        if not token["operator"]:
            _add_word(commands, shlex.split(token[0])[0], operator)
            operator = ""
            continue
        operator = token[0]
        if ">" in operator or operator == "<":
            continue

        if command.words[:1] in (["cd"], ["pushd"]):
            folder = resolve(folder, command.words[-1])
        if operator.endswith("("):
            outer_folders.append(folder)
        elif operator == ")" and outer_folders:
            folder = outer_folders.pop()
        commands.append(Command(folder, output_is_read=operator in ("$(", "<(", "`")))
    return [command for command in commands if command.words]


def resolve(folder: str, word: str) -> str:
    """Return the path that a word names. One outside the repository starts with `/` or `..`."""
    path = posixpath.join(folder, _LEADING_VARIABLE.sub(_TOP, word))
    if path.startswith(_TOP):
        path = path.removeprefix(_TOP).lstrip("/")
    path = posixpath.normpath(path)
    if path == ".":
        return ""
    return path


def _add_word(commands: list[Command], word: str, after_operator: str) -> None:
    command = commands[-1]
    if ">" in after_operator:
        command.output_is_read |= after_operator in (">", ">>") and word != "/dev/null"
    elif after_operator != "<":
        command.words.append(word)
    if after_operator == "|" and word not in ("tee", "tail", "head", "cat"):
        commands[-2].output_is_read = True
