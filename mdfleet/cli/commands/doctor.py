"""`mdfleet doctor`: print the findings as text or JSON."""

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
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.cli.common import json_option, print_json, queue_option, refuse_inside_run, say
from mdfleet.config.layout import Layout
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, Level

if TYPE_CHECKING:
    from mdfleet.doctor.diagnostics import Diagnostics, TopicFinding

_COLOURS = {OK: "green", WARNING: "yellow", PROBLEM: "red"}
_INDENT = " " * 11
_TRAILING_COMMAND = re.compile(r"(?:^|(?<=: ))(?:mdfleet|git) .*")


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
    from mdfleet.doctor.diagnostics import Diagnostics

    refuse_inside_run()
    _interrupt_on_sigterm()
    diagnostics = Diagnostics(quick, _show_running_command)
    if as_json:
        levels = _print_json_report(diagnostics)
    else:
        levels = _print_findings(diagnostics.run())
        counts = [words.plural(levels[level], level) for level in (PROBLEM, WARNING) if levels[level]]
        summary = ", ".join(counts) or "All is well"
        say(f"\n{summary}.")
    if levels[PROBLEM]:
        sys.exit(1)


def prove(layout: Layout, project: str) -> bool:
    """Run and print only the trial of the check, for `init --auto`. Return whether it found no problem."""
    from mdfleet.doctor.diagnostics import prove_check

    _interrupt_on_sigterm()
    levels = _print_findings(prove_check(layout, project, _show_running_command))
    return not levels[PROBLEM]


def _interrupt_on_sigterm() -> None:
    """Treat SIGTERM like Ctrl-C, so that a running check is ended and its worktree is removed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _show_running_command(command: str | None) -> None:
    """On a terminal, show a status line while a command runs. None clears the line."""
    if not sys.stderr.isatty():
        return
    click.echo("\r\x1b[K", nl=False, err=True)
    if command:
        click.echo(f"Running `{words.one_line(command, 40)}`… ", nl=False, err=True)


def _print_json_report(diagnostics: Diagnostics) -> Counter[Level]:
    from mdfleet.doctor.context.audit import METHOD

    found = list(diagnostics.run())
    levels = Counter(finding.level for _, finding in found)
    print_json(
        {
            "ok": not levels[PROBLEM],
            "findings": [{"topic": topic, **asdict(finding)} for topic, finding in found],
            "context": {"method": METHOD, "audits": [asdict(audit) for audit in diagnostics.audits]},
        }
    )
    return levels


def _print_findings(findings: Iterable[TopicFinding]) -> Counter[Level]:
    """Print the findings under their topics as they arrive, and count them by level."""
    from mdfleet.doctor.context.audit import METHOD

    levels: Counter[Level] = Counter()
    for topic, group in groupby(findings, lambda found: found.topic):
        click.secho(topic.title(), bold=True)
        if topic == "context":
            click.secho(_wrap(METHOD, "  ", "  "), dim=True)
        for _, finding in group:
            levels[finding.level] += 1
            _print_finding(finding)
    return levels


def _print_finding(finding: Finding) -> None:
    label = click.style(f"  {finding.level:<9}", _COLOURS[finding.level])
    click.echo(label + _wrap(finding.message, _INDENT, _INDENT).lstrip())
    if finding.detail:
        say(textwrap.indent(words.printable(finding.detail), _INDENT + "  "))
    if finding.fix:
        say(_format_fix(finding.fix))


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
