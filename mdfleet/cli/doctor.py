"""`doctor`."""

from __future__ import annotations

import re
import shutil
import signal
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby
from typing import Any

import click

from mdfleet import words
from mdfleet.cli.common import json_option, only_people, print_json, queue_option, say
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, Level
from mdfleet.store.board import Board

_COLOURS = {OK: "green", WARNING: "yellow", PROBLEM: "red"}
_INDENT = " " * 11
_COMMAND = re.compile(r"(?:^|(?<=: ))(?:mdfleet|git) .*")


@click.command()
@queue_option
@click.option("--quick", is_flag=True, help="Do not run `setup` and the check.")
@json_option
def doctor(quick: bool, as_json: bool) -> None:
    """Find what would stop the fleet or waste tokens, with the fixes.

    It looks at the queue, git, each agent and how it pays, lanes, disk, and the instructions that each run loads, and
    runs the check in a clean worktree: as it is, and with the sources broken. It starts no model. It exits with 1 only
    if there is a problem.

    \b
      mdfleet doctor
      mdfleet doctor --quick --json
    """
    from mdfleet.doctor.context import METHOD
    from mdfleet.doctor.examination import Examination

    only_people()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as for Ctrl-C, the check is ended and cleared away
    examination = Examination(quick, _running)
    if as_json:
        found = list(examination.findings())
        levels = Counter(finding.level for _, finding in found)
        print_json(
            {
                "ok": not levels[PROBLEM],
                "findings": [{"topic": topic, **asdict(finding)} for topic, finding in found],
                "context": {"method": METHOD, "audits": list(map(asdict, examination.audits))},
            }
        )
    else:
        levels = _show(examination.findings(), notes={"context": METHOD})
        counts = [words.plural(levels[level], level) for level in (PROBLEM, WARNING) if levels[level]]
        say(f"\n{', '.join(counts)}." if counts else "\nAll is well.")
    if levels[PROBLEM]:
        sys.exit(1)


def prove(board: Board, project: str) -> bool:
    """Only the part that runs the check, for `init --auto`. Returns whether it found no problem."""
    from mdfleet.doctor.examination import proof_alone

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return not _show(proof_alone(board, project, _running), notes={})[PROBLEM]


def _running(command: str | None) -> None:
    """A line that stays only while the command runs."""
    if sys.stderr.isatty():
        line = f"Running `{words.one_line(command, 40)}`… " if command else ""
        click.echo(f"\r\x1b[K{line}", nl=False, err=True)


def _show(findings: Iterable[tuple[str, Finding]], notes: dict[str, str]) -> Counter[Level]:
    levels: Counter[Level] = Counter()
    for topic, group in groupby(findings, lambda pair: pair[0]):
        click.secho(topic.title(), bold=True)
        if topic in notes:
            click.secho(_wrapped(notes[topic], "  ", "  "), dim=True)
        for _, finding in group:
            levels[finding.level] += 1
            label = click.style(f"  {finding.level:<9}", _COLOURS[finding.level])
            click.echo(label + _wrapped(finding.message, _INDENT, _INDENT).lstrip())
            if finding.detail:
                say(textwrap.indent(words.printable(finding.detail), _INDENT + "  "))
            if finding.fix:
                say(_fix(finding.fix))
    return levels


def _fix(text: str) -> str:
    """A command at its end is never broken, so that it can be pasted."""
    first, rest = f"{_INDENT}→ ", f"{_INDENT}  "
    whole, command = _wrapped(text, first, rest), _COMMAND.search(text)
    if not (command and "\n" in whole):
        return whole
    prose = text[: command.start()]
    return f"{_wrapped(prose, first, rest)}\n{rest}{command[0]}" if prose else first + text


def _wrapped(text: str, first: str, rest: str) -> str:
    """Piped output is not wrapped, so that it can be searched."""
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 10_000
    whole_words: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(words.one_line(text, 2000), width, initial_indent=first, subsequent_indent=rest, **whole_words)
