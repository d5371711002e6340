"""The forge topic, where work lands by pull request: whether the login will do, and whether agents can read it."""

from __future__ import annotations

from collections.abc import Iterator

from mdfleet.config.forge_settings import TOKEN_VARIABLES
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.doctor.finding import OK, WARNING, Finding
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import MdfleetError
from mdfleet.forges.protocol import ForgeUnavailable
from mdfleet.forges.registry import forge_of
from mdfleet.git.default_target import base_of_pull_request
from mdfleet.git.remote import remote_branch
from mdfleet.sandbox import secrets

_OUTAGE_FIX = "Pull requests wait until it answers. If the address is wrong, set `forge_url`."


def findings(inventory: Inventory) -> Iterator[Finding]:
    for target in inventory.targets:
        root = str(target.repo.root)
        tasks = [each for each in inventory.settings_in_use if each.land == "pr" and each.repo == root]
        if tasks:
            yield _check_access(target, tasks[0])
            yield from _exposure(target)


def _check_access(target: TargetBranch, task: ResolvedSettings) -> Finding:
    try:
        base = remote_branch(target.repo, base_of_pull_request(target.repo, task.target or target.name))
        assert base
        return Finding(OK, forge_of(base, target.settings).check_access())
    except ForgeUnavailable as error:
        return Finding.from_error(MdfleetError(error.cause, _OUTAGE_FIX))
    except MdfleetError as error:
        return Finding.from_error(error)


def _exposure(target: TargetBranch) -> Iterator[Finding]:
    settings = target.settings
    if settings.sandbox is not True:
        message = "agents' code runs outside mdfleet's sandbox, where it can read your logins to the forge"
        yield Finding(WARNING, message, "To hide them: mdfleet config set sandbox=true")

    # With `forge_token`, the usual variables are free for a weaker token.
    in_use = secrets.named_variables([settings.forge_token or ""]) or set(TOKEN_VARIABLES)
    for name in sorted(in_use & secrets.named_variables(settings.allow)):
        fix = "Take it out of `allow`, or give mdfleet a token of its own with `forge_token`."
        yield Finding(WARNING, f"`allow` passes ${name} to agents, who could then merge their own work", fix)
