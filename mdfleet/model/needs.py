"""The `needs` key: the resources that a check or a measurement must have to itself, such as `gpu` or `cpu:4`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from mdfleet.errors import BadInput
from mdfleet.model import values

Needs = Mapping[str, float]  # Memory is in bytes.

# Every machine has these, so they need not be listed under [resources]. Unless listed, only a cluster limits them.
ON_EVERY_MACHINE = ("cpu", "memory")


def parse(items: Iterable[str]) -> dict[str, float]:
    return dict(map(_parse_need, items))


def format_needs(needs: Needs) -> str:
    """Format needs as a user would type them."""
    parts = []
    for name, amount in needs.items():
        if name == "memory":
            parts.append(f"memory:{amount / 1024**3:.3g}GB")
        else:
            parts.append(f"{name}:{amount:g}")
    return ", ".join(parts)


def _parse_need(item: str) -> tuple[str, float]:
    # A name may contain colons, as Ray's `accelerator_type:A100` does.
    match = re.fullmatch(r"(.+?)\s*[:=]\s*([-\d.]+\s*(?:[kmgt]i?b?)?)", item, re.I)
    name, amount = match.groups() if match else (item, "1")
    if name.lower() in (*ON_EVERY_MACHINE, "gpu"):
        name = name.lower()

    if name == "memory":
        if amount[-1].isalpha():
            return name, values.parse_size(amount)
    elif _is_valid_name(name) and re.fullmatch(r"\d{1,9}|0?\.\d{1,4}", amount) and float(amount) > 0:
        return name, float(amount)
    raise BadInput(f"“{item}” is not a need", "Write it like gpu, cpu:4, gpu:0.5 or memory:8GB.")


def _is_valid_name(name: str) -> bool:
    """`cpu:` and `cpu:many` are needs with a bad amount, not names."""
    return bool(name) and not re.search("[:=]$|^(cpu|gpu|memory)[:=]", name, re.I)
