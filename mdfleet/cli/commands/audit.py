"""The hidden `audit` command, which mdfleet starts in the background after a change to a large queue."""

from __future__ import annotations

import click

from mdfleet.api.audit import commit_unless_pending
from mdfleet.cli import common


@click.command(hidden=True)
def audit() -> None:
    """Commit the audit trail, unless another process is already waiting to."""
    commit_unless_pending(common.open_user_session().board)
