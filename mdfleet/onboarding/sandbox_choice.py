"""Decide whether `init --auto` turns the sandbox on: it must start, and must not make the proof fail."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mdfleet.agents import registry
from mdfleet.config.layout import Layout
from mdfleet.config.loader import load_config
from mdfleet.config.settings import REPO_KEYS, Settings
from mdfleet.doctor.check import FailedCommand, ShowRunning
from mdfleet.doctor.diagnostics import TopicFinding, prove_check
from mdfleet.doctor.finding import OK, PROBLEM, WARNING, Finding
from mdfleet.doctor.sandbox import describe_machine
from mdfleet.git.repository import Repository
from mdfleet.onboarding import auto_settings
from mdfleet.onboarding.auto_settings import Proposal
from mdfleet.sandbox import support

_ON = "the sandbox is on: agents, `setup` and checks may run anything, and cannot change your files"
_AGENTS_OWN = "the agent's own sandbox is on, since mdfleet's needs Linux. It does not cover `setup` and checks"
_TRY_AGAIN = "Then run `mdfleet init --auto` again, or decide against the sandbox: mdfleet config set sandbox=false"


@dataclass(frozen=True)
class Choice:
    proposal: Proposal
    reasons: Sequence[Finding] = ()  # These tell the user why the sandbox is on, or why it is not.
    proof: Sequence[TopicFinding] | None = None  # This is None if the proposal has yet to be proved.


def choose(layout: Layout, repo: Repository, target: str, already_set: dict[str, object], show: ShowRunning) -> Choice:
    """Nothing is written here, so a supervisor that is running never sees settings that turn out not to work."""
    project = str(repo.root)
    settings = load_config(layout).settings.for_repo(project)
    if "sandbox" in already_set and settings.sandbox is not True:
        return Choice(auto_settings.propose(repo, target, already_set))
    try:
        machine = support.probe(layout.home)
    except support.SandboxUnavailable as error:
        return _without_bubblewrap(auto_settings.propose(repo, target, already_set), settings, error)

    def prove(proposal: Proposal) -> Choice:
        values = {key: REPO_KEYS[key](value) for key, value in proposal.settings.items()}
        return Choice(proposal, proof=list(prove_check(layout, project, replace(settings, **values), show)))

    sandboxed = _prove_sandboxed(auto_settings.propose(repo, target, already_set, machine), prove)
    if settings.sandbox is True:
        return sandboxed
    if _failures(sandboxed):
        unsandboxed = prove(auto_settings.propose(repo, target, already_set))
        is_worse = _severity(sandboxed) > _severity(unsandboxed)
        # While the check fails either way, nothing shows that a queue that is in use would work in the sandbox.
        is_unproved = "check" in already_set and any(failure.level is PROBLEM for failure in _failures(sandboxed))
        if is_worse or is_unproved:
            return replace(unsandboxed, reasons=[_why_left_off(_failures(sandboxed)[0])])
    return replace(sandboxed, reasons=_what_changes(settings, machine))


def _what_changes(settings: Settings, machine: support.Support) -> list[Finding]:
    changes = [Finding(OK, _ON)]
    if machine.no_overlays:
        changes.append(describe_machine(machine, is_on=True))
    for agent in settings.agents.values():
        if agent.type == "command":  # The proof starts no agent, and mdfleet does not know where this one writes.
            fix = f"If it keeps files elsewhere, name their folder in `allow` under [agents.{agent.name}]."
            changes.append(Finding(OK, f"{agent.name} can now write only to the project, caches and /tmp", fix))
    return changes


def _without_bubblewrap(proposal: Proposal, settings: Settings, error: support.SandboxUnavailable) -> Choice:
    if settings.sandbox is True:
        return Choice(proposal)  # The proof reports the error.
    agent = settings.find_agent(settings.agent.partition(":")[0])
    if sys.platform == "darwin" and agent and registry.create_adapter(agent.type).has_sandbox:
        proposal = replace(proposal, settings={**proposal.settings, "sandbox": "agent"})
        return Choice(proposal, [Finding(OK, _AGENTS_OWN)])
    return Choice(proposal, [Finding.from_error(error, WARNING, about="`sandbox` is not set")])


def _prove_sandboxed(proposal: Proposal, prove: Callable[[Proposal], Choice]) -> Choice:
    """The user's install may lack something that `setup` adds, such as the test tools. Then `setup` is not skipped."""
    choice = prove(proposal)
    if not _failures(choice) or "setup_outputs" not in proposal.settings:
        return choice
    settings = {key: value for key, value in proposal.settings.items() if key != "setup_outputs"}
    return min(choice, prove(replace(proposal, settings=settings)), key=_severity)


def _failures(choice: Choice) -> list[Finding]:
    findings = [finding for _, finding in choice.proof or ()]
    return [finding for finding in findings if finding.level is PROBLEM or isinstance(finding, FailedCommand)]


def _severity(choice: Choice) -> tuple[bool, int]:
    failures = _failures(choice)
    return any(failure.level is PROBLEM for failure in failures), len(failures)


def _why_left_off(failure: Finding) -> Finding:
    message = f"`sandbox` is not set, because with it {failure.message}"
    return Finding(WARNING, message, f"{(failure.fix or '').rstrip('.')}. {_TRY_AGAIN}", failure.detail)
