"""Following the events in a run's output: writing its log, and keeping its live figures."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from mdfleet import words
from mdfleet.agents import protocol
from mdfleet.agents.protocol import Agent
from mdfleet.budgets.pricing import Pricing
from mdfleet.config.layout import Layout
from mdfleet.model.usage import RunRecord, Usage
from mdfleet.store.task_log import LiveRun, TaskLog

logger = logging.getLogger(__name__)

MAX_DENIED = 10
_LONGEST_REPLY = 20_000
_LONGEST_OUTPUT = 2000


class Monitor:
    """Keeps the latest state of one run and no list of its events, so a long run takes no more memory."""

    def __init__(self, layout: Layout, task_id: str, agent: Agent, run: RunRecord, pricing: Pricing) -> None:
        self._layout = layout
        self._task_id = task_id
        self._agent = agent
        self._pricing = pricing
        self._log = TaskLog(layout, task_id)
        self._run = run
        self._requested_model = run.model
        self._began = time.monotonic()
        self._last_active = run.started
        self._action = ""
        self._last_saved: tuple[RunRecord, float] | None = None

        self.progress = 0  # how many events have shown progress; above zero, the model has read the prompt
        self.in_tool = False
        self.conversation: str | None = None
        self.first_context: int | None = None
        self.last_words = ""
        self.printed = ""  # the end of what the program printed that was no event
        self.denied: list[str] = []  # the latest few; `run.denials` counts them all
        self.retrying: protocol.Retrying | None = None
        self.allowance: protocol.Allowance | None = None
        self.finished: protocol.Finished | None = None

    @property
    def run(self) -> RunRecord:
        # The monotonic clock stands still while the machine sleeps, and the wall clock does not.
        awake = time.monotonic() - self._began
        asleep = time.time() - self._run.started - awake
        return replace(self._run, seconds=round(awake, 2), asleep=max(round(asleep), 0))

    @property
    def can_price(self) -> bool:
        return self._pricing.knows(*self._price_names)

    def on_line(self, line: str, stderr: bool) -> None:
        self._handle_all(lambda: self._agent.read(line, stderr), line)

    def poll(self) -> None:
        """Take the events that the adapter finds outside the output, and save the live figures if they changed."""
        self._handle_all(self._agent.poll)
        state = (self._run, self._last_active)
        if state != self._last_saved:
            self._last_saved = state
            LiveRun(self.run, self._last_active, words.one_line(self._action, 120)).save(self._layout, self._task_id)

    def close(self, code: int) -> None:
        self._handle_all(self._agent.poll)
        self._handle_all(lambda: self._agent.exited(code))
        self.poll()
        self._pricing.learn(self._run.usage, self._run.model, self._agent_and_model)

    @property
    def _agent_and_model(self) -> str:
        return f"{self._run.agent}:{self._requested_model or ''}"

    @property
    def _price_names(self) -> tuple[str | None, ...]:
        return self._run.model, self._requested_model, self._agent_and_model, self._run.agent

    def _handle_all(self, events: Callable[[], Iterable[protocol.Event]], line: str = "") -> None:
        try:
            for event in events():
                self._handle(protocol.sanitize_event(event))
        except Exception:  # a program may print anything, and that must not stop its run
            logger.debug("the adapter of %s failed on a line of output", self._task_id, exc_info=True)
            self._handle(protocol.Printed(line))

    def _handle(self, event: protocol.Event) -> None:
        match event:
            case protocol.Started():
                self.conversation = str(event.conversation)
                self.finished = None
                self._run = replace(self._run, model=words.one_line(event.model or "") or self._run.model)
            case protocol.Said():
                self.last_words = event.text[-_LONGEST_REPLY:]
                self._note_progress(event.text, "says", action=event.text)
            case protocol.Acted():
                self.finished = None
                self.in_tool = True
                self._note_progress(event.detail, words.one_line(event.tool, 20), f"{event.tool}: {event.detail}")
            case protocol.Returned():
                self.in_tool = False
                self._note_progress(words.shorten(event.text, _LONGEST_OUTPUT))
            case protocol.Printed() if event.text.strip():
                self.printed = words.tail(f"{self.printed}\n{event.text[-_LONGEST_OUTPUT:]}", _LONGEST_OUTPUT)
                self._log.write(words.shorten(event.text, _LONGEST_OUTPUT))
            case protocol.Used():
                self._note_usage(event.usage)
            case protocol.Denied():
                call = words.one_line(f"{event.tool}: {event.detail}"[:1000])
                self.denied = list(dict.fromkeys([*self.denied, call]))[-MAX_DENIED:]
                self._run = replace(self._run, denials=self._run.denials + 1)
                self._log.write(call, "denied")
            case protocol.Retrying():
                self.retrying = event
                self._log.write(f"{event.fault}: {event.text}", "retry")
            case protocol.Allowance():
                self.allowance = event
            case protocol.Finished():
                self.last_words = event.text[-_LONGEST_REPLY:] or self.last_words
                self.finished = event
                if event.fault:
                    self._log.write(f"{event.fault}: {event.text}", "error")

    def _note_usage(self, usage: Usage) -> None:
        if usage.tokens and usage.tokens != self._run.usage.tokens:
            self._note_progress()
        self.first_context = self.first_context or usage.context
        self._run = replace(self._run, usage=self._pricing.priced(usage, *self._price_names))

    def _note_progress(self, text: str = "", label: str = "", action: str = "") -> None:
        self.progress += 1
        self.retrying = None
        self._last_active = time.time()
        if action:
            self._action = action[:400]
        if text.strip() or label:
            self._log.write(text, label)
