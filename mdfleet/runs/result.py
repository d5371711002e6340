"""How a run went: all that the policy needs to know of it."""

from __future__ import annotations

from dataclasses import dataclass

from mdfleet.agents.protocol import Fault
from mdfleet.git.checkout_changes import Change
from mdfleet.model.usage import RunRecord
from mdfleet.store.run_folder import AgentRequest


@dataclass(frozen=True)
class RunResult:
    run: RunRecord | None = None  # None if the agent never started, or its supervisor died

    # What the agent said.
    done: AgentRequest | None = None
    ask: AgentRequest | None = None
    approve: AgentRequest | None = None
    reject: AgentRequest | None = None
    plan: str | None = None  # the text of PLAN.md, if the run was only to plan
    last_words: str = ""
    denied: tuple[str, ...] = ()

    # What went wrong, if anything did.
    failure: str = ""  # a sentence that says how the run failed
    fault: Fault | None = None
    output: str = ""  # what the program printed about it
    permanent: bool = False  # another run would fail in the same way
    retryable_reason: str = ""  # why the failure is not the task's fault, so that it costs no attempt
    resets_at: float | None = None  # when the account's limit ends
    interrupted: bool = False
    nearly_full: bool = False  # it was stopped because its context was nearly full
    stranded: str = ""  # why some of the work cannot land, such as edits inside a submodule
    checkout_changes: tuple[Change, ...] = ()  # what it did to the user's own checkout

    # What kind of run it was.
    converses: bool = False  # the agent ends with `mdfleet done`; a plain command only has to exit with 0
    resumed: bool = False
    progressed: bool = False
