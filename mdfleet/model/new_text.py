"""What a user has changed in a finished task's text. Line ends, trailing space and blank lines are no change."""

from __future__ import annotations

import difflib
import re

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import frontmatter, markdown
from mdfleet.model.task import SCHEMA

_LONGEST_TITLE = 100
_LINE_MARKUP = re.compile(r"^(?:\s*(?:#{1,6}|>|[-*+]|\d+[.)]|\[[ xX]\])\s+)+")
_LABEL = re.compile(r"^follow[- ]?up(?: #?\d+)?\s*(?::\s*|$)", re.I)
_SHORTEST_HEADING = 3  # A heading of fewer words, such as `## Next`, says less than the text under it.


def is_edited(old: str, new: str) -> bool:
    return _lines(old) != _lines(new)


def added(old: str, new: str) -> str:
    """The lines that were added to the body, or changed in it. The keys are settings, and ask for no work."""
    old_body, new_body = _bodies(old, new)
    at_end = appended(old_body, new_body)
    if at_end is not None:
        return at_end
    new_lines = _lines(new_body)
    matcher = difflib.SequenceMatcher(None, _lines(old_body), new_lines, autojunk=False)
    found = []
    for change, _, _, start, end in matcher.get_opcodes():
        if change in ("insert", "replace"):
            found += new_lines[start:end]
    return "\n".join(found)


def describe(old: str, new: str) -> str:
    """What is new, for an agent. Text at the end is given as it is, and any other change as a diff."""
    old_body, new_body = _bodies(old, new)
    at_end = appended(old_body, new_body)
    if at_end is not None:
        return at_end
    diff = difflib.unified_diff(_lines(old_body), _lines(new_body), "when it was done", "now", n=1, lineterm="")
    return "\n\n".join(["The task's text was changed like this:", markdown.code("\n".join(diff), "diff")])


def appended(old: str, new: str) -> str | None:
    """The text that follows the old one. None if the old text was changed too."""
    known = _lines(old)
    if _lines(new)[: len(known)] != known:
        return None
    lines = [line.rstrip() for line in new.split("\n")]
    starts = [index for index, line in enumerate(lines) if line][len(known) :]
    if not starts:
        return ""
    return "\n".join(lines[starts[0] :]).rstrip()


def title(request: str) -> str:
    """The first line of a request that says something, without its markup."""
    for line in filter(None, markdown.outside_code(request).lines):
        text = _LABEL.sub("", _LINE_MARKUP.sub("", line).strip())
        is_label = line.lstrip().startswith("#") and len(text.split()) < _SHORTEST_HEADING
        if is_label or not any(map(str.isalnum, text)):
            continue
        if len(text) > _LONGEST_TITLE:
            text = re.split(r"(?<=\w[.?!]) ", text)[0]
        return words.one_line(text.removesuffix(".").removesuffix(":"), _LONGEST_TITLE)
    return ""


def _bodies(old: str, new: str) -> tuple[str, str]:
    try:
        return frontmatter.split_entries(old, SCHEMA)[1], frontmatter.split_entries(new, SCHEMA)[1]
    except BadInput:
        return old, new


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n") if line.strip()]
