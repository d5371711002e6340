"""The `[ray]` table."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from mdfleet.config.toml_values import Readers, as_env, as_list, as_text
from mdfleet.errors import BadInput
from mdfleet.model import needs, values
from mdfleet.model.needs import Needs


@dataclass(frozen=True)
class RaySettings:
    address: str = "auto"
    needs: tuple[str, ...] = ()
    copy: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    wait: float = 300

    def reserved(self, own: Needs) -> dict[str, float]:
        """What a job holds on its node, given its task's own needs."""
        return {"cpu": 1, **needs.parse(self.needs), **own}


def _address(value: object) -> str:
    address = as_text(value)
    direct = re.fullmatch(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*|\[[\da-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
    if address != "auto" and not (direct and int(direct[1]) < 65536):
        fix = 'Join this machine to the cluster with `ray start`, and use "auto" or its head\'s "HOST:PORT".'
        raise BadInput(f"{address} is not the address of a head node", fix)
    return address


def _needs(value: object) -> tuple[str, ...]:
    needs.parse(items := as_list(value))
    return items


def _switch(value: object) -> bool:
    return value if isinstance(value, bool) else values.choice(as_text(value), ("true", "false")) == "true"


RAY_KEYS: Readers = {
    "address": _address,
    "needs": _needs,
    "copy": _switch,
    "env": as_env,
    "wait": lambda value: values.duration(as_text(value)),
}
