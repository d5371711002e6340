"""The kinds of value in tasks, lanes and settings, each in the spellings that people use."""

from __future__ import annotations

import contextlib
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from urllib.parse import unquote

from mdfleet import words
from mdfleet.errors import BadInput
from mdfleet.model import names, syntax

_ODD_SPACES = dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " ")
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'')
_QUOTED = re.compile(rf"{syntax.QUOTED}(?=\s*+(?:$|#))", re.S)
_BLOCK = re.compile(r"[|>][-+\d]{0,2}\s*(?:#.*)?")
_NOTHING = ("", "~", "null", "Null", "NULL", '""', "''", "[]", "[ ]")


def plain(text: str) -> str:
    """`text` with odd spaces made ordinary and invisible characters dropped, such as the colours of a terminal."""
    text = re.sub(r"\x1b\[[\d;]*m", "", text) if "\x1b" in text else text
    return text if text.isascii() else text.translate(_ODD_SPACES | _INVISIBLE)


@dataclass
class Raw:
    """A frontmatter value as typed: what follows the colon, and the lines under it."""

    first: str
    rest: list[str]

    @property
    def empty(self) -> bool:
        if any(re.match(r"#[^\s#]", line) for line in [self.first, *self._bullets()]):
            return False
        return syntax.uncomment(self.first) in _NOTHING and not any(map(syntax.uncomment, self.rest))

    @property
    def complete(self) -> bool:
        """Whether the value is whole on its first line."""
        return not self.rest and bool(syntax.uncomment(self.first)) and not _BLOCK.fullmatch(self.first)

    @property
    def unclosed(self) -> bool:
        """Whether it is a `[` list that goes on over the next line."""
        return self.first == "[" and not (self.rest and syntax.uncomment(self.rest[-1]).endswith("]"))

    def text(self) -> str:
        """Free text, in which `#12` is not a comment."""
        if (exact := self._exact()) is not None:
            return exact
        lines = [re.split(r"(?:^|\s\s|\t)#\s", line.strip())[0].strip() for line in [self.first, *self.rest]]
        return " ".join(filter(None, lines))

    def word(self) -> str:
        """A name, number or date. Obsidian may store it as a list of one."""
        if (exact := self._exact()) is not None:
            return exact
        typed = " ".join(self._lines())
        if not self._bullets() and not syntax.is_bracketed(typed):
            return syntax.unquote(typed)
        if len(items := self.items()) != 1:
            raise BadInput(f"it takes one value, not {len(items)}", "Keep one, without brackets or dashes.")
        return items[0]

    def command(self) -> str:
        """A shell command. A list of them must all pass."""
        if (exact := self._exact()) is not None:
            return exact
        steps = self._steps()
        if steps is None:
            typed = syntax.unquote(" ".join(line.removesuffix(" \\") for line in self._lines()))
            # Curly quotes among straight ones are data; alone, they are a word processor's doing.
            return typed if re.search("[\"']", typed) else typed.translate(_STRAIGHT)
        commands = [command for step in steps if (command := step.command())]
        if len(commands) == 1:
            return commands[0]
        return " && ".join(f"({command}\n)" if "\n" in command else f"({command})" for command in commands)

    def items(self, doubtful: str | None = None) -> list[str]:
        """A YAML list of either form, or text with commas. Only quotes can make one item of `doubtful` text."""
        lines = self._lines()
        if len(lines) == 1 and lines[0].lower() in ("none", "n/a", "-", "–", "—"):
            return []
        if any(map(syntax.BULLET.match, lines)):
            if stray := next((line for line in lines[1:] if not syntax.BULLET.match(line)), None):
                raise _bad(stray, "Start each item of the list with `- `, and each key at the left margin.")
            typed = "\n".join(line[m.end() :] if (m := syntax.BULLET.match(line)) else line for line in lines)
        else:
            typed = "\n".join(lines)
            typed = syntax.unquote(typed) if syntax.is_quoted(typed) and "," in typed else typed
        items = syntax.split(typed)
        for item in items:
            if doubtful and not syntax.is_quoted(item) and re.search(doubtful, item):
                raise _bad(item, "Put commas between the items, or quotes around it if it is only one.")
        return list(dict.fromkeys(filter(None, map(syntax.unquote, items))))

    def tags(self) -> list[str]:
        """Like `items`, but `#bug #ui` is two tags and no comment."""
        tag = rf"({syntax.QUOTED}|\\.)|(?<![^\s\[,])#(?=\w)"
        first, *rest = (re.sub(tag, lambda found: found[1] or ",", line) for line in [self.first, *self.rest])
        return Raw(
            first, [line for line, typed in zip(rest, self.rest, strict=True) if typed.strip()[:1] != "#"]
        ).items()

    def _exact(self) -> str | None:
        """The value, if it is a block or in quotes and so leaves nothing to guess."""
        if _BLOCK.fullmatch(self.first):
            return syntax.scalar(self.first, [line.expandtabs(2) for line in self.rest]).strip()
        quoted = _QUOTED.match(" ".join(filter(None, (line.strip() for line in [self.first, *self.rest]))))
        return syntax.unquote(quoted[0]).strip() if quoted else None

    def _lines(self) -> list[str]:
        """The lines that hold something, without their comments."""
        if hashed := next((line for line in [self.first, *self._bullets()] if re.match(r"#[^\s#]", line)), None):
            raise _bad(hashed, "Take the # away, or put a space after it if this is a comment.")
        first = "" if _BLOCK.fullmatch(self.first) else self.first
        return list(filter(None, map(syntax.uncomment, [first, *self.rest])))

    def _bullets(self) -> list[str]:
        return [line[bullet.end() :] for line in self.rest if (bullet := syntax.BULLET.match(line))]

    def _steps(self) -> list[Raw] | None:
        """The commands, if this is a list of them. `[ -f x ]` is the shell's test, and no list."""
        lines = self._lines()
        if syntax.is_bracketed(typed := " ".join(lines)) and not typed.startswith("[["):
            items = syntax.split(typed, separators=",")
            if len(items) > 1 or not typed.startswith("[ ") or all(map(syntax.is_quoted, items)):
                if any(map(syntax.is_bracketed, items)):
                    raise _bad(typed, "Put quotes around a command that has brackets.")
                return [Raw(item, []) for item in items]
        if syntax.uncomment(self.first) or not lines or not lines[0].startswith(("- ", "* ", "• ", "– ")):
            return None
        steps: list[Raw] = []
        lead = ""
        for line in self.rest:
            if not steps and not syntax.uncomment(line):
                continue
            lead = lead or line[: len(line) - len(line.lstrip()) + 2]
            if line.startswith(lead) or (line.lstrip().startswith(lead.lstrip()) and steps[-1].complete):
                steps.append(Raw(line.lstrip()[2:].strip(), []))
            else:
                steps[-1].rest.append(line)
        return steps


def _bad(value: object, fix: str) -> BadInput:
    return BadInput(f"“{words.one_line(str(value), 60)}” is not understood", fix)


def priority(text: str) -> int:
    levels = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3, "lowest": 4}
    if match := re.fullmatch(r"p?\s?0*([0-4])(?:[.,]0+)?", unicodedata.normalize("NFKC", text), re.I):
        return int(match[1])
    if text.lower() in levels:
        return levels[text.lower()]
    raise _bad(text, "Use 0 (first) to 4, P0 to P4, critical, high, medium or low.")


def choice(text: str, allowed: Sequence[str]) -> str:
    if text.lower() not in allowed:
        raise _bad(text, f"Use one of: {', '.join(allowed)}.")
    return text.lower()


def count(text: str, least: int = 1) -> int:
    match = re.fullmatch(r"\+?(\d{1,9})(?:\.0+)?", text)
    if not match or int(match[1]) < least:
        raise _bad(text, f"Use a whole number, {least} or more.")
    return int(match[1])


_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400, "": 1}


def duration(text: str) -> float:
    """Seconds, from `90`, `90s`, `1h30m` or `2 hours`."""
    part = r"(\d{1,9}(?:\.\d+|,\d\d?)?)(?!\d)\s*([a-z]*)\s*"
    typed = text.lower().strip()
    parts = re.findall(part, typed) if len(typed) < 40 and re.fullmatch(f"(?:{part})+", typed) else []
    units = [_SECONDS.get(unit, _SECONDS.get(unit.removesuffix("s"))) for _, unit in parts]
    if not parts or None in units or (len(parts) > 1 and not all(unit for _, unit in parts)):
        raise _bad(text, "Use seconds, or a duration like 90s, 15m or 2h.")
    return sum(float(number.replace(",", ".")) * (unit or 0) for (number, _), unit in zip(parts, units, strict=True))


def time_limit(text: str) -> float:
    if not (seconds := duration(text)):
        raise _bad(text, "A time limit must be more than zero, like 15m or 2h.")
    return seconds


def size(text: str) -> int:
    """Bytes, from `500MB` or `2 GB`."""
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*([kmgt]?)i?b?", text.lower())):
        raise _bad(text, "Use a size like 500MB or 2GB.")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


@dataclass(frozen=True)
class Budget:
    """A cap in dollars or in tokens."""

    dollars: float = math.inf
    tokens: float = math.inf

    def __str__(self) -> str:
        return words.dollars(self.dollars) if self.dollars < math.inf else f"{words.amount(int(self.tokens))} tokens"


def budget(text: str) -> Budget:
    typed = text.lower()
    if re.search(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?![\d.,])", typed):
        raise _bad(text, "The dot could mark thousands or a fraction. Write it like $1500, $1.50 or 500k.")
    if not re.match(r"\D*0,", typed):
        typed = re.sub(r"(?<=\d)[,_' ](?=\d{3}(?!\d))", "", typed)
    number = r"(\d{1,12}(?:[.,]\d+)?|\.\d+)"
    found = None
    if match := re.fullmatch(rf"(?:\$|us\$|usd)\s*{number}|{number}\s*(?:\$|usd|dollars?)", typed):
        found = Budget(dollars=float((match[1] or match[2]).replace(",", ".")))
    elif match := re.fullmatch(rf"{number}\s*+([km]?)\s*+(tokens?)?", typed):
        tokens = float(match[1].replace(",", ".")) * {"": 1, "k": 1e3, "m": 1e6}[match[2]]
        if match[2] or match[3] or tokens >= 1000:  # a bare 2 could be dollars
            found = Budget(tokens=tokens)
    if found is None:
        raise _bad(text, "Use dollars like $2, or tokens like 500k.")
    if not found.dollars or not found.tokens:
        raise _bad(text, "A budget must be more than zero. Leave it out to set no limit.")
    return found


_DAYS: tuple[str, ...] = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d-%b-%Y", "%d/%m/%Y", "%m/%d/%Y")
_DAYS += ("%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_CLOCK = re.compile(
    r"(?:^| |(?<=\d)t)(?P<hour>\d\d?)(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)?$"
)


def moment(text: str, written: float) -> float:
    """A point in time, local unless it names a zone. A bare clock time is the first one after `written`."""
    typed = " ".join(re.sub(r",(?!\d+z?$)|\bat\b|\[\[|\]\]", " ", text.lower()).split())
    found = _CLOCK.search(typed)
    day = typed[: found.start()] if found else typed
    readings = _days(day)
    if len(readings) > 1:
        raise BadInput(f"“{text}” could be day first or month first", "Write it as year-month-day, like 2027-01-31.")
    with contextlib.suppress(ValueError, OverflowError):
        clock = _clock(found) if found else time()
        if readings:
            return datetime.combine(min(readings), clock).timestamp()
        if found and not day:
            when = datetime.combine(datetime.fromtimestamp(written, clock.tzinfo).date(), clock)
            return (when if when.timestamp() > written else when + timedelta(days=1)).timestamp()
    raise _bad(text, "Use a date like 2027-01-31, with a time like 2027-01-31 22:00, or a time alone.")


def deadline(text: str, start: float) -> float:
    """A moment, or a duration counted from `start`."""
    if re.fullmatch(r"(?:[\d.]+\s*[a-z]+\s*)+", text.lower()) and not re.search(r"[ap]\.?m", text.lower()):
        with contextlib.suppress(BadInput):
            return start + duration(text)
    return moment(text, start)


def _clock(found: re.Match[str]) -> time:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    zone = found["offset"] or ("Z" if found["utc"] else "")
    return time.fromisoformat(f"{hour:02}:{found['minute'] or '00'}:{found['second'] or '00'}{zone}")


@lru_cache(maxsize=1024)  # the scheduler asks again on every pass
def _days(text: str) -> frozenset[date]:
    """Every day that `text` could mean."""
    text = re.sub(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*|(?<=\d)(?:st|nd|rd|th)\b|(?<=[a-z])\.", "", text)
    text = re.sub(r"\bsept\b", "sep", text)
    days = set()
    for form in _DAYS if 8 <= len(text) < 40 else ():
        with contextlib.suppress(ValueError):
            days.add(datetime.strptime(text, form).date())
    return frozenset(day for day in days if 1900 <= day.year < 9999)


def task_id(text: str) -> str:
    """An id, from itself, a file name, a path, a wiki link or a markdown link."""
    if link := re.fullmatch(r"\[\[([^|#\]]*+).*\]\]|\[[^\]]*\]\(<?(.*?)>?\)", text):
        text = link[1] or unquote(link[2] or "")
    name = re.sub(r"\.md$", "", re.split(r"[/\\]", text.strip())[-1], flags=re.I)
    if names.task_id(f"{name}.md") is None:
        raise _bad(text, "Use a task's id: its file name without .md.")
    return unicodedata.normalize("NFC", name)


def inside_path(text: str) -> str:
    """A path or glob within the repository, as git writes it."""
    parts = [part for part in text.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or re.match(r"!|~/|[A-Za-z]:[/\\]", text) or not text.isprintable():
        raise _bad(text, "Give a path from the repository's root, without `..`, `~` or `!`.")
    return "/".join(parts)
