"""Accounts that are resting, and until when. This survives restarts."""

from __future__ import annotations

import json
import threading
from dataclasses import asdict, dataclass, replace

from mdfleet import words
from mdfleet.agents.protocol import Fault
from mdfleet.config.layout import Layout
from mdfleet.system import files

RESERVE = "reserve reached"
# The first rest for each cause, where no reset time is known. It doubles each time, up to LONGEST.
FIRST_COOLDOWN: dict[str, float] = {
    Fault.THROTTLED: 2,
    Fault.OVERLOADED: 2,
    Fault.USAGE_LIMIT: 60,
    RESERVE: 900,
    Fault.BAD_LOGIN: 900,
    Fault.NO_CREDIT: 900,
}
LONGEST = 1800.0
STAGGER = 2.0  # between starts on an account that has just come back
_RAMP = 120.0  # for how long


@dataclass(frozen=True)
class Cooldown:
    cause: str
    since: float
    until: float
    strikes: int = 1
    said: str = ""  # by the program
    next_start: float = 0.0

    @property
    def brief(self) -> bool:
        """Better waited out than answered by moving to another account, which may cost more."""
        return self.cause in (Fault.THROTTLED, Fault.OVERLOADED) and self.strikes < 3

    @property
    def needs_a_person(self) -> bool:
        return self.cause in (Fault.BAD_LOGIN, Fault.NO_CREDIT)

    def describe(self, account: str) -> str:
        if not self.needs_a_person:
            return f"{account} rests until {words.moment(self.until)} ({self.cause})"
        fix = "Add credit" if self.cause == Fault.NO_CREDIT else "Log in again, or name its key in `env`"
        return f"{account} is set aside ({self.cause}). {fix}, then run `mdfleet resume`"


def after(old: Cooldown | None, cause: str, said: str, resets_at: float | None, started: float, now: float) -> Cooldown:
    """The rest that follows a run's fault. Runs that were under way together count as one strike."""
    together = old is not None and started < old.since
    strikes = old.strikes + (not together) if old else 1
    known = resets_at is not None and now < resets_at < now + 32 * 86400
    until = (
        resets_at + 1 if known and resets_at else now + min(FIRST_COOLDOWN[cause] * 2 ** min(strikes - 1, 20), LONGEST)
    )
    if old and together and (old.until >= until or (old.cause == cause and not known)):
        return old
    return Cooldown(str(cause), now, until, strikes, words.one_line(said))


class Accounts:
    """Keys are `agent` or `agent/account`."""

    def __init__(self, layout: Layout) -> None:
        self._file = layout.state_dir / "accounts.json"
        self._lock = threading.Lock()
        self.rests = files.read_as(self._file, dict[str, Cooldown]) or {}

    def rest(self, key: str, cause: str, said: str, resets_at: float | None, started: float, now: float) -> Cooldown:
        with self._lock:
            rest = after(self.rests.get(key), cause, said, resets_at, started, now)
            self._save({**self.rests, key: rest})
        return rest

    def follow_clock(self, now: float) -> None:
        """A rest that has yet to begin was timed by a clock since set back. If its cause lasts, a run will say so."""
        with self._lock:
            self._save({key: rest for key, rest in self.rests.items() if rest.since < now + _RAMP})

    def starting(self, key: str, now: float) -> None:
        with self._lock:
            if (rest := self.rests.get(key)) and now < rest.until + _RAMP:
                self.rests = {**self.rests, key: replace(rest, next_start=now + STAGGER)}

    def worked(self, key: str, started: float) -> None:
        with self._lock:
            if (rest := self.rests.get(key)) and started >= rest.until:
                self._save({name: other for name, other in self.rests.items() if name != key})

    def forgive(self, everything: bool) -> None:
        """Try again those that a person may have mended, or else all."""
        with self._lock:
            self._save({key: rest for key, rest in self.rests.items() if not everything and not rest.needs_a_person})

    def _save(self, rests: dict[str, Cooldown]) -> None:
        if rests != self.rests:
            self.rests = rests
            files.atomic_write(self._file, json.dumps({key: asdict(rest) for key, rest in rests.items()}))
