"""The sandbox topic: whether the sandbox starts, what it shows of the checkout, and what it does not protect."""

from __future__ import annotations

from collections.abc import Iterator

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding, abbreviate_home
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import Unavailable
from mdfleet.sandbox import gaps, ignored_folders, secrets, support, users_install
from mdfleet.toolchains.conventions import is_virtualenv, makes_virtualenv

_MAX_NAMES = 12


def findings(inventory: Inventory) -> Iterator[Finding]:
    settings = inventory.config.settings
    modes = {settings.for_repo(repo).sandbox for repo in inventory.repo_paths} or {settings.sandbox}
    machine = inventory.sandbox
    if isinstance(machine, support.Support):
        yield describe_machine(machine, is_on=True in modes)
    elif True in modes:
        yield Finding.from_error(machine, PROBLEM, about="no run starts")
    elif "agent" not in modes:
        yield Finding.from_error(machine, OK, about="`sandbox` is off")
    if "agent" in modes:
        yield Finding(OK, 'with `sandbox = "agent"`, `setup`, checks and hooks are not sandboxed')
        yield from _own_sandboxes(inventory)
    for gap in gaps.find(inventory.config):
        yield Finding(WARNING, gap.message, gap.fix)

    for target in inventory.targets:
        in_repo = ""
        if len(inventory.targets) > 1:
            in_repo = f" in {abbreviate_home(target.repo.root)}"
        if target.settings.sandbox:
            yield from _ineffective_hide_entries(target, in_repo)
        if isinstance(machine, support.Support) and target.settings.sandbox is True:
            yield from _what_is_shown(target, in_repo)
            yield from _when_setup_runs(target, machine, in_repo)


def describe_machine(machine: support.Support, is_on: bool) -> Finding:
    if not is_on:
        return Finding(OK, "mdfleet's sandbox is off, and would start on this machine")
    if not machine.no_overlays:
        return Finding(OK, "the sandbox starts, and shows your ignored folders and package caches copy-on-write")
    message = (
        f"the sandbox starts, but has no overlays ({machine.no_overlays}). So your ignored folders are read-only, "
        "package caches start empty, and `setup` has to install the dependencies in each worktree"
    )
    fix = "Use bubblewrap 0.11 and Linux 5.11 or newer, with MDFLEET_HOME on a local file system such as ext4."
    return Finding(WARNING, message, fix)


def _own_sandboxes(inventory: Inventory) -> Iterator[Finding]:
    """Report each agent in use whose own sandbox cannot start."""
    in_use = {resolved.agent.name for resolved in inventory.settings_in_use if resolved.settings.sandbox == "agent"}
    accounts = {account.agent.name: account for account in inventory.accounts}
    for name in sorted(in_use):
        account = accounts[name]
        try:
            registry.create_adapter(account.agent.type).require_sandbox(inventory.run_environment(account))
        except Unavailable as error:
            yield Finding.from_error(error, PROBLEM, about=f"{name} cannot run")


def _ineffective_hide_entries(target: TargetBranch, in_repo: str) -> Iterator[Finding]:
    root = target.repo.root
    for entry in target.settings.hide:
        if entry.startswith("$") and "/" not in entry:  # This names a variable.
            continue
        matches = secrets.named_paths([entry], root)
        inside = [str(path.relative_to(root)) for path in matches if path.is_relative_to(root)]
        folders = tuple(f"{path}/" for path in inside)
        tracked = [path for path in target.tracked if f"{path}/".startswith(folders)]
        if tracked:
            message = f"`hide` names {words.listing(tracked, 3)}{in_repo}, which git's history still shows to agents"
            yield Finding(WARNING, message, "Keep what is secret out of the repository and its history.")
        elif not matches:
            fix = "Correct it, or take it out. A relative path starts at your checkout."
            yield Finding(WARNING, f"`hide` names {entry}, which matches nothing{in_repo}", fix)


def _what_is_shown(target: TargetBranch, in_repo: str) -> Iterator[Finding]:
    if target.shown_folders:
        yield Finding(OK, f"ignored folders that agents see{in_repo}: {_listing(target.shown_folders)}")
    builds = [path for path in target.shown_folders if _is_left_out_of_checks(target, path)]
    if builds:
        message = f"checks do not get your build output{in_repo}: {_listing(builds)}"
        yield Finding(OK, message, "If the check cannot build it, name it in `link`.")
    if target.not_shown:
        fix = "If the project needs one, name the file in `copy` or its folder in `link`."
        yield Finding(OK, f"ignored, and not in the sandbox{in_repo}: {_listing(target.not_shown)}", fix)


def _is_left_out_of_checks(target: TargetBranch, path: str) -> bool:
    return path not in target.settings.link and ignored_folders.is_build_output(target.repo.root, path)


def _when_setup_runs(target: TargetBranch, machine: support.Support, in_repo: str) -> Iterator[Finding]:
    settings = target.settings
    if not settings.setup:
        return
    if machine.no_overlays:
        has_venv = any(is_virtualenv(target.repo.root / path) for path in target.shown_folders)
        if has_venv and "pip install" in settings.setup and not makes_virtualenv(settings.setup):
            message = f"`setup` cannot install a new dependency{in_repo}, because your venv is read-only"
            yield Finding(WARNING, message, "Have `setup` make its own first, with `python3 -m venv`.")
    elif settings.setup_inputs and settings.setup_outputs:
        outdated = users_install.why_outdated(target.repo, settings)
        if outdated:
            fix = "Install the dependencies in your checkout, and tasks start with no install."
            yield Finding(OK, f"`setup` runs in each worktree{in_repo}, because {outdated}", fix)
        else:
            yield Finding(OK, f"`setup` is skipped{in_repo} while `setup_inputs` are as in your checkout")


def _listing(paths: list[str]) -> str:
    return words.listing(sorted(paths, key=lambda path: path.count("/")), _MAX_NAMES)
