"""The settings that promise more protection than they give. `mdfleet run` and `mdfleet doctor` both warn of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from mdfleet.agents import registry
from mdfleet.agents.protocol import Advice
from mdfleet.config.agent_settings import AgentSettings
from mdfleet.config.resolved import QueueConfig
from mdfleet.config.settings import Settings
from mdfleet.errors import MdfleetError

_TURN_ON = "Take the key out, or turn the sandbox on: mdfleet config set sandbox=true"


def find(config: QueueConfig) -> list[Advice]:
    """Look at the settings of each repository. A gap that the queue's own project has too is named only once."""
    lane_agents = [lane.agent for lane in config.lanes.values() if lane.agent]
    common = list(_gaps(config.settings.for_repo(config.project), lane_agents))
    found = list(common)
    for repo in config.settings.repos:
        for gap in _gaps(config.settings.for_repo(repo), lane_agents):
            if gap not in common:
                found.append(replace(gap, message=f"in {repo}, {gap.message}"))
    return found


def _gaps(settings: Settings, lane_agents: list[str]) -> Iterator[Advice]:
    if settings.sandbox is True:
        if settings.runner == "ray":
            fix = "Use nodes that hold nothing of value, or check here: mdfleet config set runner=local"
            yield Advice("Ray nodes have no sandbox, so checks and measurements run there without one", fix)
        return

    if not settings.sandbox:
        if settings.hide:
            yield Advice("`hide` has no effect, because the sandbox is off", _TURN_ON)
        if not settings.check_network:
            yield Advice("`check_network = false` has no effect, because the sandbox is off", _TURN_ON)
        return

    if settings.hide:
        message = 'with `sandbox = "agent"`, `hide` has no effect on variables, `setup`, checks and measurements'
        yield Advice(message, _TURN_ON)
    if not settings.check_network:
        yield Advice('`check_network = false` has no effect with `sandbox = "agent"`', _TURN_ON)
    for name in _agent_names(settings, lane_agents):
        if _lacks_own_sandbox(settings, name):
            fix = "Use another agent, or mdfleet's own sandbox: mdfleet config set sandbox=true"
            yield Advice(f'{name} has no sandbox of its own, so with `sandbox = "agent"` it runs without one', fix)


def _agent_names(settings: Settings, lane_agents: list[str]) -> list[str]:
    """List the agents that the settings choose, fall back on, or give a table."""
    choices = [settings.agent, *lane_agents]
    for name, agent in settings.agents.items():
        if agent != AgentSettings(name, type=name):
            choices += [name, *agent.fallback]
    return list(dict.fromkeys(choice.partition(":")[0] for choice in choices))


def _lacks_own_sandbox(settings: Settings, name: str) -> bool:
    """An agent that is unknown, or whose adapter does not load, cannot run at all."""
    agent = settings.find_agent(name)
    try:
        return agent is not None and not registry.create_adapter(agent.type).has_sandbox
    except MdfleetError:
        return False
