"""`needs`: what a check or a measurement must have to itself, as in `gpu` or `cpu:4`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from mdfleet.errors import BadInput
from mdfleet.model import values

Needs = Mapping[str, float]  # memory is in bytes

# Every machine has these, so they need not be listed under [resources]. Only a cluster rations them unasked.
EVERYWHERE = ("cpu", "memory")


def parse(items: Iterable[str]) -> dict[str, float]:
    return dict(map(_one, items))


def shown(needs: Needs) -> str:
    amounts = {name: f"{n / 1024**3:.3g}GB" if name == "memory" else f"{n:g}" for name, n in needs.items()}
    return ", ".join(f"{name}:{amount}" for name, amount in amounts.items())


def _one(item: str) -> tuple[str, float]:
    """A name may have colons of its own, as Ray's `accelerator_type:A100` does."""
    match = re.fullmatch(r"(.+?)\s*[:=]\s*([-\d.]+\s*(?:[kmgt]i?b?)?)", item, re.I)
    name, typed = match.groups() if match else (item, "1")
    name = name.lower() if name.lower() in (*EVERYWHERE, "gpu") else name
    if name == "memory" and match and typed[-1].isalpha():
        return name, values.size(typed)
    amount = float(typed) if re.fullmatch(r"\d{1,9}|0?\.\d{1,4}", typed) else 0
    if not amount or name == "memory" or re.search("^$|[:=]$|^(cpu|gpu|memory)[:=]", name, re.I):
        raise BadInput(f"“{item}” is not a need", "Write it like gpu, cpu:4, gpu:0.5 or memory:8GB.")
    return name, amount
