"""The circuit breaker. When several tasks' runs fail in the same way, the tasks are not the cause, and runs stop."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from mdfleet import words

TASKS = 4  # how many must fail alike, with no other outcome between them
FIRST_PROBE = 60.0


@dataclass
class Breaker:
    """Once tripped, it lets one run through now and then, as a probe of whether the cause has gone."""

    pattern: str = ""  # the failure, without the parts that differ from run to run
    example: str = ""
    failed: set[str] = field(default_factory=set)
    probes: int = 0
    probe_at: float = 0.0

    @property
    def tripped(self) -> bool:
        return len(self.failed) >= TASKS

    @property
    def why(self) -> str:
        return f"every run fails alike: {self.example.rstrip('.')}. Fix the cause, then run `mdfleet resume`"

    def fail(self, task: str, failure: str, output: str, now: float) -> bool:
        """Count a failure, and return whether it is excused. Each task is excused once, so probing has an end."""
        last_line = output.strip().rpartition("\n")[2]
        example = words.one_line(f"{failure} {last_line}", 300)
        pattern = re.sub(rf"\b{re.escape(task)}\b", "#", example)
        pattern = re.sub(r"\w*\d\w*", "#", pattern)
        if pattern != self.pattern:
            self.reset()
            self.pattern = pattern
            self.example = example

        first_time = task not in self.failed
        self.failed.add(task)
        if not self.probes:
            self.probe_at = now
        return self.tripped and first_time

    def reset(self) -> None:
        self.pattern = ""
        self.failed = set()
        self.probes = 0

    def allows(self, task: str, now: float) -> bool:
        if not self.tripped:
            return True
        # A task that has not failed yet is the better probe, so the others wait longer.
        delay = FIRST_PROBE if task in self.failed else 0
        return now >= self.probe_at + delay

    def note_start(self, now: float) -> None:
        if self.tripped:
            self.probe_at = now + FIRST_PROBE * 2 ** min(self.probes, 5)
            self.probes += 1
