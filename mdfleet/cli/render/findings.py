"""Prints the findings of `doctor` and `init --auto`."""

from __future__ import annotations

import contextlib
import re
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from mdfleet import words
from mdfleet.cli.common import say
from mdfleet.doctor.context.audit import METHOD
from mdfleet.doctor.diagnostics import TopicFinding
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Level

_COLOURS = {OK: "green", WARNING: "yellow", PROBLEM: "red"}
_INDENT = " " * 11
_TRAILING_COMMAND = re.compile(r"(?:^|(?<=: ))(?:mdfleet|git) .*")
_CLEAR_LINE = "\r\x1b[K"


def show(findings: Iterable[TopicFinding]) -> Counter[Level]:
    """Print the findings under their topics as they arrive, and count them by level."""
    levels: Counter[Level] = Counter()
    for topic, group in groupby(findings, lambda found: found.topic):
        click.secho(topic.title(), bold=True)
        if topic == "context":
            click.secho(_wrap(METHOD, "  ", "  "), dim=True)
        for _, finding in group:
            levels[finding.level] += 1
            label = click.style(f"  {finding.level:<9}", _COLOURS[finding.level])
            click.echo(label + _wrap(finding.message, _INDENT, _INDENT).lstrip())
            if finding.detail:
                say(textwrap.indent(words.printable(finding.detail), _INDENT + "  "))
            if finding.fix:
                say(_format_fix(finding.fix))
    return levels


@contextlib.contextmanager
def show_running(command: str) -> Iterator[None]:
    """On a terminal, show a status line for as long as a slow command runs."""
    if not sys.stderr.isatty():
        yield
        return
    click.echo(f"{_CLEAR_LINE}Running `{words.one_line(command, 40)}`… ", nl=False, err=True)
    try:
        yield
    finally:
        click.echo(_CLEAR_LINE, nl=False, err=True)


def _format_fix(fix: str) -> str:
    """Wrap a fix. A command at its end stays on one line, so that it can be pasted."""
    first_indent = f"{_INDENT}→ "
    indent = f"{_INDENT}  "
    wrapped = _wrap(fix, first_indent, indent)
    command = _TRAILING_COMMAND.search(fix)
    if not command or "\n" not in wrapped:
        return wrapped
    prose = fix[: command.start()]
    if not prose:
        return first_indent + fix
    return f"{_wrap(prose, first_indent, indent)}\n{indent}{command[0]}"


def _wrap(text: str, first_indent: str, indent: str) -> str:
    width = 10_000  # Piped output is not wrapped, so that it can be searched.
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, 100)
    return textwrap.fill(
        words.one_line(text, 2000),
        width,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
