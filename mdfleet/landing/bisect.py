"""Landing a stack of commits in few runs of a slow check."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def narrow(
    stack: Sequence[T],
    passes: Callable[[Sequence[T], Iterable[Sequence[T]]], bool],
    land: Callable[[Sequence[T]], bool],
) -> T | None:
    """Land each green part from the bottom up. Returns the one item that is left to be judged alone, if any.

    What lies above that item is left for another stack, and so is everything once `land` has refused.
    `passes` is given a part, and those that it may be asked about later, the soonest first.
    """
    size = len(stack)
    while len(stack) > 1:
        part = stack[:size]
        if not passes(part, _lower_halves(part, stack[size:]) if size < len(stack) else ()):
            stack = part
        elif not land(part) or size == len(stack):
            return None
        else:
            stack = stack[size:]
        size = len(stack) // 2  # `stack` now ends with a red commit
    return stack[0]


def _lower_halves(*stacks: Sequence[T]) -> Iterator[Sequence[T]]:
    pending = deque(stacks)
    while pending:
        if size := len(stack := pending.popleft()) // 2:
            yield stack[:size]
            pending += [stack[:size], stack[size:]]
