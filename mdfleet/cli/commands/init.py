from __future__ import annotations

import shlex
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mdfleet.api import settings as settings_api
from mdfleet.cli.common import refuse_inside_run, say, warn
from mdfleet.cli.render.toml_text import as_toml
from mdfleet.config import locate
from mdfleet.config.editor import explicit_keys
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.errors import MdfleetError
from mdfleet.git.repository import Repository
from mdfleet.store import create
from mdfleet.store.audit import history
from mdfleet.store.board import Board
from mdfleet.system.login import login_name

if TYPE_CHECKING:
    from mdfleet.onboarding.sandbox_choice import Choice


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--auto", is_flag=True, help="Also work out the settings, try the sandbox, and prove that the check works."
)
@click.option("--global", "central", is_flag=True, help="Make the central queue, which serves many repositories.")
def init(folder: Path | None, auto: bool, central: bool) -> None:
    """Make a queue in this repository.

    DIR is another repository, or another folder for the queue. Safe to repeat. It adopts a queue that came with a
    clone, and restores one that was deleted. --auto never changes a key that is set, and exits with 1 if the proof
    fails.

    \b
      mdfleet init --auto
      mdfleet init fleet-queue
      mdfleet init --global
    """
    refuse_inside_run()
    if folder and central:
        raise click.UsageError("--global takes no DIR; set MDFLEET_HOME to move the central queue.")
    created = create.init(folder, central, login_name(), with_target=not auto)
    board = created.board
    _print_outcome(created)
    project = load_config(board.layout).project
    choice = None
    if auto:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # As for Ctrl-C, the check is ended and cleaned up.
        project, choice = _write_missing_settings(board)

    settings = load_config(board.layout).settings.for_repo(project)
    say(f"Agent: {settings.agent}. Work lands on: {settings.target or 'the branch that is checked out'}.")
    for mistake in settings_api.likely_mistakes(board.layout):
        warn(f"Warning: {mistake}")
    if project and settings.target:
        _mention_other_branches(Repository(project), settings.target, auto)
    if not settings.check:
        check = shlex.quote(created.suggested_check or "make test")
        warn(f"Warning: no check is set, so work would land unchecked. Set one:\n  mdfleet config set check={check}")
    if not auto and not settings.allow and settings.sandbox is not True:
        say("`mdfleet init --auto` works out the check, the setup and what agents may run, and proves them.")
    if choice and project and not _prove_check(board.layout, project, choice):
        warn("The settings are kept. After a change, `mdfleet doctor` runs the proof again.")
        sys.exit(1)
    if auto and project:
        _suggest_max_checks(board.layout, project)

    todo = board.layout.root / "todo"
    if todo.is_relative_to(Path.cwd()):
        todo = todo.relative_to(Path.cwd())
    say(f"Next: run `mdfleet run`, and drop a .md file into {todo}/")


def _print_outcome(created: create.InitResult) -> None:
    layout = created.board.layout
    if created.how == "kept":
        say(f"The queue at {layout.root} is ready.")
    else:
        say(f"{created.how.title()} the queue at {layout.root}")
    if created.how == "restored":
        say(f"To start afresh instead, delete it and its mirror, {layout.state_dir}, and run init again.")


def _write_missing_settings(board: Board) -> tuple[str, Choice]:
    """Work out and write the settings that are not set. Return the path of their repository, and the choice."""
    from mdfleet.cli.render import findings
    from mdfleet.onboarding import sandbox_choice

    config = load_config(board.layout)
    if config.problems:
        raise MdfleetError(config.problems[0], "Then run `mdfleet init --auto` again.")
    project = config.project or str(locate.project_of(Path.cwd()) or "")
    if not project:
        raise MdfleetError("--auto needs a repository to look at", "Run it inside one.")
    repo = Repository(project)
    repo.git("rev-parse")  # If git refuses the repository, this raises an error with git's own explanation.
    already_set = explicit_keys(board.layout, project)
    target = config.settings.for_repo(project).target or repo.default_branch() or repo.current_branch()
    if not target:
        raise MdfleetError("no branch is checked out", "Name the one to land on: mdfleet config set target=BRANCH")
    choice = sandbox_choice.choose(board.layout, repo, target, already_set, findings.show_running)
    proposal = choice.proposal

    say(f"Found: {', '.join(proposal.toolchains) or 'no toolchain that mdfleet knows'}.")
    if not proposal.settings:
        say("No setting is missing.")
        return project, choice
    prefix = _key_prefix(board.layout, project)
    changes = {prefix + key: as_toml(value) for key, value in proposal.settings.items()}
    settings_api.write(board, changes, login_name())
    history.commit(board)
    say(f"Wrote to {board.layout.settings.name}:")
    for key, value in changes.items():
        say(f"  {key} = {value}")
    return project, choice


def _key_prefix(layout: Layout, project: str) -> str:
    """A queue without a project of its own keeps each repository's settings in a table."""
    if load_config(layout).project:
        return ""
    return f"repos.{as_toml(project)}."


def _suggest_max_checks(layout: Layout, project: str) -> None:
    from mdfleet.cli.render import findings
    from mdfleet.doctor.diagnostics import TopicFinding
    from mdfleet.onboarding import max_checks

    settings = load_config(layout).settings.for_repo(project)
    key = f"{_key_prefix(layout, project)}max_checks"
    finding = max_checks.suggest(Path(project), settings, max_checks.Machine.this_one(), key)
    if finding:
        findings.show([TopicFinding("merge queue", finding)])


def _prove_check(layout: Layout, project: str, choice: Choice) -> bool:
    """Print doctor's trial of the check, and run it if that is still to do. Return whether it found no problem."""
    from mdfleet.cli.render import findings
    from mdfleet.doctor.diagnostics import TopicFinding, prove_check
    from mdfleet.doctor.finding import PROBLEM

    findings.show(TopicFinding("sandbox", reason) for reason in choice.reasons)
    if choice.proof is None:
        settings = load_config(layout).settings.for_repo(project)
        levels = findings.show(prove_check(layout, project, settings, findings.show_running))
    else:
        levels = findings.show(choice.proof)
    return not levels[PROBLEM]


def _mention_other_branches(repo: Repository, target: str, auto: bool) -> None:
    """Tell the user if the target is not the main branch, or if `--auto` did not choose the current branch."""
    default = repo.default_branch()
    current = repo.current_branch()
    if repo.remote_target(target):
        return
    if default and target != default:
        fix = f"mdfleet config set target={shlex.quote(default)}"
        warn(f"Warning: {target} is not the repository's main branch. To land on {default} instead: {fix}")
    elif auto and current and target != current:
        say(f"You are on {current}. To land there instead: mdfleet config set target={shlex.quote(current)}")
