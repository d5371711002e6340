"""The agents and accounts on which a task may run."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from mdfleet.config.agent_settings import Account, AgentSettings
from mdfleet.config.resolved import ResolvedSettings


@dataclass(frozen=True)
class Assignment:
    agent: AgentSettings
    account: Account
    model: str | None

    @property
    def key(self) -> str:
        """The account's name in messages and in `accounts.json`."""
        if self.account.name == Account.name:
            return self.agent.name
        return f"{self.agent.name}/{self.account.name}"

    @property
    def env(self) -> dict[str, str]:
        """The variables that the settings name, as they are written there."""
        return {**self.agent.env, **self.account.env}

    @property
    def allows_overage(self) -> bool:
        if self.account.overage is None:
            return self.agent.overage
        return self.account.overage

    def __str__(self) -> str:
        return f"{self.key} ({self.model})" if self.model else self.key


def choices(resolved: ResolvedSettings) -> Iterator[Assignment]:
    """In order of preference: the task's agent on each of its accounts, then its fallbacks on theirs, and so on."""
    pending = deque([(resolved.agent, resolved.model)])
    seen = {resolved.agent.name}
    while pending:
        agent, model = pending.popleft()
        for account in agent.accounts:
            yield Assignment(agent, account, model)
        for entry in agent.fallback:
            name, _, fallback_model = entry.partition(":")
            fallback = resolved.settings.find_agent(name)
            if fallback and name not in seen:
                seen.add(name)
                pending.append((fallback, fallback_model or fallback.model))
