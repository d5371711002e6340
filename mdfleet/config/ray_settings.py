"""The `[ray]` table, which configures checks and measurements on a cluster."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from mdfleet.config import toml_values as toml
from mdfleet.config.toml_values import Readers
from mdfleet.errors import BadInput
from mdfleet.model import needs
from mdfleet.model.needs import Needs

_HOST_AND_PORT = re.compile(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*|\[[\da-fA-F:]+\]):(?P<port>\d{1,5})", re.ASCII)


@dataclass(frozen=True)
class RaySettings:
    """docs/cluster.md explains each key."""

    address: str = "auto"
    needs: tuple[str, ...] = ()
    copy: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    wait: float = 300

    def reserved(self, task_needs: Needs) -> dict[str, float]:
        """Return the resources that a job holds on its node."""
        return {"cpu": 1, **needs.parse(self.needs), **task_needs}


def _as_address(value: object) -> str:
    address = toml.as_text(value)
    match = _HOST_AND_PORT.fullmatch(address)
    if address == "auto" or (match and int(match["port"]) < 65536):
        return address
    fix = 'Join this machine to the cluster with `ray start`, and use "auto" or its head\'s "HOST:PORT".'
    raise BadInput(f"{address} is not the address of a head node", fix)


def _as_needs(value: object) -> tuple[str, ...]:
    """The needs are validated here, but kept as typed so that `config show` can print them."""
    items = toml.as_list(value)
    needs.parse(items)
    return items


RAY_KEYS: Readers = {
    "address": _as_address,
    "needs": _as_needs,
    "copy": toml.as_boolean,
    "env": toml.as_env,
    "wait": toml.as_duration,
}
