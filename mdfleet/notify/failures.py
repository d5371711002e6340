"""Reports what goes wrong in the notification threads, to the user, to "Needs you" and to the log."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Callable

from mdfleet.errors import MdfleetError
from mdfleet.store.notices import Notices

logger = logging.getLogger(__name__)


class FailureReporter:
    """Reports each failure once, however often it repeats, until the failing action succeeds again."""

    def __init__(self, subject: str, say: Callable[[str], None], notices: Notices) -> None:
        self._subject = subject
        self._say = say
        self._notices = notices
        self._last_reason: dict[str, str] = {}

    def report(self, problem: str, error: Exception, needs_user: bool = True, is_retried: bool = True) -> None:
        """`problem` continues a sentence about the subject, as in "cannot send"."""
        # An unexpected error's own text is left out everywhere, because it may quote a URL with a topic or a token.
        expected = isinstance(error, MdfleetError | OSError)
        reason = str(error) if expected else f"unexpected {type(error).__name__}"
        if needs_user:
            self._notices.keep(self._key(problem), f"{self._subject} {problem}: {reason}")
        if self._last_reason.get(problem) == reason:
            return
        self._last_reason[problem] = reason
        if not expected:
            stack = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s %s: %s\n%s", self._subject, problem, reason, stack.rstrip())
        outlook = ", and will try again" if is_retried else ""
        self._say(f"{self._subject} {problem}{outlook}: {reason}")

    def clear(self, problem: str) -> None:
        self._last_reason.pop(problem, None)
        self._notices.clear(self._key(problem))

    def _key(self, problem: str) -> tuple[str, ...]:
        return "notify", self._subject, problem
