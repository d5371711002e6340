"""Turn context audits into findings."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mdfleet import words
from mdfleet.doctor.context.audit import DESCRIBED_KINDS, ContextAudit, LoadedSource, Repeat, describe_route
from mdfleet.doctor.finding import OK, WARNING, Finding, abbreviate_home

_HEAVY_TOKENS = 10_000
_MAX_ROWS = 12
_MAX_REPEATS = 5


def findings(audits: Sequence[ContextAudit], name_repos: bool) -> Iterator[Finding]:
    reported: set[Finding] = set()  # Two accounts of one agent often have the same flaw.
    for audit in audits:
        in_repo = ""
        if name_repos and audit.repo:
            in_repo = f" in {abbreviate_home(audit.repo)}"
        yield _describe_total(audit, words.listing(audit.accounts) + in_repo)
        for finding in _flaws(audit, audit.agent + in_repo):
            if finding not in reported:
                reported.add(finding)
                yield finding


def _describe_total(audit: ContextAudit, who: str) -> Finding:
    if not audit.sources:
        return Finding(OK, f"{who}: a run loads no instructions or skills")
    message = f"{who}: each run loads about {words.short_count(audit.tokens)} tokens"
    if audit.tokens < _HEAVY_TOKENS:
        return Finding(OK, message, detail=_breakdown(audit.sources))
    fix = "Every request pays for these. Move what few tasks need into skills or lanes, and turn off unused plugins."
    return Finding(WARNING, message, fix, _breakdown(audit.sources))


def _breakdown(sources: Sequence[LoadedSource]) -> str:
    """A table of the sources, with the largest first. A plugin, or a folder of skills, takes one row."""
    groups = defaultdict(list)
    for source in sources:
        groups[_group_label(source)].append(source)
    tokens_by_label: Counter[str] = Counter()
    for label, group in groups.items():
        kinds = Counter(source.kind for source in group if source.kind in DESCRIBED_KINDS)
        if kinds:
            counts = ", ".join(words.plural(count, kind) for kind, count in kinds.items())
            label += f" ({counts})"
        tokens_by_label[label] += sum(source.tokens for source in group)

    rows = tokens_by_label.most_common()
    omitted = rows[_MAX_ROWS:]
    if len(omitted) > 1:
        rows[_MAX_ROWS:] = [(f"{len(omitted)} more; see --json", sum(tokens for _, tokens in omitted))]
    return "\n".join(f"{words.short_count(tokens):>6}  {label}" for label, tokens in rows)


def _group_label(source: LoadedSource) -> str:
    if source.plugin:
        return f"plugin {source.plugin}"
    if source.kind == "skill":  # Each skill is a folder with a SKILL.md.
        return source.path.rsplit("/", 2)[0] + "/"
    if source.kind in DESCRIBED_KINDS:
        return source.path.rsplit("/", 1)[0] + "/"
    return describe_route(source.path, source.via)


def _flaws(audit: ContextAudit, who: str) -> Iterator[Finding]:
    for repeat in audit.twice[:_MAX_REPEATS]:
        yield _describe_repeat(repeat, who)
    omitted = audit.twice[_MAX_REPEATS:]
    if omitted:
        waste = words.short_count(sum(repeat.tokens for repeat in omitted))
        yield Finding(WARNING, f"{who} has {len(omitted)} more repeats (about {waste} tokens)", "See them with --json.")
    if audit.not_in_worktree:
        message = f"{who} does not get what is only in your checkout: {words.listing(audit.not_in_worktree)}"
        yield Finding(WARNING, message, "Commit it to the target branch, or add it to `copy`.")
    if audit.not_read:
        message = f"{who} does not read {words.listing(audit.not_read)}, so it has none of the project's instructions"
        yield Finding(WARNING, message, f"Commit a link: ln -s {audit.not_read[0]} {audit.reads[0]}")
    for path, limit in audit.cut_at_bytes.items():
        fix = "Shorten it, or raise the program's limit (`project_doc_max_bytes`)."
        yield Finding(WARNING, f"{who} reads only the first {limit:,} bytes of {path}", fix)


def _describe_repeat(repeat: Repeat, who: str) -> Finding:
    both = f"{repeat.first} and {repeat.second}"
    waste = f"about {words.short_count(repeat.tokens)} tokens"
    if not repeat.tokens:
        return Finding(OK, f"{who} reaches one file twice, as {both}, but loads it once")
    if repeat.same_file:
        return Finding(WARNING, f"{who} loads one file twice ({waste}), as {both}", "Remove one of the two routes.")
    return Finding(WARNING, f"{who} loads the same text twice ({waste}), in {both}", "Keep it in one of them.")
