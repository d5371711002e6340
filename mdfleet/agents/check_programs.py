"""The programs that a check runs, which an agent may then run with other arguments."""

from __future__ import annotations

import itertools
import os
import re
import shlex

_PYTHON_TOOLS = ("pytest", "mypy", "ruff", "flake8", "pylint", "black", "tox", "nox", "coverage")
# Every subcommand of these is everyday work. Of an unknown program, only the check's own subcommand is allowed.
_BUILD_TOOLS = (*_PYTHON_TOOLS, "make", "just", "npm", "pnpm", "yarn", "cargo", "go", "eslint", "jest", "vitest")
_INTERPRETER = re.compile(r"(?:ba|da|k|z)?sh|python[\d.]*|node|perl|ruby|php|java|npx|bunx|uvx|source|\.")
# With other arguments, these would run any program or reach beyond the worktree.
_EXACT_ONLY = (
    *("env", "eval", "exec", "command", "time", "timeout", "nice", "nohup", "flock", "xargs", "xvfb-run"),
    *("sudo", "ssh", "rsync", "curl", "wget", "docker", "podman", "git"),
    *("!", "{", "}", "if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done", "case", "esac"),
)
_ASSIGNMENT = re.compile(r"\w+=")
_PLAIN_WORD = re.compile(r"[\w./@:+-]+")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")


def prefixes(check: str) -> list[str]:
    """`pytest -q` gives `pytest` and `python -m pytest`; `sh verify.sh -v` gives `sh verify.sh`, and never `sh`."""
    found = []
    for words in _simple_commands(check):
        kept = _program(words)
        if not kept or not all(map(_PLAIN_WORD.fullmatch, kept)):
            continue
        found.append(" ".join(kept))
        tool = kept[-1]
        if tool in _PYTHON_TOOLS and (len(kept) == 1 or kept[1] == "-m"):
            found += [tool, f"python -m {tool}", f"python3 -m {tool}"]
    return found


def _simple_commands(check: str) -> list[list[str]]:
    """The words of each command in a list or pipeline, less the variables that are set for it."""
    if "<<" in check:  # the lines of a here-document are no commands
        return []
    lexer = shlex.shlex(check.replace("\\\n", " "), posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace = " \t"
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        return []
    commands = []
    for is_word, group in itertools.groupby(tokens, key=lambda token: bool(token.strip(";&|()\n"))):
        words = list(itertools.dropwhile(_ASSIGNMENT.match, group))
        if is_word and words and not words[0].isdigit():  # `2>&1` is split at its `&`
            commands.append(words)
    return commands


def _program(words: list[str]) -> list[str]:
    """The first words of a command, which say what runs. Empty if that cannot be told."""
    name = os.path.basename(words[0])
    if name in _EXACT_ONLY:
        return []
    if name in _BUILD_TOOLS:
        return words[:1]
    if name.startswith("python") and words[1:2] == ["-m"]:
        return _through_operand(words, 2)
    if _INTERPRETER.fullmatch(name):
        return _through_operand(words, 1)
    if words[1:2] in (["run"], ["exec"]):  # as in `uv run pytest`
        return _after_launcher(words)
    if words[1:] and _SUBCOMMAND.fullmatch(words[1]):
        return words[:2]
    return words[:1]


def _through_operand(words: list[str], position: int) -> list[str]:
    """Up to the script or module that an interpreter runs. An option in its place, like `-c`, could run anything."""
    if len(words) <= position or words[position].startswith("-"):
        return []
    return words[: position + 1]


def _after_launcher(words: list[str]) -> list[str]:
    for position, word in enumerate(words[2:], 2):
        if not word.startswith("-"):
            # After an option, an unknown word may be that option's value.
            if position > 2 and word not in _BUILD_TOOLS:
                return []
            launched = _program(words[position:])
            if launched:
                return words[:position] + launched
            break
    return []
