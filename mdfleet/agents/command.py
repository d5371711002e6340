"""The adapter for any plain program, which reads the prompt on standard input and exits with 0 when it is done."""

from __future__ import annotations

from collections.abc import Iterator

from mdfleet.agents.protocol import Agent, Command, Event, Launch, Returned, Said


class PlainCommand(Agent):
    converses = False

    def command(self, launch: Launch) -> Command:
        return Command([*self.base(launch), *launch.settings.args])

    def read(self, line: str, stderr: bool) -> Iterator[Event]:
        if not line.strip():
            return
        if stderr:  # The line is logged like a tool's output, so it never becomes the task's summary.
            yield Returned(line)
        else:
            yield Said(line)
