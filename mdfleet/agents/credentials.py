"""Which credentials and addresses a run gets, from the shell, the agent's `env` and its account's `env`.

A key and an address that are set in the same place belong together: a run gets both, or neither. An account that has a
credential of its own gets no other. The rules hold for every agent, since any program may start another.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

Env = Mapping[str, str]


@dataclass(frozen=True)
class Vendor:
    """The variables that choose who serves one vendor's models, and who pays."""

    keys: tuple[str, ...] = ()  # These bill by the token, so they are never inherited from the shell.
    gateway_keys: tuple[str, ...] = ()  # These are the `keys` that are of no use without an address.
    addresses: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()  # These may hold a gateway's secret, so they go only with their address.
    logins: tuple[str, ...] = ()  # These stand in for a stored login.
    switches: tuple[str, ...] = ()  # These select a cloud, which bills by the token with credentials of its own.
    folders: Env = field(default_factory=dict)  # Each of these names a folder, with the file there that is the login.

    @property
    def credentials(self) -> tuple[str, ...]:
        return *self.keys, *self.logins, *self.switches

    def gateway_keys_in(self, env: Env) -> list[str]:
        """Return the keys in `env` that go with an address there."""
        return given(env, self.gateway_keys) or given(env, self.keys)


ANTHROPIC = Vendor(
    keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    gateway_keys=("ANTHROPIC_AUTH_TOKEN",),
    addresses=("ANTHROPIC_BASE_URL",),
    headers=("ANTHROPIC_CUSTOM_HEADERS",),
    logins=("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "CLAUDE_SECURESTORAGE_CONFIG_DIR"),
    switches=(
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_MANTLE",
        "CLAUDE_CODE_USE_ANTHROPIC_AWS",
        "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
        "ANTHROPIC_PROFILE",
        "ANTHROPIC_FEDERATION_RULE_ID",
    ),
    folders={"CLAUDE_CONFIG_DIR": ".credentials.json", "HOME": ".claude/.credentials.json"},
)
OPENAI = Vendor(
    keys=("CODEX_API_KEY", "OPENAI_API_KEY"),
    addresses=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    headers=("OPENAI_CUSTOM_HEADERS",),
    logins=("CODEX_ACCESS_TOKEN",),
    switches=("OPENAI_FEDERATION_RULE_ID",),
    folders={"CODEX_HOME": "auth.json", "HOME": ".codex/auth.json"},
)
GOOGLE = Vendor(
    keys=("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    addresses=("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
    headers=("GEMINI_CLI_CUSTOM_HEADERS",),
    logins=("GOOGLE_CLOUD_ACCESS_TOKEN",),
    switches=("GOOGLE_GENAI_USE_VERTEXAI", "GEMINI_CLI_USE_COMPUTE_ADC"),
    folders={"GEMINI_CLI_HOME": ".gemini/oauth_creds.json", "HOME": ".gemini/oauth_creds.json"},
)
OPENROUTER = Vendor(keys=("OPENROUTER_API_KEY",))
OPENCODE = Vendor(
    logins=("OPENCODE_AUTH_CONTENT",),
    folders={"XDG_DATA_HOME": "opencode/auth.json", "HOME": ".local/share/opencode/auth.json"},
)
VENDORS = (ANTHROPIC, OPENAI, GOOGLE, OPENROUTER, OPENCODE)


def combine(shell: Env, agent: Env, account: Env, one_of_several: bool) -> dict[str, str]:
    """Return the three sets of variables as one. `one_of_several` is whether the agent has other accounts."""
    for vendor in VENDORS:
        # A login may be in a keychain, where it cannot be seen. So among several accounts, a folder counts as a login.
        account_has_login = _has_login(vendor, account) or (one_of_several and bool(given(account, vendor.folders)))
        agent = _override(vendor, agent, account, _not_from_agent(vendor, agent, account, account_has_login))
        configured = {**agent, **account}
        has_login = account_has_login or _has_login(vendor, configured)
        shell = _override(vendor, shell, configured, _not_from_shell(vendor, shell, configured, has_login))

    env = {**shell, **agent, **account}
    for vendor in VENDORS:
        for name in (*vendor.credentials, *vendor.addresses):
            if env.get(name) == "":  # An empty value means none, but some programs would try to use it.
                del env[name]
    return env


def given(env: Env, names: Iterable[str]) -> list[str]:
    """Return those of the names that are set, and not switched off."""
    return [name for name in names if env.get(name, "").lower() not in ("", "0", "false")]


def _not_from_agent(vendor: Vendor, agent: Env, account: Env, has_login: bool) -> list[str]:
    """Return the variables of the agent's `env` that this account must not get."""
    withheld: list[str] = []
    agent_keys = given(agent, vendor.keys)
    if has_login:
        withheld += vendor.logins
    if _changes_address(vendor, agent, account):
        withheld += vendor.keys
    if given(account, vendor.credentials) or any(key in account for key in agent_keys):
        withheld += [*vendor.keys, *vendor.logins]
        has_key_for_same_gateway = given(account, [*agent_keys, *vendor.gateway_keys])
        if agent_keys and not has_key_for_same_gateway:
            withheld += vendor.addresses
    return withheld


def _not_from_shell(vendor: Vendor, shell: Env, configured: Env, has_login: bool) -> list[str]:
    """Return the exported variables that a run with the `configured` variables must not get."""
    withheld = list(vendor.keys)
    exported_keys = {shell[key] for key in vendor.gateway_keys_in(shell)}
    if any(configured.get(key) in exported_keys for key in vendor.keys):
        return withheld  # The settings pass the shell's key on, so all that goes with it passes too.
    if exported_keys and not given(configured, vendor.gateway_keys):
        withheld += vendor.addresses
    if has_login or given(configured, vendor.credentials):
        withheld += [*vendor.logins, *vendor.switches]
    if has_login:
        withheld += [name for name in vendor.folders if name != "HOME"]
    return withheld


def _override(vendor: Vendor, outer: Env, inner: Env, withheld: list[str]) -> dict[str, str]:
    """Return `outer` without the withheld variables, and without its headers if requests now go elsewhere."""
    kept = {name: value for name, value in outer.items() if name not in withheld}
    final = {**kept, **inner}
    if any(final.get(name) != outer[name] for name in given(outer, vendor.addresses)):
        return {name: value for name, value in kept.items() if name not in vendor.headers}
    return kept


def _changes_address(vendor: Vendor, outer: Env, inner: Env) -> bool:
    return any(name in inner and inner[name] != outer[name] for name in given(outer, vendor.addresses))


def _has_login(vendor: Vendor, env: Env) -> bool:
    return any(os.path.exists(os.path.join(env[name], vendor.folders[name])) for name in given(env, vendor.folders))
