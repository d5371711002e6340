"""Measure each account's context: the tokens of each source, and the text that is loaded more than once.

The field names of the dataclasses here are keys of `doctor --json`.
"""

from __future__ import annotations

import contextlib
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mdfleet.agents import registry
from mdfleet.agents.protocol import Env
from mdfleet.budgets.assignment import Assignment
from mdfleet.doctor.context.collector import ContextCollector, ContextSource
from mdfleet.doctor.context.programs import COLLECT_BY_AGENT_TYPE
from mdfleet.doctor.context.worktree_view import WorktreeView
from mdfleet.doctor.inventory import Inventory
from mdfleet.doctor.target_branch import TargetBranch
from mdfleet.errors import MdfleetError

METHOD = (
    "Tokens are estimated as bytes of UTF-8 over four, for a run that starts at the top of a fresh worktree. "
    "A skill, command or subagent counts as its name and description. Not counted: the program's own prompt, "
    "MCP tools, hooks' output, an administrator's files, and what is loaded on demand."
)
# Of these kinds of source, only the name and description are loaded.
DESCRIBED_KINDS = ("skill", "command", "subagent")

_MIN_PARAGRAPH_LENGTH = 40  # Shorter paragraphs, such as headings, repeat by chance.
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n|^[ \t]*(?:[-*+]|\d+\.)[ \t]+|^#+ .*", re.M)
_COMMON_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")


@dataclass(frozen=True)
class LoadedSource:
    path: str
    kind: str
    tokens: int
    via: str | None
    plugin: str | None


@dataclass(frozen=True)
class Repeat:
    """Two sources with the same text. `tokens` is the waste, which is 0 if the program loads the file only once."""

    first: str
    second: str
    same_file: bool
    tokens: int


@dataclass(frozen=True)
class ContextAudit:
    """What one agent loads in one repository. Accounts that load the same text share an audit."""

    agent: str
    accounts: tuple[str, ...]
    repo: str | None
    tokens: int
    sources: list[LoadedSource]
    twice: list[Repeat]
    not_in_worktree: list[str]
    reads: Sequence[str]  # The file names that the program looks for in a project.
    not_read: list[str]  # The project's instruction files, if the program reads none of them.
    cut_at_bytes: dict[str, int]


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / 4)


def describe_route(path: str, via: str | None) -> str:
    """Name a source, and the file that imports it."""
    if via:
        return f"{path} (from {via})"
    return path


def audit_accounts(inventory: Inventory) -> list[ContextAudit]:
    """Audit each account in each repository. Without a repository, only the user's own files are audited."""
    targets: Sequence[TargetBranch | None] = inventory.targets or (None,)
    audits: list[ContextAudit] = []
    for target in targets:
        view = WorktreeView(target)
        repo = str(target.repo.root) if target else None
        for account in inventory.accounts:
            with contextlib.suppress(MdfleetError):  # The agents topic reports the error.
                context = _collect(account.agent.type, view, inventory.run_environment(account))
                if context:
                    _append_or_merge(audits, _measure(account, repo, context))
    return audits


def _append_or_merge(audits: list[ContextAudit], audit: ContextAudit) -> None:
    """Append `audit`, or merge it into the previous audit if the two differ only in the account."""
    if audits and replace(audits[-1], accounts=audit.accounts) == audit:
        audits[-1] = replace(audit, accounts=audits[-1].accounts + audit.accounts)
    else:
        audits.append(audit)


def _collect(agent_type: str, view: WorktreeView, env: Env) -> ContextCollector | None:
    """Return None for an agent that reads no instruction files, such as a plain command."""
    context = ContextCollector(view, env)
    if agent_type in COLLECT_BY_AGENT_TYPE:
        COLLECT_BY_AGENT_TYPE[agent_type](context)
        return context
    names = registry.create_adapter(agent_type).instructions
    if not names:
        return None
    for name in names:
        context.add_instructions(context.root / name)
    return context


def _measure(account: Assignment, repo: str | None, context: ContextCollector) -> ContextAudit:
    sources = []
    for source in context.sources:
        if not source.deduplicated:
            name = context.view.display_name(source.path)
            sources.append(LoadedSource(name, source.kind, estimate_tokens(source.text), source.via, source.plugin))
    return ContextAudit(
        agent=account.agent.name,
        accounts=(account.key,),
        repo=repo,
        tokens=sum(source.tokens for source in sources),
        sources=sources,
        twice=_find_repeats(context),
        not_in_worktree=context.only_in_checkout,
        reads=registry.create_adapter(account.agent.type).instructions,
        not_read=_unread_instructions(context),
        cut_at_bytes=context.cut_at_bytes,
    )


def _unread_instructions(context: ContextCollector) -> list[str]:
    for source in context.sources:
        if source.path.is_relative_to(context.root) and source.kind not in DESCRIBED_KINDS:
            return []
    return [name for name in _COMMON_INSTRUCTION_FILES if context.view.read_text(context.root / name).strip()]


def _find_repeats(context: ContextCollector) -> list[Repeat]:
    """Find the files and paragraphs that are loaded twice, with the most wasteful first."""
    wasted: Counter[tuple[str, str, bool]] = Counter()

    def count(first: ContextSource, second: ContextSource, tokens: int, same_file: bool) -> None:
        first_route = describe_route(context.view.display_name(first.path), first.via)
        second_route = describe_route(context.view.display_name(second.path), second.via)
        wasted[first_route, second_route, same_file] += tokens

    first_with_file: dict[Path, ContextSource] = {}
    first_with_paragraph: dict[str, ContextSource] = {}
    for source in context.sources:
        first = first_with_file.setdefault(source.real_path, source)
        if first is not source:
            tokens = 0 if source.deduplicated else estimate_tokens(source.text)
            count(first, source, tokens, same_file=True)
            continue
        for paragraph in _long_paragraphs(source.text):
            first = first_with_paragraph.setdefault(paragraph, source)
            if first is not source:
                count(first, source, estimate_tokens(paragraph), same_file=False)
    return [Repeat(*pair, tokens) for pair, tokens in wasted.most_common()]


def _long_paragraphs(text: str) -> list[str]:
    """The distinct paragraphs and list items, with their white space normalised."""
    paragraphs = [" ".join(part.split()) for part in _PARAGRAPH_BREAK.split(text)]
    return [paragraph for paragraph in dict.fromkeys(paragraphs) if len(paragraph) >= _MIN_PARAGRAPH_LENGTH]
