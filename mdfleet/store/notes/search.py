"""Finding tasks and notes by their words. It reads the files afresh, so there is nothing to go stale or to write."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mdfleet import words
from mdfleet.model import markdown
from mdfleet.model.states import State
from mdfleet.model.task import MAX_BYTES
from mdfleet.store.audit import messages
from mdfleet.store.board import Board
from mdfleet.store.notes import artifacts

Censor = Callable[[str, str], str]  # from a path and its text to what the searcher may see

_TEXT = (".md", ".txt", ".tsv", ".csv")
_SNIPPET = 200
_USUAL_LENGTH = 2000


@dataclass(frozen=True)
class Hit:
    path: str  # within the queue
    kind: str  # task or note
    task: str | None
    state: str | None
    title: str
    snippet: str
    score: float


def places(board: Board) -> Iterator[str]:
    """The path within the queue of all that is searched."""
    root = str(board.layout.root)
    for top in (*State, "notes"):
        for folder, inner, names in os.walk(f"{root}/{top}"):
            here = folder[len(root) + 1 :]
            inner[:] = [name for name in inner if top == "notes" and f"{here}/{name}" != artifacts.PAGES]
            for path in (f"{here}/{name}" for name in names if name.lower().endswith(_TEXT)):
                if messages.task_of(path) or artifacts.is_artifact(path):
                    yield path


def read(board: Board, path: str) -> str:
    return artifacts.read(board.layout.root / path, MAX_BYTES)


def owner(path: str) -> str | None:
    return messages.task_of(path) or artifacts.task_of(path)


def find(board: Board, query: str, limit: int, censor: Censor) -> list[Hit]:
    """The files that hold every word, best first."""
    resolved = list(dict.fromkeys(query.lower().split()))
    total, holding = 0, dict.fromkeys(resolved, 0)
    matches: dict[str, str] = {}
    for path in places(board):
        text = read(board, path)
        present = _present(resolved, path, text)
        total += 1
        for term in present:
            holding[term] += 1
        if present == resolved and (text := censor(path, text)) and _present(resolved, path, text) == resolved:
            matches[path] = text
    rarity = {term: math.log(1 + total / count) for term, count in holding.items() if count}
    scores = {path: _score(path, text, rarity) for path, text in matches.items()}
    best = sorted(scores, key=lambda path: (-scores[path], path))[:limit]
    return [_hit(board, path, matches[path], resolved, scores[path]) for path in best]


def _name(path: str) -> str:
    """What of a path can be searched for: not `done/` or `.md`, which say nothing."""
    return path.partition("/")[2].rpartition(".")[0]


def _present(resolved: Sequence[str], path: str, text: str) -> list[str]:
    folded = f"{_name(path)}\n{text}".lower()
    return [term for term in resolved if term in folded]


def _score(path: str, text: str, rarity: dict[str, float]) -> float:
    """BM25, with more for a word in the name or the heading, for the words side by side, and for a task itself."""
    folded = text.lower()
    heading = f"{_name(path)} {markdown.first_heading(artifacts.body(text)[:500])}".lower()
    damping = 0.3 + 0.9 * len(text) / _USUAL_LENGTH
    counts = {term: folded.count(term) for term in rarity}
    score = sum(rarity[term] * (count / (count + damping) + (term in heading)) for term, count in counts.items())
    phrase = len(rarity) > 1 and " ".join(rarity) in folded
    return score * (1.5 if phrase else 1) * (1.2 if messages.task_of(path) else 1)


def _hit(board: Board, path: str, text: str, resolved: Sequence[str], score: float) -> Hit:
    task_id = owner(path)
    task_file = board.get(task_id) if task_id else None
    title = words.one_line(markdown.first_heading(artifacts.body(text))) or _name(path)
    kind = "task" if messages.task_of(path) else "note"
    return Hit(
        path,
        kind,
        task_id,
        task_file.state.value if task_file else None,
        title,
        _snippet(text, resolved),
        round(score, 3),
    )


def _snippet(text: str, resolved: Sequence[str]) -> str:
    """The line that holds most of the words, cut to where they begin. Headings come last: the title is shown anyway."""
    lines = [line for line in text.split("\n") if line.strip() not in ("", "---")] or [""]
    line = max(lines, key=lambda at: (sum(term in at.lower() for term in resolved), not at.startswith(("#", "title:"))))
    line = words.one_line(line, MAX_BYTES)
    start = min((place for term in resolved if (place := line.lower().find(term)) >= 0), default=0)
    start = max(min(start - _SNIPPET // 4, len(line) - _SNIPPET + 1), 0)
    return words.shorten(f"…{line[start:]}" if start else line, _SNIPPET)
