"""The worktree pools that a queue uses, one for each repository."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from mdfleet.config.layout import Layout

if TYPE_CHECKING:
    from mdfleet.git.pool import Pool

# A pool keeps git processes open, so it is shared for as long as its queue is in use, and no longer.
_pools: WeakKeyDictionary[Layout, dict[str, Pool]] = WeakKeyDictionary()


def pool_of(layout: Layout, repo: str) -> Pool:
    from mdfleet.git.pool import Pool  # This import is late because most commands need no git.

    pools = _pools.setdefault(layout, {})
    if repo not in pools:
        pools.setdefault(repo, Pool(repo, layout.home))  # Another thread may have been quicker.
    return pools[repo]
