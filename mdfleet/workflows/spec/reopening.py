"""Going back to an earlier document, because the user's answer names it or because a step's agent asks for it."""

from __future__ import annotations

import re

from mdfleet.model import markdown
from mdfleet.workflows.spec.outline import InvalidDocument
from mdfleet.workflows.spec.state import SpecDocument, SpecState

# Only these forms of an answer reopen a step by themselves. The current step's agent judges any other wording.
# `design: use SQLite` begins the answer. A task's key, as in `design: D2`, does not count.
_LABEL = r"\A[\s*_`\"“']*{step}s?(?:\.md)?[*_`]*\s*:(?![\sRD\d,.]+$)"
# `Go back to the design` begins a clause, so `don't go back to the design` does not count.
_ORDER = r"(?:^|[.,;:!–—-])\s*(?:(?:but|please|let['’]s|go) )*(?:back to|re-?open|redo) (?:the )?{step}s?\b"
_REQUEST_TO_REOPEN = re.compile(
    r"[\s#*_`]*reopen[*_`]*:[\s*_`]*(?P<name>[a-z]*)(?:\.md)?[*_`.]*(?P<why>.*)", re.I | re.S
)

_FOR_AGENT = """\
First decide whether the feedback belongs in {file}. If it changes what an earlier document says, or asks for \
something new that belongs there, do not work around that document. Write only this to `$MDFLEET_RUN/{file}`, and \
end with `mdfleet done`:

```text
Reopen: {example}
What must change there, and why, in a few sentences.
```

After `Reopen:` name the earliest document that must change: {names}. The agent that revises that one reads the \
feedback and your sentences, and so does the user. The last {file} and the feedback are kept, and a later run \
revises {file} from them.

If no earlier document must change, go on as follows."""


def named_in(answer: str, state: SpecState) -> SpecDocument | None:
    """Find the earliest document that an answer plainly asks to go back to."""
    for document in state.reopenable:
        for form in (_LABEL, _ORDER):
            if re.search(form.format(step=document.removesuffix("s")), answer, re.I | re.M):
                return document
    return None


def describe_for_user(state: SpecState) -> str:
    if not state.reopenable:
        return ""
    openings = " or ".join(f"`{document}:`" for document in state.reopenable)
    return f"To go back to an earlier step, begin your answer with {openings}"


def describe_for_agent(state: SpecState) -> str:
    if not _agent_may_reopen(state):
        return ""
    names = " or ".join(state.reopenable)
    return _FOR_AGENT.format(file=state.document.file_name, example=state.reopenable[0], names=names)


def follow_agent(state: SpecState, text: str) -> bool:
    """Go back if a step handed in `Reopen: NAME` in place of its document, and return whether it did."""
    request = _REQUEST_TO_REOPEN.match(text)
    if request is None:
        return False
    if not _agent_may_reopen(state):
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
    """Have `document` revised for the new feedback, and then each later document that has been written."""
    origin = state.document
    state.start_draft(document)
    state.feedback += [*state.new_feedback, *reasons]
    state.remark = "This step was reopened. After your yes, the later documents are revised and you are asked again."
    if document is SpecDocument.REQUIREMENTS:
        state.left_out = []  # The numbers may come to mean other requirements.

    for later, progress in state.others.items():
        if later.position > document.position:
            revised = f"{document.file_name} has been revised since your last draft, and is right as it now stands."
            note = [f"{revised} Bring your document into line with it."]
            if later is not origin:  # That one has the new feedback already.
                note += ["The user had written:", *state.new_feedback]
            progress.feedback.append("\n\n".join(note))


def _agent_may_reopen(state: SpecState) -> bool:
    # Without feedback from the user, two steps could send a spec back and forth for ever.
    return bool(state.new_feedback and state.reopenable)
