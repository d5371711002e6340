"""The rules with which a prompt begins. Each kind of run is offered only the commands that work for it.

The text is the same for all the runs of a kind, so that a prompt cache can keep it.
"""

from __future__ import annotations

from mdfleet.model.record import Record
from mdfleet.runs import review_prompt

_INTRODUCTION = """\
You are one of several agents that work on this repository at once, unattended, each in its own git worktree.
"""
_WORKTREE = """\
- Work only in this worktree. Never stash, push, or change git's config or branches. You need not commit: changed and \
new files are committed for you, unless git ignores them. Keep scratch files in your run folder."""
_TESTS = """\
- `mdfleet check` runs the real checks on your work, in a clean checkout.
- Never weaken, skip or delete a test to get a pass. If a test seems wrong and the task does not say to change it, \
ask."""
_DENIED = """\
- If a command is denied, retry it once without loops, subshells or `$(...)`. Do not get around it otherwise: do \
without and say so in your summary, or ask."""
_ENDINGS = """\
- End with one of these two, then stop. Keep their quotes, or the shell runs `backticks` and expands `$`.

mdfleet done - <<'EOF'
{summary}
EOF

mdfleet ask 'A question that only a person can decide' --option 'A' --option 'B'
"""
_COMMIT_BODY = "What you changed and why. This summary becomes the commit's body."
_AFTER_ASK = "After `ask`, your work is kept and you are resumed with the answer."
_LOOKING_UP = "`mdfleet inbox` prints new messages; `mdfleet search WORDS` finds earlier tasks and notes."
_NOTES = """\
- On a long task, keep your plan in PLAN.md and what you learn in KNOWLEDGE.md, in your run folder. A run that takes \
over from you is given only those."""

TASK = f"""{_INTRODUCTION}
{_WORKTREE}
{_TESTS}
{_DENIED}
{_ENDINGS.format(summary=_COMMIT_BODY)}
- After `done`, mdfleet runs the checks and lands your work, or sends it back to you. {_AFTER_ASK}
- `mdfleet add 'title' --description '...'` files other work as a task; with `--wait`, stop, and you are resumed \
once it has landed. {_LOOKING_UP}
{_NOTES}"""

COMPARISON_ENTRY = f"""{_INTRODUCTION}
{_WORKTREE}
{_TESTS}
{_DENIED}
{_ENDINGS.format(summary=_COMMIT_BODY)}
- After `done`, mdfleet runs the checks and compares your work with other agents' work on the same task. At most one \
lands, so make sure that yours passes. {_AFTER_ASK}
- {_LOOKING_UP} Name any other work that you see in your summary.
{_NOTES}"""

SPEC_STEP = f"""{_INTRODUCTION}
- Work only in this worktree. Never stash, push, or change git's config or branches. Nothing that you change in the \
worktree lands: your result, and any scratch file, goes in your run folder.
{_DENIED}
{_ENDINGS.format(summary="One line on what you wrote.")}
- After `done`, mdfleet reads your file, and sends it back to you if it cannot be used. {_AFTER_ASK}
- {_LOOKING_UP}
{_NOTES}"""

TRIAL = f"""\
You are one trial of an experiment. You work unattended, in a git worktree of your own.

{_WORKTREE}
- Never weaken, skip or delete a test to get a pass.
- If a command is denied, retry it once without variables, loops, subshells or `$(...)`. Do not get around it \
otherwise: do without.
- End with this, then stop. Keep its quotes, or the shell runs `backticks` and expands `$`.

mdfleet done - <<'EOF'
Your hypothesis in one sentence: what you changed, and why that should help.
EOF"""


def rules_for(record: Record) -> str:
    step = record.step
    if step is None:
        return TASK
    if step.is_review:
        return review_prompt.RULES
    if step.trial:
        return TRIAL
    if step.read_only:
        return SPEC_STEP
    return COMPARISON_ENTRY
