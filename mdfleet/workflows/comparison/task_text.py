"""Reads a comparison's task file, in which the user writes both instructions for the agents and the pick."""

from __future__ import annotations

from itertools import pairwise

from mdfleet.model import frontmatter, markdown
from mdfleet.model.markdown import Section
from mdfleet.model.task import SCHEMA
from mdfleet.store import answers

PICK_QUESTION = "Which entry should land?"


def read_instructions(text: str) -> str:
    """Collect all that is meant for an agent: the body, the messages, and advice that was typed to resume the task."""
    body = frontmatter.read_body(markdown.without_sections(text), SCHEMA)
    automatic_answer = markdown.sections(answers.FIXED_SECTION)[0]
    end_of_file = Section("", "")

    parts = [body]
    asked_for_pick = False
    for section, following in pairwise([*markdown.sections(text), end_of_file]):
        if section.name == "Message":
            parts.append(section.text)
        elif section.name == "Question":
            asked_for_pick = section.text.startswith(PICK_QUESTION)
            # mdfleet puts an Answer heading after each of its questions, so a question without one is the user's text.
            if not asked_for_pick and following.name != "Answer":
                parts.append(section.text)
        elif section.name == "Answer":
            is_advice = not markdown.is_yes(section.text) and section != automatic_answer
            if is_advice and not asked_for_pick:
                parts.append(section.text)
    return "\n\n".join(part.strip() for part in parts if part.strip())


def read_pick(text: str, old_questions: int) -> str:
    """Find the latest answer to the latest request for a pick. The file's first `old_questions` do not count."""
    answer = ""
    questions = 0
    asked_for_pick = False
    for section in markdown.sections(text):
        if section.name == "Question":
            questions += 1
            asked_for_pick = questions > old_questions and section.text.startswith(PICK_QUESTION)
            if asked_for_pick:
                answer = ""
        elif section.name == "Answer" and asked_for_pick and section.text:
            answer = section.text
    return answer
