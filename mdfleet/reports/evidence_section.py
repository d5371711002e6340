"""Reads a task's `## Evidence` section back, for the report."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.runs.denials import DENIED

_CODE_BLOCK = re.compile(r"^(`{3,})\w*\n(?P<code>.*?)\n\1$", re.M | re.S)
_FACT = re.compile(r"- [A-Z][\w ,-]*: ")
_DENIED_COUNT = re.compile(r"Denied: (\d+)")
# These facts only tell what happened. Any other, such as `Install:` or `Warning:`, asks something of the reader.
_ROUTINE = re.compile(
    r"(?:Follow-up|Files|Agent|Time|Cost|Picked|Escalated|Earlier|Hooks|Denied|Old tests|Proof|No proof|Review): "
    r"|(?:Pull request|Checked): "
    r"|Check: (?:none was set|`.*` passed(?: in \w+)?)$"
)


@dataclass
class EvidenceSection:
    commit: str = ""  # The text after "Commit: ", which starts with the commit's id or with "none".
    summary: str = ""
    facts: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    output: str | None = None  # The output is that of the old tests, if they failed.

    @property
    def denials(self) -> int:
        counts = [int(match[1]) for match in map(_DENIED_COUNT.match, self.facts) if match]
        return max([len(self.denied), *counts])


def parse(text: str) -> EvidenceSection:
    """A code block holds a command's output, so no line in one is taken for a fact or a part of the summary.

    The user may have typed a follow-up under the evidence, and that is left out too.
    """
    evidence = EvidenceSection()
    quoted = []
    in_facts = in_denied = False
    for line, prose in zip(text.split("\n"), markdown.outside_code(text).lines, strict=True):
        if prose is None:
            continue
        if line.startswith(">") and not evidence.commit:
            quoted.append(line[2:])
        elif line.startswith(DENIED):
            in_denied = True
        elif line.startswith("- Commit: ") and not evidence.commit:
            evidence.commit = line.removeprefix("- Commit: ")
            in_facts = True
        elif not line.strip():
            in_facts = False
        elif in_facts and _FACT.match(line):
            evidence.facts.append(line[2:])
        elif in_denied and line.startswith("- `"):
            evidence.denied.append(line[2:])
    if any(fact.startswith("Old tests: ") for fact in evidence.facts):
        evidence.output = output_in(text)
    evidence.summary = "\n".join(quoted)
    return evidence


def output_in(section: str) -> str | None:
    """The end of the first code block in any of a task's sections."""
    block = _CODE_BLOCK.search(section)
    if not block:
        return None
    return words.tail(block["code"], 1000)


def is_reminder(fact: str) -> bool:
    return not _ROUTINE.match(fact)
