"""Makes a command's output worth a trial's reading: takes out progress bars, and finds the error in a failure."""

from __future__ import annotations

import re
from collections import deque

from mdfleet import words

_MOST_LINES = 2000
_LONGEST_LINE = 1000
_LONGEST_RAW_LINE = 100_000
_LINES_AFTER_ERROR = 3

# This is the end of a tqdm bar, as in `3/5 [00:01<00:02, 9.0it/s]` or `3it [00:01, 9.0it/s]`.
_TQDM_END = re.compile(r" \[\d[\d:]*(?:<[\d:?]+)?, +[\d.?]+\w* ?(?:\w+/s|s/\w+)[^\]]*\]")
_KERAS = re.compile(r" *(?P<done>\d+)/(?P<total>\d+|Unknown) (?:━+ |\[[=>.]+\] - |- )?(?:ETA: )?[\d:]+s?\b(?P<rest>.*)")
_KERAS_SPEED = re.compile(r"[ -]*\d+[mu]?s/(?:step|epoch)")
_DRAWN_BAR = r"[█▉▊▋▌▍▎▏━╸╺░▒▓]{5}|[\[|][#=>. -]{8,}[\]|]"
_OTHER_BAR = re.compile(rf"\d%\|.*\||(?:{_DRAWN_BAR}) *\(?[\d.]+ ?(?:%|/\d)|\d% *(?:{_DRAWN_BAR})")
# A trial that saw this path would look for its files there.
_CHECK_WORKTREE = re.compile(r"(?<![^\s\"'(=])/[^\s\"']*/worktrees/[^/\s]+/check-[^/\s]+/")

_TRACEBACK = "Traceback (most recent call last):"
_LIBRARY_FRAME = re.compile(r' *File "(?:<frozen |[^"]*/(?:site-packages|dist-packages|lib/python[\d.]+)/)')
_WARNING = re.compile(r"\S+:\d+: \w*Warning: ")
_ERROR = re.compile(
    r"^E  |\w(?:Error|Exception)\b|^(?:FAIL|Killed)|\b(?:ERROR|FAILED)\b"
    r"|(?i:\b(?:error(?:\[\w+\])?|fatal|failed):|\bpanic|out of memory|segmentation fault|: not found|no such file)"
)


class OutputLines:
    """Keeps the last lines of a command's output. A long progress bar cannot push the other lines out."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_MOST_LINES)

    def add(self, line: str) -> None:
        shown = _without_bars(line[-_LONGEST_RAW_LINE:])
        if shown:
            self._lines.append(_CHECK_WORKTREE.sub("", words.shorten(shown, _LONGEST_LINE)))

    @property
    def text(self) -> str:
        return "\n".join(_without_repeated_warnings(list(self._lines)))


def readable(raw: str) -> str:
    """A command's output without its progress bars, colours, blank lines and repeated warnings."""
    lines = OutputLines()
    for line in raw.split("\n"):
        lines.add(line)
    return lines.text


def find_error(text: str, limit: int) -> str:
    """The part of a readable output that tells why it failed. If nothing looks like an error, that is its end."""
    lines = text.split("\n")
    traceback = _last_traceback(lines)
    if traceback:
        return words.tail("\n".join(traceback), limit)

    wanted: set[int] = set()
    for index, line in enumerate(lines):
        if _is_error(line):
            wanted.update(range(max(index - 1, 0), index + _LINES_AFTER_ERROR))
    if not wanted:
        return words.tail(text, limit)
    around_errors = "\n".join(line for index, line in enumerate(lines) if index in wanted)
    if len(around_errors) <= limit:
        return around_errors
    # A compiler's first error is the cause of the rest, and a test runner sums up at the end.
    return f"{words.shorten(around_errors, limit // 2)}\n{words.tail(around_errors, limit // 2)}"


def error_line(text: str) -> str:
    """The one line that says most about a failure."""
    lines = text.split("\n")
    for line in _last_traceback(lines)[1:]:
        if not line.startswith(" "):
            return line
    errors = [line for line in lines if _is_error(line)]
    return (errors or lines)[-1]


def _without_bars(line: str) -> str:
    """A carriage return draws over the line. Of what was drawn over, only text that ran into a bar is kept."""
    drawings = [words.printable(drawing).rstrip() for drawing in line.split("\r")]
    drawings = [drawing for drawing in drawings if drawing]
    kept = []
    for index, drawing in enumerate(drawings, start=1):
        tqdm_end = _TQDM_END.search(drawing)
        if tqdm_end:
            kept.append(drawing[tqdm_end.end() :].strip())
        elif index == len(drawings):
            kept.append(_without_other_bars(drawing))
    return " ".join(filter(None, kept))


def _without_other_bars(line: str) -> str:
    keras = _KERAS.fullmatch(line)
    if keras and (_KERAS_SPEED.search(line) or " ETA: " in line):
        if keras["done"] != keras["total"]:
            return ""
        return _KERAS_SPEED.sub("", keras["rest"]).strip(" -")  # A finished epoch has its loss and accuracy.
    if _OTHER_BAR.search(line[:_LONGEST_LINE]):
        return ""
    return line


def _without_repeated_warnings(lines: list[str]) -> list[str]:
    """Python prints a warning, and then the indented line of code that raised it."""
    seen = set()
    kept = []
    follows_repeat = False
    for line in lines:
        is_repeat = line in seen
        if _WARNING.match(line):
            seen.add(line)
        if not is_repeat and not (follows_repeat and line.startswith("  ")):
            kept.append(line)
        follows_repeat = is_repeat
    return kept


def _last_traceback(lines: list[str]) -> list[str]:
    """Python's last traceback and the start of its message, without the frames inside libraries."""
    starts = [index for index, line in enumerate(lines) if line.endswith(_TRACEBACK)]
    if not starts:
        return []
    kept = [_TRACEBACK]
    is_in_library = False
    for index in range(starts[-1] + 1, len(lines)):
        line = lines[index]
        if not line.startswith(" "):
            return kept + lines[index : index + _LINES_AFTER_ERROR]
        if line.lstrip().startswith('File "'):
            is_in_library = bool(_LIBRARY_FRAME.match(line))
        if not is_in_library:
            kept.append(line)
    return kept


def _is_error(line: str) -> bool:
    return bool(_ERROR.search(line)) and not _WARNING.match(line)
