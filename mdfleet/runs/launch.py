"""Putting together what an agent program is started with, for a run or for a user who attaches to it."""

from __future__ import annotations

import logging
import shlex
from dataclasses import replace
from pathlib import Path

from mdfleet.agents.protocol import Agent, Launch
from mdfleet.budgets.assignment import Assignment
from mdfleet.config.layout import Layout
from mdfleet.config.resolved import ResolvedSettings
from mdfleet.errors import MdfleetError
from mdfleet.executors import environment, logins
from mdfleet.git.worktree import Worktree
from mdfleet.model.record import Conversation
from mdfleet.runs import rules, trial_run
from mdfleet.runs.workspace import Workspace
from mdfleet.sandbox import git_logins, secrets
from mdfleet.sandbox.view import Access
from mdfleet.store.run_folder import RunFolder
from mdfleet.store.task_file import TaskFile

logger = logging.getLogger(__name__)


def build_launch(
    layout: Layout,
    task_file: TaskFile,
    resolved: ResolvedSettings,
    assignment: Assignment,
    agent: Agent,
    workspace: Workspace,
) -> Launch:
    record = task_file.record
    settings = resolved.settings
    worktree, folder = workspace.worktree, workspace.folder
    env = _environment(layout, task_file, assignment, workspace)
    effort = _effort(task_file, resolved, assignment)
    env["MDFLEET_EFFORT"] = effort or ""
    conversation = None
    # A conversation that has received nothing in this run folder is from before a follow-up, or never read the task.
    is_from_before = bool(record.follow_up) and not folder.received_text
    if folder.received_text or (is_from_before and agent.resumes_elsewhere):
        conversation = _conversation_to_resume(layout, record.conversation, assignment, agent, env, folder.scratch)
    commands = [record.claim.queue_check, *record.claim.checks, settings.setup]
    if record.step:
        commands += trial_run.allowed_commands(record.step, folder)
    cwd = workspace.starting_folder(task_file.task.dir)
    if settings.sandbox is True:
        cwd = worktree.repo.root / cwd.relative_to(worktree.path)
    launch = Launch(
        settings=replace(assignment.agent, allow=(*settings.allow, *assignment.agent.allow)),
        model=assignment.model,
        worktree=worktree.path,
        run_folder=folder.path,
        scratch=folder.scratch,
        env=env,
        git_dirs=_git_dirs(worktree),
        conversation=conversation,
        moved=bool(conversation) and record.conversation.account != assignment.account.name,
        relocated=bool(conversation) and is_from_before,
        commands=[command for command in commands if command],
        guard=_guard_command(layout, folder.path, assignment.agent.type),
        writable=[worktree.private] if worktree.private.is_dir() else [],
        check_timeout=settings.check_timeout,
        cwd=cwd,
        rules=rules.rules_for(record),
        effort=effort,
    )
    if settings.sandbox is True:
        return replace(launch, sandbox="mdfleet", settings=replace(launch.settings, permissions="full"), writable=())
    if settings.sandbox == "agent" and agent.has_sandbox:
        hidden = [*secrets.credential_paths(env), *secrets.named_paths(settings.hide, worktree.repo.root)]
        hidden += git_logins.paths(layout, worktree.repo)
        return replace(launch, sandbox="agent", hidden=hidden)
    return launch


def access_for(launch: Launch, assignment: Assignment, agent: Agent) -> Access:
    """What a sandbox gives the agent besides the project: its run folder, and its own account."""
    configured = {**assignment.agent.env, **assignment.account.env}
    own_variables = [name for vendor in agent.vendors for name in (*vendor.credentials, *vendor.headers)]
    return Access(
        run=RunFolder(launch.run_folder),
        storage=logins.storage_of(agent, launch.env, configured),
        allow=assignment.agent.allow,
        variables={*configured, *own_variables},
    )


def _environment(layout: Layout, task_file: TaskFile, assignment: Assignment, workspace: Workspace) -> dict[str, str]:
    env = environment.for_agent(
        layout, assignment.agent, assignment.account, workspace.worktree.repo.missing_identity()
    )
    env = workspace.isolation.variables(env)
    env |= {
        "MDFLEET_TASK": task_file.id,
        "MDFLEET_PORT": str(workspace.port),
        "MDFLEET_RUN": str(workspace.folder.path),
        "MDFLEET_MODEL": assignment.model or "",
        "MDFLEET_STAGE": workspace.folder.info().stage,
    }
    if task_file.record.step:
        env |= task_file.record.step.env
    return env


def _effort(task_file: TaskFile, resolved: ResolvedSettings, assignment: Assignment) -> str | None:
    """An agent's own table gives way to the task and its lane, but not to the queue's setting."""
    if task_file.task.effort or (resolved.lane and resolved.lane.effort):
        return resolved.effort
    return assignment.agent.effort or resolved.effort


def _git_dirs(worktree: Worktree) -> list[Path]:
    """The folders that `git commit` writes to. Refs and their logs are private, within the first one."""
    shared = [worktree.repo.common_dir / name for name in ("objects", "lfs")]
    return [Path(worktree.slot.admin), *(folder for folder in shared if folder.is_dir())]


def _guard_command(layout: Layout, run_folder: Path, agent_type: str) -> str:
    """The pre-edit hook. Agents let the write through on any status but 2, so a crash of the hook must give 2."""
    mdfleet = shlex.quote(str(environment.write_launcher(layout)))
    return f"MDFLEET_RUN={shlex.quote(str(run_folder))} {mdfleet} guard {shlex.quote(agent_type)} || exit 2"


def _conversation_to_resume(
    layout: Layout, conversation: Conversation, assignment: Assignment, agent: Agent, env: dict[str, str], scratch: Path
) -> str | None:
    """The earlier conversation's id. If it was held on another account, it is copied to this one first."""
    if not conversation.id or not agent.converses or conversation.agent != assignment.agent.name:
        return None
    if conversation.account == assignment.account.name or agent.is_with_task(conversation.id, scratch):
        return conversation.id

    accounts = {account.name: account for account in assignment.agent.accounts}
    if conversation.account not in accounts:
        return None
    try:
        old_env = environment.for_agent(layout, assignment.agent, accounts[conversation.account], {})
        if agent.carry(conversation.id, old_env, env):
            return conversation.id
    except (OSError, MdfleetError):
        logger.debug("a conversation could not be copied from account %s", conversation.account, exc_info=True)
    return None
