"""The accounts that are cooling down after a limit or a login error. They are saved in `accounts.json`."""

from __future__ import annotations

import json
import re
import threading
from dataclasses import asdict, dataclass, replace

from mdfleet import words
from mdfleet.agents.protocol import Fault
from mdfleet.config.layout import Layout
from mdfleet.system import files

RESERVE = "reserve reached"
OVERAGE = "paid overage"
# The seconds of the first cooldown for each cause, where no reset time is known. It doubles each time, up to LONGEST.
FIRST_COOLDOWN: dict[str, float] = {
    Fault.THROTTLED: 2,
    Fault.OVERLOADED: 2,
    Fault.USAGE_LIMIT: 60,
    RESERVE: 900,
    OVERAGE: 900,
    Fault.BAD_LOGIN: 900,
    Fault.NO_CREDIT: 900,
}
LONGEST = 1800.0
STAGGER = 2.0  # the seconds between starts on an account that has just come back
_STAGGER_FOR = 120.0
_FURTHEST_RESET = 32 * 86400  # a reset time beyond this is not believed
# What to do about an account that is set aside, by what its program said. The first match wins.
_FIXES = {
    r"\bspend|hard.limit|usage limits|budget": "Raise its spending limit",
    r"plan has ended|past due|upgrade to": "Renew its plan",
    r"disabled|deactivated|suspended|on.hold|not.allowed|permission": "Ask its administrator or provider for access",
    r"cloud.credential|\b(AWS|Bedrock|Azure|Foundry|Vertex|Google Cloud)\b": "Renew its cloud credentials",
}


@dataclass(frozen=True)
class Cooldown:
    """The names of the fields are the keys in `accounts.json`."""

    cause: str
    since: float
    until: float
    strikes: int = 1  # how many failures in a row
    said: str = ""  # the program's own message
    next_start: float = 0.0

    @property
    def is_brief(self) -> bool:
        return self.cause in (Fault.THROTTLED, Fault.OVERLOADED) and self.strikes < 3

    @property
    def needs_a_person(self) -> bool:
        return self.cause in (Fault.BAD_LOGIN, Fault.NO_CREDIT)

    @property
    def fix(self) -> str:
        """What the user can do about it."""
        if self.cause == OVERAGE:
            return "To pay for extra usage instead, set `overage = true` for the agent or the account"
        if not self.needs_a_person:
            return "Wait, or give the agent more `accounts` or a `fallback`"
        return f"{self._remedy()}, then run `mdfleet resume`"

    def summary(self, account: str) -> str:
        if not self.needs_a_person:
            return f"{account} rests until {words.local_time(self.until)} ({self.cause})"
        if self.said:
            return f"{account} is set aside ({self.cause}): {self.said.rstrip('.')}"
        return f"{account} is set aside ({self.cause})"

    def describe(self, account: str) -> str:
        if self.needs_a_person or self.cause == OVERAGE:
            return f"{self.summary(account)}. {self.fix}"
        return self.summary(account)

    def _remedy(self) -> str:
        for pattern, remedy in _FIXES.items():
            if re.search(pattern, self.said, re.I):
                return remedy
        if self.cause == Fault.NO_CREDIT:
            return "Add credit"
        return "Log in again, or name its key in `env`"


def next_cooldown(
    old: Cooldown | None, cause: str, message: str, resets_at: float | None, started: float, now: float
) -> Cooldown:
    """The cooldown after a fault in a run that began at `started`. Runs that overlapped count as one failure."""
    overlapped = old is not None and started < old.since
    failures = old.strikes if old else 0
    if not overlapped:
        failures += 1

    if resets_at is not None and not now < resets_at < now + _FURTHEST_RESET:
        resets_at = None
    if resets_at:
        until = resets_at + 1
    else:
        until = now + min(FIRST_COOLDOWN[cause] * 2 ** min(failures - 1, 20), LONGEST)

    if old and overlapped:
        nothing_new = old.cause == cause and not resets_at
        if nothing_new or old.until >= until:
            return old
    return Cooldown(str(cause), now, until, failures, words.one_line(message))


class Accounts:
    """An account's key is `agent` or `agent/account`. Used by the scheduler and by every run's thread."""

    def __init__(self, layout: Layout) -> None:
        self._file = layout.state_dir / "accounts.json"
        self._lock = threading.Lock()
        self.cooldowns = files.read_typed_json(self._file, dict[str, Cooldown]) or {}  # replaced whole, so safe to read

    def cool_down(
        self, key: str, cause: str, message: str, resets_at: float | None, started: float, now: float
    ) -> None:
        with self._lock:
            cooldown = next_cooldown(self.cooldowns.get(key), cause, message, resets_at, started, now)
            self._save({**self.cooldowns, key: cooldown})

    def drop_future_cooldowns(self, now: float) -> None:
        """A cooldown that has not begun yet was timed before the clock was set back."""
        with self._lock:
            self._save({key: each for key, each in self.cooldowns.items() if each.since < now + _STAGGER_FOR})

    def note_start(self, key: str, now: float) -> None:
        with self._lock:
            cooldown = self.cooldowns.get(key)
            if cooldown and now < cooldown.until + _STAGGER_FOR:
                self.cooldowns = {**self.cooldowns, key: replace(cooldown, next_start=now + STAGGER)}

    def note_success(self, key: str, started: float) -> None:
        """A run that began after the cooldown has made progress, so the count of failures starts again."""
        with self._lock:
            cooldown = self.cooldowns.get(key)
            if cooldown and started >= cooldown.until:
                self._end(key)

    def allow_overage(self, key: str) -> None:
        """End a cooldown that began before the settings allowed overage."""
        with self._lock:
            cooldown = self.cooldowns.get(key)
            if cooldown and cooldown.cause == OVERAGE:
                self._end(key)

    def reset(self, everything: bool) -> None:
        """End every cooldown, or only those whose cause the user may have fixed."""
        with self._lock:
            if everything:
                self._save({})
            else:
                self._save({key: each for key, each in self.cooldowns.items() if not each.needs_a_person})

    def _end(self, key: str) -> None:
        self._save({other: each for other, each in self.cooldowns.items() if other != key})

    def _save(self, cooldowns: dict[str, Cooldown]) -> None:
        if cooldowns != self.cooldowns:
            self.cooldowns = cooldowns
            files.atomic_write(self._file, json.dumps({key: asdict(each) for key, each in cooldowns.items()}))
