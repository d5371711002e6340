"""Landing a chain of commits in few runs of a slow check."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def narrow(
    chain: Sequence[T],
    passes: Callable[[Sequence[T], Iterable[Sequence[T]]], bool],
    land: Callable[[Sequence[T]], bool],
) -> T | None:
    """Land each green part from the bottom up. Returns the one item that is left to be checked alone, if any.

    Whatever lies above that item is left for another batch, and so is everything once `land` returns False.
    `passes` is given a part, and the parts that it may be asked about later, the soonest first.
    """
    size = len(chain)
    while len(chain) > 1:
        part, rest = chain[:size], chain[size:]
        later = _lower_halves(part, rest) if rest else ()
        if passes(part, later):
            if not land(part) or not rest:
                return None
            chain = rest
        else:
            chain = part
        size = len(chain) // 2  # the chain is now known to end with a red commit
    return chain[0]


def _lower_halves(*chains: Sequence[T]) -> Iterator[Sequence[T]]:
    """Every part that bisecting these chains could check, breadth first."""
    pending = deque(chains)
    while pending:
        chain = pending.popleft()
        half = len(chain) // 2
        if half:
            yield chain[:half]
            pending += [chain[:half], chain[half:]]
