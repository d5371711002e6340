"""Following a run's events: its log, its live figures and how it ended."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from mdfleet import words
from mdfleet.agents import protocol
from mdfleet.agents.protocol import Agent
from mdfleet.budgets.pricing import Pricing
from mdfleet.config.layout import Layout
from mdfleet.model.usage import RunRecord
from mdfleet.store.task_log import LiveRun, TaskLog

MAX_DENIED = 10
_MAX_WORDS = 20_000


class Monitor:
    """Nothing here grows with the length of a run."""

    def __init__(self, layout: Layout, task_id: str, agent: Agent, run: RunRecord, pricing: Pricing) -> None:
        self._layout, self._task, self._agent, self._pricing = layout, task_id, agent, pricing
        self._log = TaskLog(layout, task_id)
        self._asked_for = (run.model, f"{run.agent}:{run.model or ''}")
        self._run = run
        self._began = time.monotonic()
        self._active, self._action = run.started, ""
        self._saved: object = None
        self.steps = 0  # events that show progress; above zero, the model has heard the prompt
        self.in_tool = False
        self.conversation: str | None = None
        self.first_context: int | None = None
        self.last_words = ""
        self.printed = ""  # the end of the program's own output
        self.denied: list[str] = []
        self.retrying: protocol.Retrying | None = None
        self.allowance: protocol.Allowance | None = None
        self.finished: protocol.Finished | None = None

    @property
    def run(self) -> RunRecord:
        awake = time.monotonic() - self._began
        return replace(
            self._run, seconds=round(awake, 2), asleep=max(round(time.time() - self._run.started - awake), 0)
        )

    @property
    def can_price(self) -> bool:
        return self._pricing.knows(*self._names)

    @property
    def _names(self) -> tuple[str | None, ...]:
        return self._run.model, *self._asked_for, self._run.agent

    def on_line(self, line: str, stderr: bool) -> None:
        self._gather(lambda: self._agent.read(line, stderr), line)

    def poll(self) -> None:
        self._gather(self._agent.poll)
        if (state := (self._run, self._active)) != self._saved:
            self._saved = state
            LiveRun(self.run, self._active, words.one_line(self._action, 120)).save(self._layout, self._task)

    def close(self, code: int) -> None:
        self._gather(self._agent.poll)
        self._gather(lambda: self._agent.exited(code))
        self.poll()
        self._pricing.learn(self._run.usage, self._run.model, self._asked_for[1])

    def _gather(self, events: Callable[[], Iterable[protocol.Event]], line: str = "") -> None:
        try:
            for event in events():
                self._take(protocol.sound(event))
        except Exception:  # a program's output may be anything, and must not stop its run
            self._take(protocol.Printed(line))

    def _take(self, event: protocol.Event) -> None:
        match event:
            case protocol.Started():
                self.conversation, self.finished = str(event.conversation), None
                self._run = replace(self._run, model=words.one_line(event.model or "") or self._run.model)
            case protocol.Said():
                self.last_words = event.text[-_MAX_WORDS:]
                self._step(event.text, "says", action=event.text)
            case protocol.Acted():
                self.finished, self.in_tool = None, True
                self._step(event.detail, words.one_line(event.tool, 20), action=f"{event.tool}: {event.detail}")
            case protocol.Returned():
                self.in_tool = False
                self._step(words.shorten(event.text, 2000))
            case protocol.Printed() if event.text.strip():
                self.printed = words.tail(f"{self.printed}\n{event.text[-2000:]}", 2000)
                self._log.write(words.shorten(event.text, 2000))
            case protocol.Used():
                if event.usage.tokens and event.usage.tokens != self._run.usage.tokens:
                    self._step()
                self.first_context = self.first_context or event.usage.context
                self._run = replace(self._run, usage=self._pricing.priced(event.usage, *self._names))
            case protocol.Denied():
                call = words.one_line(f"{event.tool}: {event.detail}"[:1000])
                self.denied = list(dict.fromkeys([*self.denied, call]))[-MAX_DENIED:]
                self._log.write(call, "denied")
            case protocol.Retrying():
                self.retrying = event
                self._log.write(f"{event.fault}: {event.text}", "retry")
            case protocol.Allowance():
                self.allowance = event
            case protocol.Finished():
                self.last_words = event.text[-_MAX_WORDS:] or self.last_words
                self.finished = event
                if event.fault:
                    self._log.write(f"{event.fault}: {event.text}", "error")

    def _step(self, text: str = "", label: str = "", action: str = "") -> None:
        self.steps += 1
        self.retrying, self._active, self._action = None, time.time(), action[:400] or self._action
        if text.strip() or label:
            self._log.write(text, label)
