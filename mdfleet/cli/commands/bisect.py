from __future__ import annotations

import signal
import sys
from typing import TYPE_CHECKING

import click

from mdfleet import words
from mdfleet.cli import common

if TYPE_CHECKING:
    from mdfleet.api.bisect import Bisection

_OUTPUT_LINES = 15


# Options end at the command's first word, so that its own `--fix` or `--json` is never taken for mdfleet's.
@click.command(context_settings={"allow_interspersed_args": False})
@common.queue_option
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--good", metavar="REV", help="A commit on which it passes. By default one is searched for.")
@click.option("--target", metavar="BRANCH", help="The branch to search, instead of the one that tasks land on.")
@click.option("--repo", metavar="DIR", help="The repository to search, instead of this one.")
@click.option("--fix", is_flag=True, help="File a follow-up task, with COMMAND as its check.")
@click.option("--undo", is_flag=True, help="Revert the task that is found.")
@common.json_option
def bisect(
    command: tuple[str, ...],
    good: str | None,
    target: str | None,
    repo: str | None,
    fix: bool,
    undo: bool,
    as_json: bool,
) -> None:
    """Find the landed task that made a command fail.

    COMMAND runs on older commits in a clean worktree, as a check does. It may name a script that you have not
    committed. Exit code 125 skips a commit. This exits with 0 only if one commit is to blame.

    \b
      mdfleet bisect -- pytest -q tests/test_orders.py
      mdfleet bisect --fix -- python repro.py
      mdfleet bisect --good v1.2 -- 'make || exit 125; ./smoke-test'
    """
    from mdfleet.api.errors import BadUsage

    fleet = common.open_user_fleet()
    for ending in (signal.SIGTERM, signal.SIGHUP):  # As for Ctrl-C, the command is ended and its worktree deleted.
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    try:
        result = fleet.bisect(command, good=good, target=target, repo=repo, fix=fix, undo=undo, progress=common.warn)
    except BadUsage as error:
        raise click.UsageError(str(error)) from None

    if as_json:
        common.print_json(result)
    else:
        _show(result)
    if result.refused:
        common.warn(result.refused)
    elif result.filed:
        common.remind_to_run(fleet)
    if result.refused or not result.commit:
        sys.exit(1)


def _show(result: Bisection) -> None:
    common.print_section("Output", result.output.splitlines()[-_OUTPUT_LINES:])
    common.say(f"\n{result.message}")
    for suspect in result.suspects:
        who = f"task {suspect.task}" if suspect.task else f"by {suspect.author}"
        common.say(f"  {suspect.commit[:10]} {suspect.subject} ({who})")
    if result.skipped and result.runs > 1:
        common.say(f"{words.plural(len(result.skipped), 'commit')} could not be tested.")
    for note in result.notes:
        common.say(note)
    if result.commit and not result.filed and not result.refused:
        common.say("To file a task that mends it, add --fix.")
        if result.task:
            common.say("To revert it, add --undo.")
