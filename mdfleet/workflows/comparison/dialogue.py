"""Telling apart, in a comparison's file, what a person says to the agents and what they say of the pick."""

from __future__ import annotations

from itertools import pairwise

from mdfleet.model import frontmatter, markdown
from mdfleet.model.markdown import Section
from mdfleet.model.task import SCHEMA
from mdfleet.store import actions

QUESTION = "Which entry should land?"


def brief(text: str) -> str:
    """All that is meant for an agent: the body, notes, and advice typed to resume the task."""
    parts = [frontmatter.read(markdown.head(text), SCHEMA)[2]]
    mended = markdown.sections(actions.MENDED)[0]
    of_the_pick = False
    for part, after in pairwise([*markdown.sections(text), Section("", "")]):
        if part.name == "Question":
            of_the_pick = part.text.startswith(QUESTION)
            meant = not of_the_pick and after.name != "Answer"  # the heading is the person's own
        elif part.name == "Answer":
            meant = not (of_the_pick or markdown.is_yes(part.text) or part == mended)
        else:
            meant = part.name == "Message"
        parts += [part.text] if meant else []
    return "\n\n".join(part.strip() for part in parts if part.strip())


def questions(text: str) -> int:
    return sum(part.name == "Question" for part in markdown.sections(text))


def pick(text: str, old_questions: int) -> str:
    """The latest answer to the latest call for a pick, leaving aside the file's first `old_questions`."""
    answer, seen, of_the_pick = "", 0, False
    for part in markdown.sections(text):
        if part.name == "Question":
            seen += 1
            of_the_pick = seen > old_questions and part.text.startswith(QUESTION)
            answer = "" if of_the_pick else answer
        elif part.name == "Answer" and of_the_pick:
            answer = part.text or answer
    return answer
