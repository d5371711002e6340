"""Putting together what an agent program is started with, for a run or for a person who attaches to it."""

from __future__ import annotations

import contextlib
import shlex
from dataclasses import replace
from pathlib import Path

from mdfleet.agents.protocol import Agent, Launch
from mdfleet.budgets.admission import Assignment
from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.executors import environment
from mdfleet.model.record import Record
from mdfleet.runs.workspace import Prepared
from mdfleet.store.reader import TaskFile


def build(
    layout: Layout,
    task_file: TaskFile,
    resolved: ResolvedSettings,
    to: Assignment,
    agent: Agent,
    place: Prepared,
    port: int,
) -> Launch:
    record, folder, worktree = task_file.record, place.folder, place.worktree
    env = environment.for_agent(layout, to.env, worktree.repo.missing_identity())
    env = place.isolation.variables(env)
    env |= {"MDFLEET_TASK": task_file.id, "MDFLEET_PORT": str(port), "MDFLEET_RUN": str(folder.path)}
    env |= {"MDFLEET_MODEL": to.model or "", "MDFLEET_STAGE": "plan" if folder.info().planning else "work"}
    env |= record.step.env if record.step else {}
    conversation = _conversation(layout, record, to, agent, env) if folder.heard else None
    launcher = shlex.quote(str(environment.launcher(layout)))
    common = worktree.repo.common_dir
    return Launch(
        settings=replace(to.agent, allow=(*resolved.settings.allow, *to.agent.allow)),
        model=to.model,
        worktree=worktree.path,
        run_folder=folder.path,
        scratch=folder.scratch,
        env=env,
        git_dirs=[
            Path(worktree.slot.admin),
            *(common / name for name in ("objects", "refs", "logs", "lfs") if (common / name).is_dir()),
        ],
        conversation=conversation,
        moved=bool(conversation) and record.conversation.account != to.account.name,
        commands=list(filter(None, [record.claim.queue_check, *record.claim.checks, resolved.settings.setup])),
        # Any status but 2 would let the write through.
        guard=f"MDFLEET_RUN={shlex.quote(str(folder.path))} {launcher} guard {shlex.quote(to.agent.type)} || exit 2",
        writable=[worktree.private] if worktree.private.is_dir() else [],
        check_timeout=resolved.settings.check_timeout,
    )


def _conversation(layout: Layout, record: Record, to: Assignment, agent: Agent, env: dict[str, str]) -> str | None:
    """The conversation to resume, brought over from another account if need be."""
    if not (record.conversation.id and agent.converses and record.conversation.agent == to.agent.name):
        return None
    if record.conversation.account == to.account.name:
        return record.conversation.id
    old = next((account for account in to.agent.accounts if account.name == record.conversation.account), None)
    with contextlib.suppress(OSError, MdfleetError):
        if old and agent.carry(
            record.conversation.id, environment.for_agent(layout, {**to.agent.env, **old.env}, {}), env
        ):
            return record.conversation.id
    return None
