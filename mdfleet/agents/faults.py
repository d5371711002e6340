"""Classifies the error messages that programs pass on from a model's provider, as opposed to a tool's output."""

from __future__ import annotations

import re
import time

from mdfleet.agents.protocol import Fault, Finished

_SPENDING_LIMIT = r"spend(ing)?.(cap|limit)|billing.hard.limit|API usage limits|budget has been exceeded"
_PAYMENT_DUE = r"payment.(required|is past due)|billing.(is )?(not.(active|enabled)|disabled)|with your ChatGPT plan"
_ACCOUNT = r"(organi[sz]ation|account|workspace|project|consumer|subscription)"
_CLOSED = r"(disabled|deactivated|suspended|terminated|on hold)"
_ACCOUNT_CLOSED = rf"\b{_ACCOUNT}\b.{{0,40}}(is|was|been) {_CLOSED}|{_CLOSED}.{_ACCOUNT}|{_ACCOUNT}_{_CLOSED}"
_NO_CLOUD_LOGIN = r"(load|find|refresh|resolve).{0,30}credentials|security token.{0,40}(expired|invalid)|invalid_grant"
# The first of these that matches is the fault, whatever else the message says. Only a person can mend them.
_LASTING_PATTERNS = {
    Fault.NO_CREDIT: f"{_SPENDING_LIMIT}|{_PAYMENT_DUE}",
    Fault.BAD_LOGIN: f"{_ACCOUNT_CLOSED}|{_NO_CLOUD_LOGIN}",
}
# The first match wins. The wording comes before the HTTP status, because a used-up plan, an empty balance and a short
# throttle all have status 429.
_SPECIFIC_PATTERNS = {
    Fault.CONTEXT_FULL: r"context (window|length)|prompt is too long|input token count.*exceeds",
    Fault.THROTTLED: r"retry in [\d.]+m?s\b|per ?minute",
    Fault.USAGE_LIMIT: r"usage.?limit|hit your .*limit|exhausted your|quota reached|(daily|weekly) (quota|limit)",
    Fault.NO_CREDIT: r"quota exceeded|current quota|credits? balance|out of credits|insufficient.(quota|credit|bal)",
    Fault.BAD_LOGIN: r"api.?key|unauthori[sz]ed|unauthenticated|authentication|(log|sign) ?in again"
    r"|not (logg|sign)ed in|missing environment variable",
}
# These patterns count only if neither a specific pattern nor the status decides.
_VAGUE_PATTERNS = {
    Fault.THROTTLED: r"rate.?limit|too many requests|resource.(has been )?exhausted",
    Fault.OVERLOADED: r"overloaded|at capacity|high (demand|load)|unavailable|internal (server )?error|fetch failed"
    r"|connection (failed|refused|reset|error)|(cannot|unable to) connect|stream disconnected|error sending request",
}
_FAULT_BY_STATUS = {401: Fault.BAD_LOGIN, 403: Fault.BAD_LOGIN, 429: Fault.THROTTLED}
# A refusal of one model or one prompt is that task's trouble. The account still serves other tasks.
_ABOUT_THE_REQUEST = re.compile(r"\bmodels?\b|flagged|moderation|content.(policy|filter)|guardrail", re.I)
_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def classify(message: str, status: int | None = None, default: Fault = Fault.FAILED) -> Fault:
    """Return the fault that a message describes. `status` is the HTTP status, if the program reports it separately."""
    message = message[:2000]
    if status is None:
        status = _find_status(message)
    lasting = _match_patterns(_LASTING_PATTERNS, message)
    if lasting:
        return lasting
    if status == 403 and _ABOUT_THE_REQUEST.search(message):
        return Fault.FAILED
    if status == 402:
        return Fault.NO_CREDIT
    by_status = _classify_status(status)
    by_wording = _match_patterns(_SPECIFIC_PATTERNS, message)
    # A message such as "too many requests for this API key" mentions the key, but is no reason to give the key up.
    if by_wording is Fault.BAD_LOGIN and by_status:
        return by_status
    return by_wording or by_status or _match_patterns(_VAGUE_PATTERNS, message) or default


def failure(message: str, resets_at: float | None, status: int | None = None) -> Finished:
    """Return the end of a run that failed with this message. `resets_at` is kept only for a usage limit."""
    fault = classify(message, status)
    if fault is Fault.USAGE_LIMIT:
        return Finished(message, fault, resets_at)
    return Finished(message, fault)


def reset_time(message: str) -> float | None:
    """Return the timestamp that Google's "Resets in 4h53m54s" or "will reset after 1h0m0s" points to."""
    match = re.search(r"resets? (?:in|after) ((?:\d+(?:\.\d+)?[dhms] ?)+)", message.lower())
    if not match:
        return None
    parts = re.findall(r"([\d.]+)([dhms])", match[1])
    return time.time() + sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in parts)


def _find_status(message: str) -> int | None:
    match = re.search(r"\b(?:status|code):? ([45]\d\d)\b", message)
    if not match:
        return None
    return int(match[1])


def _classify_status(status: int | None) -> Fault | None:
    if not status:
        return None
    if status >= 500:
        return Fault.OVERLOADED
    return _FAULT_BY_STATUS.get(status)


def _match_patterns(patterns: dict[Fault, str], message: str) -> Fault | None:
    for fault, pattern in patterns.items():
        if re.search(pattern, message, re.I):
            return fault
    return None
