from __future__ import annotations

import signal
import sys
from collections import Counter
from dataclasses import asdict

import click

from mdfleet import words
from mdfleet.cli import common


@click.command()
@common.queue_option
@click.option("--quick", is_flag=True, help="Do not run `setup` and the check.")
@common.json_option
def doctor(quick: bool, as_json: bool) -> None:
    """Find what would stop the fleet or waste tokens, with the fixes.

    It looks at the queue, git, each agent and how it pays, lanes, disk, and the instructions that each run loads, and
    runs the check in a clean worktree: as it is, and with the sources broken. It starts no model. It exits with 1 only
    if there is a problem.

    \b
      mdfleet doctor
      mdfleet doctor --quick --json
    """
    from mdfleet.cli.render import findings
    from mdfleet.doctor.context.audit import METHOD
    from mdfleet.doctor.diagnostics import Diagnostics
    from mdfleet.doctor.finding import PROBLEM, WARNING

    common.refuse_inside_run()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # As for Ctrl-C, the check is ended and cleaned up.
    diagnostics = Diagnostics()
    results = diagnostics.run(quick, findings.show_running)
    if as_json:
        found = [{"topic": topic, **asdict(finding)} for topic, finding in results]
        levels = Counter(finding["level"] for finding in found)
        context = {"method": METHOD, "audits": [asdict(audit) for audit in diagnostics.audits]}
        common.print_json({"ok": not levels[PROBLEM], "findings": found, "context": context})
    else:
        levels = findings.show(results)
        counts = [words.plural(levels[level], level) for level in (PROBLEM, WARNING) if levels[level]]
        summary = ", ".join(counts) or "All is well"
        common.say(f"\n{summary}.")
    if levels[PROBLEM]:
        sys.exit(1)
