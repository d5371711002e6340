"""Going back to an earlier document, because the user's answer names it or because a step's agent asks for it."""

from __future__ import annotations

import re

from mdfleet.model import markdown
from mdfleet.workflows.spec.outline import InvalidDocument
from mdfleet.workflows.spec.state import SpecDocument, SpecState

# These are the words by which an answer refers to each document, or to a part of it.
_NAMES = {
    SpecDocument.REQUIREMENTS: r"requirements?|R-?\d[\d.]*",
    SpecDocument.ANALYSIS: r"analysis",
    SpecDocument.DESIGN: r"design|D-?\d[\d.]*",
    SpecDocument.TASKS: r"tasks?",
}
_SENTENCE_START = r"(?:^|[.!?;]\s+)[\s*_`\"“']*(?:(?:no|but|and|also|actually|wait|please|let['’]s)\b[\s,:–—-]*)*"
# An order reads `requirements: ...` or `back to the design`. A quoted key, as in `design: D2`, is none.
_ORDER = (
    r"(?:(?:(?:go )?back to|return to|re-?open|redo|revisit) (?:the )?{step}s?\b"
    r"|{step}s?(?:\.md| step)?[*_`]*(?:\s*:(?![\sRD\d,.]+$)| [-–—] |\.?\Z))"
)
# A complaint reads `requirement 2 is wrong` or `change the design`.
_COMPLAINT = (
    r"(?:(?:the )?(?:{name})(?: #?[RD]?\d[\d.]*)? "
    r"(?:(?:is|are) (?:wrong|incorrect|mistaken|not right)|(?:should|must) (?:say|read|change))"
    r"|(?:change|fix|correct|revise|rewrite|update) (?:the )?(?:{name}))\b"
)
_REQUEST_TO_REOPEN = re.compile(
    r"[\s#*_`]*reopen[*_`]*:[\s*_`]*(?P<name>[a-z]*)(?:\.md)?[*_`.]*(?P<why>.*)", re.I | re.S
)

_FOR_AGENT = """\
If you cannot take the feedback in without contradicting {files}, or if it asks for something new that belongs \
there, do not work around it. In place of your document, write only this to `$MDFLEET_RUN/{file}`, and run \
`mdfleet done` as usual:

```text
Reopen: {example}
What must change there, and why, in a few sentences.
```

After `Reopen:` name the earliest document that must change: {names}. It is revised, and yours after it."""


def named_in(answer: str, state: SpecState) -> SpecDocument | None:
    """Find the earliest document that an answer plainly asks to go back to.

    An answer that might be about the current document is left to that document's agent, which can go back too.
    """
    for document in state.reopenable:
        order = _ORDER.format(step=document.removesuffix("s"))
        if re.search(_SENTENCE_START + order, answer, re.I | re.M):
            return document
        complaint = _COMPLAINT.format(name=_NAMES[document])
        mentions_current = re.search(rf"\b(?:{_NAMES[state.document]})\b", answer, re.I)
        if not mentions_current and re.search(_SENTENCE_START + complaint, answer, re.I | re.M):
            return document
    return None


def describe_for_user(state: SpecState) -> str:
    if not state.reopenable:
        return ""
    openings = " or ".join(f"`{document}:`" for document in state.reopenable)
    return f"To go back to an earlier step, begin your answer with {openings}"


def describe_for_agent(state: SpecState) -> list[str]:
    if not state.wishes or not state.reopenable:
        return []
    text = _FOR_AGENT.format(
        files=" or ".join(document.file_name for document in state.reopenable),
        file=state.document.file_name,
        example=state.reopenable[0],
        names=" or ".join(state.reopenable),
    )
    return ["## If an earlier document must change", text]


def follow_agent(state: SpecState, text: str) -> bool:
    """Go back if a step handed in `Reopen: NAME` in place of its document, and return whether it did."""
    request = _REQUEST_TO_REOPEN.match(text)
    if request is None:
        return False
    # Without a wish of the user's, two steps could send a spec back and forth for ever.
    if not state.wishes or not state.reopenable:
        raise InvalidDocument(["No document can be reopened now. Write yours, or ask the user with `mdfleet ask`."])
    name = request["name"].lower()
    if name not in state.reopenable:
        raise InvalidDocument([f"After `Reopen:` name one of these: {', '.join(state.reopenable)}."])

    why = request["why"].strip()
    remark = f"The agent that writes {state.document.file_name} asked for this change: {markdown.escape(why)}"
    go_back(state, SpecDocument(name), f"The agent that read this asks for a change to {name}.md. {why}")
    if why:
        state.remark += f" {remark}"
    return True


def go_back(state: SpecState, document: SpecDocument, *reasons: str) -> None:
    """Have `document` revised for the user's wishes, and then each later document that has been written."""
    origin = state.document
    state.start_draft(document)
    state.feedback += [*state.wishes, *reasons]
    state.remark = "This step was reopened. After your yes, the later documents are revised and you are asked again."
    if document is SpecDocument.REQUIREMENTS:
        state.left_out = []  # The numbers may come to mean other requirements.

    for later, progress in state.others.items():
        if later.position > document.position:
            revised = f"{document.file_name} has been revised since your last draft, and is right as it now stands."
            note = [f"{revised} Bring your document into line with it."]
            if later is not origin:  # That one has the wishes in its feedback already.
                note += ["The user had written:", *state.wishes]
            progress.feedback.append("\n\n".join(note))
