"""When every run fails alike, the cause is not in the tasks, and the rest of the queue should be spared."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from mdfleet import words

TASKS = 4  # that must fail alike, with no other outcome between them
FIRST_PROBE = 60.0


@dataclass
class Breaker:
    """Once tripped, it lets one run through now and then, to see if the cause has gone."""

    likeness: str = ""
    example: str = ""
    failed: set[str] = field(default_factory=set)
    probes: int = 0
    probe_at: float = 0.0

    @property
    def tripped(self) -> bool:
        return len(self.failed) >= TASKS

    @property
    def why(self) -> str:
        return f"every run fails alike: {self.example.rstrip('.')}. Mend that, then run `mdfleet resume`"

    def fail(self, task: str, failure: str, output: str, now: float) -> bool:
        """Returns whether to lay the failure to the common cause. Each task is spared once, so probing is bounded."""
        example = words.one_line(f"{failure} {output.strip().rpartition(chr(10))[2]}", 300)
        likeness = re.sub(r"\w*\d\w*", "#", re.sub(rf"\b{re.escape(task)}\b", "#", example))
        if likeness != self.likeness:
            self.reset()
            self.likeness, self.example = likeness, example
        new = task not in self.failed
        self.failed.add(task)
        self.probe_at = self.probe_at if self.probes else now
        return self.tripped and new

    def reset(self) -> None:
        self.likeness, self.failed, self.probes = "", set(), 0

    def allows(self, task: str, now: float) -> bool:
        """A task that has not failed is the better probe, so those that have wait longer."""
        return not self.tripped or now >= self.probe_at + (FIRST_PROBE if task in self.failed else 0)

    def starting(self, now: float) -> None:
        if self.tripped:
            self.probe_at = now + FIRST_PROBE * 2 ** min(self.probes, 5)
            self.probes += 1
