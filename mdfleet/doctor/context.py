"""The context audit: what each run loads before it reads its task, and what of that comes twice."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mdfleet import words
from mdfleet.agents import registry
from mdfleet.agents.protocol import Env
from mdfleet.budgets.assignment import Assignment
from mdfleet.doctor.finding import OK, WARNING, Finding, shown
from mdfleet.doctor.loader import ContextSource, Loader
from mdfleet.doctor.programs import RULES
from mdfleet.doctor.subject import Site, Subject
from mdfleet.doctor.worktree_view import WorktreeView
from mdfleet.errors import MdfleetError

METHOD = (
    "Tokens are estimated as bytes of UTF-8 over four, for a run that starts at the top of a fresh worktree. "
    "A skill, command or subagent counts as its name and description. Not counted: the program's own prompt, "
    "MCP tools, hooks' output, an administrator's files, and what is loaded on demand."
)
_HEAVY = 10_000
_SHORTEST_PARAGRAPH = 40  # characters; shorter ones, like headings, recur by chance
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n|^[ \t]*(?:[-*+]|\d+\.)[ \t]+|^#+ .*", re.M)
_WELL_KNOWN = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_LISTED = ("skill", "command", "subagent")
_MOST_LINES = 12
_MOST_REPEATS = 5


@dataclass(frozen=True)
class Loaded:
    path: str
    kind: str
    tokens: int
    via: str | None
    plugin: str | None


@dataclass(frozen=True)
class Repeat:
    """`tokens` is what is wasted: nothing, where the program sees for itself that the file is the same."""

    first: str
    second: str
    same_file: bool
    tokens: int


@dataclass(frozen=True)
class Audit:
    agent: str
    accounts: tuple[str, ...]  # those that load the same share an audit
    repo: str | None
    tokens: int
    sources: list[Loaded]
    twice: list[Repeat]
    not_in_worktree: list[str]
    reads: Sequence[str]  # the names that the program looks for in a project
    not_read: list[str]  # the project's instructions, if all of them are for other programs
    cut_at_bytes: dict[str, int]


def estimate(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // 4)


def audits(subject: Subject) -> list[Audit]:
    found: list[Audit] = []
    sites: list[Site | None] = [*subject.sites] or [None]
    for site in sites:
        sight = WorktreeView(site)
        repo = str(site.pool.repo.root) if site else None
        for account in subject.accounts:
            with contextlib.suppress(MdfleetError):  # told among the findings on agents
                if load := _load(account.agent.type, sight, subject.environment(account)):
                    new = _audit(account, repo, load)
                    if found and replace(found[-1], accounts=new.accounts) == new:
                        new = replace(new, accounts=found.pop().accounts + new.accounts)
                    found.append(new)
    return found


def _load(agent_type: str, sight: WorktreeView, env: Env) -> Loader | None:
    load = Loader(sight, env)
    if agent_type in RULES:
        RULES[agent_type](load)
        return load
    names = registry.adapter(agent_type).instructions
    for name in names:
        load.instructions(load.root / name)
    return load if names else None


def _audit(account: Assignment, repo: str | None, load: Loader) -> Audit:
    sight = load.sight
    sources = [
        Loaded(sight.name(source.path), source.kind, estimate(source.text), source.via, source.plugin)
        for source in load.sources
        if not source.merged
    ]
    instructed = any(source.path.is_relative_to(load.root) and source.kind not in _LISTED for source in load.sources)
    others = [] if instructed else [name for name in _WELL_KNOWN if sight.text(load.root / name).strip()]
    total = sum(source.tokens for source in sources)
    twice = _repeats(load.sources, sight)
    agent, reads = account.agent.name, registry.adapter(account.agent.type).instructions
    return Audit(agent, (account.key,), repo, total, sources, twice, list(load.left_behind), reads, others, load.cut)


def _repeats(sources: Sequence[ContextSource], sight: WorktreeView) -> list[Repeat]:
    def route(source: ContextSource) -> str:
        return sight.name(source.path) + (f" (from {source.via})" if source.via else "")

    files: dict[object, ContextSource] = {}
    paragraphs: dict[str, ContextSource] = {}
    wasted: Counter[tuple[str, str, bool]] = Counter()
    for source in sources:
        if (first := files.setdefault(source.real, source)) is not source:
            wasted[route(first), route(source), True] += 0 if source.merged else estimate(source.text)
            continue
        for paragraph in dict.fromkeys(" ".join(part.split()) for part in _PARAGRAPH_BREAK.split(source.text)):
            if len(paragraph) >= _SHORTEST_PARAGRAPH and (first := paragraphs.setdefault(paragraph, source)) != source:
                wasted[route(first), route(source), False] += estimate(paragraph)
    return [Repeat(*pair, tokens) for pair, tokens in wasted.most_common()]


def findings(found: Sequence[Audit], name_repos: bool) -> Iterator[Finding]:
    told: set[Finding] = set()
    for audit in found:
        where = f" in {shown(audit.repo)}" if name_repos and audit.repo else ""
        yield _total(audit, words.listing(audit.accounts) + where)
        for finding in _flaws(audit, audit.agent + where):
            if finding not in told:  # of another account
                yield finding
            told.add(finding)


def _total(audit: Audit, who: str) -> Finding:
    if not audit.sources:
        return Finding(OK, f"{who}: a run loads no instructions or skills")
    message = f"{who}: each run loads about {words.amount(audit.tokens)} tokens"
    if audit.tokens < _HEAVY:
        return Finding(OK, message, detail=_breakdown(audit.sources))
    fix = "Every request pays for these. Move what few tasks need into skills or lanes, and turn off unused plugins."
    return Finding(WARNING, message, fix, _breakdown(audit.sources))


def _breakdown(sources: Sequence[Loaded]) -> str:
    """The largest first, with a plugin, or a folder of skills, on one line."""
    groups: dict[str, list[Loaded]] = {}
    for source in sources:
        if source.plugin:
            label = f"plugin {source.plugin}"
        elif source.kind in _LISTED:
            label = source.path.rsplit("/", 2 if source.kind == "skill" else 1)[0] + "/"
        else:
            label = source.path + (f" (from {source.via})" if source.via else "")
        groups.setdefault(label, []).append(source)
    lines = []
    for label, members in groups.items():
        kinds = Counter(member.kind for member in members if member.kind in _LISTED)
        counts = ", ".join(words.plural(count, kind) for kind, count in kinds.items())
        lines.append((sum(member.tokens for member in members), f"{label} ({counts})" if counts else label))
    lines.sort(key=lambda line: -line[0])
    if len(rest := lines[_MOST_LINES:]) > 1:
        lines[_MOST_LINES:] = [(sum(tokens for tokens, _ in rest), f"{len(rest)} more; see --json")]
    return "\n".join(f"{words.amount(tokens):>6}  {label}" for tokens, label in lines)


def _flaws(audit: Audit, who: str) -> Iterator[Finding]:
    for repeat in audit.twice[:_MOST_REPEATS]:
        both, waste = f"{repeat.first} and {repeat.second}", f"about {words.amount(repeat.tokens)} tokens"
        if not repeat.tokens:
            yield Finding(OK, f"{who} reaches one file twice, as {both}, but loads it once")
        elif repeat.same_file:
            yield Finding(WARNING, f"{who} loads one file twice ({waste}), as {both}", "Remove one of the two routes.")
        else:
            yield Finding(WARNING, f"{who} loads the same text twice ({waste}), in {both}", "Keep it in one of them.")
    if more := audit.twice[_MOST_REPEATS:]:
        waste = words.amount(sum(repeat.tokens for repeat in more))
        yield Finding(WARNING, f"{who} has {len(more)} more repeats (about {waste} tokens)", "See them with --json.")
    if audit.not_in_worktree:
        message = f"{who} does not get what is only in your checkout: {words.listing(audit.not_in_worktree)}"
        yield Finding(WARNING, message, "Commit it to the target branch, or add it to `copy`.")
    if audit.not_read:
        message = f"{who} does not read {words.listing(audit.not_read)}, so it has none of the project's instructions"
        yield Finding(WARNING, message, f"Commit a link: ln -s {audit.not_read[0]} {audit.reads[0]}")
    for path, limit in audit.cut_at_bytes.items():
        fix = "Shorten it, or raise the program's limit (`project_doc_max_bytes`)."
        yield Finding(WARNING, f"{who} reads only the first {limit:,} bytes of {path}", fix)
