"""Works out which programs a check runs, so that an agent may run them with other arguments too."""

from __future__ import annotations

import itertools
import os
import re
import shlex

_PYTHON_TOOLS = ("pytest", "mypy", "ruff", "flake8", "pylint", "black", "tox", "nox", "coverage")
# Every subcommand of these tools is allowed. For an unknown program, only the check's own subcommand is.
_BUILD_TOOLS = (*_PYTHON_TOOLS, "make", "just", "npm", "pnpm", "yarn", "cargo", "go", "eslint", "jest", "vitest")
_INTERPRETER = re.compile(r"(?:ba|da|k|z)?sh|python[\d.]*|node|perl|ruby|php|java|npx|bunx|uvx|source|\.")
# These are allowed only as the check has them. With other arguments they could run anything or leave the worktree.
_EXACT_ONLY = (
    *("env", "eval", "exec", "command", "time", "timeout", "nice", "nohup", "flock", "xargs", "xvfb-run"),
    *("sudo", "ssh", "rsync", "curl", "wget", "docker", "podman", "git"),
    *("!", "{", "}", "if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done", "case", "esac"),
)
_OPERATORS = ";&|()\n"
_ASSIGNMENT = re.compile(r"\w+=")
_PLAIN_WORD = re.compile(r"[\w./@:+-]+")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")


def prefixes(check: str) -> list[str]:
    """Return the command prefixes that a check allows.

    `pytest -q` gives `pytest` and `python -m pytest`. `sh verify.sh -v` gives `sh verify.sh`, and never `sh`.
    """
    found = []
    for words in _simple_commands(check):
        program = _program_words(words)
        if not program or not all(_PLAIN_WORD.fullmatch(word) for word in program):
            continue
        found.append(" ".join(program))
        tool = program[-1]
        if tool in _PYTHON_TOOLS and (len(program) == 1 or program[1] == "-m"):
            found += [tool, f"python -m {tool}", f"python3 -m {tool}"]
    return found


def _simple_commands(check: str) -> list[list[str]]:
    """Split a shell list or pipeline into each command's words, without the variable assignments in front."""
    if "<<" in check:  # The lines of a here-document are not commands.
        return []
    lexer = shlex.shlex(check.replace("\\\n", " "), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace = " \t"
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:  # A quote is not closed.
        return []
    commands = []
    for is_word, group in itertools.groupby(tokens, key=lambda token: bool(token.strip(_OPERATORS))):
        words = list(itertools.dropwhile(_ASSIGNMENT.match, group))
        if is_word and words and not words[0].isdigit():  # `2>&1` is split at its `&`, which leaves a `1`.
            commands.append(words)
    return commands


def _program_words(words: list[str]) -> list[str]:
    """Return the first words of a command, which say what runs. Return no words if that is unclear."""
    name = os.path.basename(words[0])
    if name in _EXACT_ONLY:
        return []
    if name in _BUILD_TOOLS:
        return words[:1]
    if name.startswith("python") and words[1:2] == ["-m"]:
        return _words_up_to_script(words, 2)
    if _INTERPRETER.fullmatch(name):
        return _words_up_to_script(words, 1)
    if words[1:2] in (["run"], ["exec"]):  # This is a launcher, as in `uv run pytest`.
        return _launcher_words(words)
    if len(words) > 1 and _SUBCOMMAND.fullmatch(words[1]):
        return words[:2]
    return words[:1]


def _words_up_to_script(words: list[str], position: int) -> list[str]:
    """Include the script or module that an interpreter runs. An option in its place, like `-c`, could run anything."""
    if len(words) <= position or words[position].startswith("-"):
        return []
    return words[: position + 1]


def _launcher_words(words: list[str]) -> list[str]:
    """Include the launcher's options and the program that it launches."""
    for position, word in enumerate(words[2:], start=2):
        if word.startswith("-"):
            continue
        if position > 2 and word not in _BUILD_TOOLS:
            return []  # After an option, an unknown word may be that option's value.
        launched = _program_words(words[position:])
        if not launched:
            return []
        return words[:position] + launched
    return []
