"""Who is the author of an audit commit: a person under their git identity, an agent, or the supervisor."""

from __future__ import annotations

import functools
import re

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.git.command import Git
from mdfleet.model.events import PERSON, REVIEWER, SUPERVISOR
from mdfleet.system.login import login_name

_SUPERVISOR_IDENTITY = "supervisor <supervisor@mdfleet.invalid>"

_WORKFLOWS = ("the experiment", "the spec", "the comparison")
_AGENT_PREFIXES = ("agent ", "the agent of ", REVIEWER)


class Authors:
    """Turns an event's `by` into an identity for git, such as `Ada Byron <ada@example.com>`."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def identity_of(self, by: str) -> str:
        if by == SUPERVISOR or by in _WORKFLOWS:
            return _SUPERVISOR_IDENTITY
        if by.startswith(_AGENT_PREFIXES):
            return _identity(by, "agent@mdfleet.invalid")
        # Words may follow the login name, as in "ada on the dashboard".
        if by == PERSON or f"{by} ".startswith(f"{login_name()} "):
            return self._user
        return _identity(by, "")

    @functools.cached_property
    def _user(self) -> str:
        """The identity with which the user of this process would commit to the project around the queue."""
        identity = Git(self._layout.root.parent).maybe("var", "GIT_AUTHOR_IDENT")
        if not identity:
            return _identity(login_name(), "")
        return identity.rpartition(">")[0] + ">"  # A date follows the address.


def _identity(name: str, email: str) -> str:
    return f"{re.sub('[<>]', '', words.one_line(name))} <{email}>"
