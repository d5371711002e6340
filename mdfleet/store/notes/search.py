"""Full-text search of tasks and notes. Each search reads the files, so there is no index to write or to go stale."""

from __future__ import annotations

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mdfleet import words
from mdfleet.config.layout import Layout
from mdfleet.model import frontmatter_block, markdown, names
from mdfleet.model.states import State
from mdfleet.model.task import MAX_BYTES
from mdfleet.store.audit.repository import task_at
from mdfleet.store.board import Board
from mdfleet.store.notes import artifacts
from mdfleet.system import files

Censor = Callable[[str, str], str]  # takes a path and its text, and returns the text that the searcher may see

_TEXT_SUFFIXES = (".md", ".txt", ".tsv", ".csv")
_SNIPPET_LENGTH = 200
_TYPICAL_FILE_LENGTH = 2000
_PHRASE_BOOST = 1.5
_TASK_BOOST = 1.2
_ACCENT = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class SearchHit:
    """One result. Its fields are the keys of `mdfleet search --json`."""

    path: str  # within the queue
    kind: str  # task or note
    task: str | None
    state: str | None
    title: str
    snippet: str
    score: float


def fold(text: str) -> str:
    """The form in which text is compared, so that `cafe` finds `Café`."""
    if text.isascii():
        return text.lower()
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", unaccented)


def terms_of(query: str) -> list[str]:
    return list(dict.fromkeys(fold(query).split()))


def searched_paths(layout: Layout) -> Iterator[str]:
    """The path within the queue of every file that is searched."""
    root = f"{layout.root}/"
    for top in (*State, "notes"):
        for absolute_folder, subfolders, file_names in os.walk(root + top):
            folder = absolute_folder.removeprefix(root)
            subfolders[:] = [name for name in subfolders if _has_notes(f"{folder}/{name}")]
            for name in file_names:
                path = f"{folder}/{name}"
                if name.lower().endswith(_TEXT_SUFFIXES) and (task_at(path) or artifacts.is_artifact(path)):
                    yield path


def _has_notes(folder: str) -> bool:
    return folder.startswith("notes/") and folder != artifacts.PAGES_FOLDER


def read(layout: Layout, path: str) -> str:
    return artifacts.read(layout.root / path, MAX_BYTES)


def owning_task(path: str) -> str | None:
    """The id of the task whose file or note this is."""
    return task_at(path) or artifacts.task_of(path)


def find(board: Board, query: str, limit: int, censor: Censor) -> list[SearchHit]:
    """The files that contain every word of the query, best first."""
    terms = terms_of(query)
    paths = list(searched_paths(board.layout))
    files_with_term: Counter[str] = Counter()
    matches: dict[str, str] = {}
    for path in paths:
        text = read(board.layout, path)
        present = _terms_in(_haystack(path, text), terms)
        files_with_term.update(present)
        if present != terms:
            continue
        visible_text = censor(path, text)
        if visible_text and _terms_in(_haystack(path, visible_text), terms) == terms:
            matches[path] = visible_text
    if not matches:
        return []

    rarity = {term: math.log(1 + len(paths) / files_with_term[term]) for term in terms}
    scores = {path: _score(path, text, rarity) for path, text in matches.items()}
    best = sorted(scores, key=lambda path: (-scores[path], path))[:limit]
    return [_make_hit(board, path, matches[path], terms, scores[path]) for path in best]


class TaskSearch:
    """Matches tasks as `find` does, for a process that searches often. It reads a file again only if it has changed."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._haystacks: dict[str, tuple[files.Signature, str]] = {}  # by path within the queue

    def matching_ids(self, terms: list[str]) -> set[str]:
        layout = self._layout
        haystacks = {}
        found = set()
        for state, folder in layout.folders.items():
            file_names = files.list_folder(folder)
            for name, signature in zip(file_names, files.signatures(folder, file_names), strict=True):
                task_id = names.task_id(name)
                if not task_id or not signature:
                    continue
                path = f"{state}/{name}"
                is_reliable = files.is_reliable(signature)
                known_signature, haystack = self._haystacks.get(path, (None, ""))
                if signature != known_signature:
                    haystack = _haystack(path, read(layout, path))
                if is_reliable:
                    haystacks[path] = signature, haystack
                if _terms_in(haystack, terms) == terms:
                    found.add(task_id)
        self._haystacks = haystacks
        return found


def _searchable_name(path: str) -> str:
    """The path without its top folder and its suffix, since words like `done` and `md` would match most files."""
    return path.partition("/")[2].rpartition(".")[0]


def _haystack(path: str, text: str) -> str:
    return fold(f"{_searchable_name(path)}\n{text}")


def _terms_in(haystack: str, terms: Sequence[str]) -> list[str]:
    return [term for term in terms if term in haystack]


def _score(path: str, text: str, rarity: Mapping[str, float]) -> float:
    """BM25, with a bonus for a term in the name or heading, for the terms as a phrase, and for a task's own file."""
    lowered = fold(text)
    heading = markdown.first_heading(frontmatter_block.strip(text)[:500])
    name_and_heading = fold(f"{_searchable_name(path)} {heading}")
    damping = 0.3 + 0.9 * len(text) / _TYPICAL_FILE_LENGTH

    score = 0.0
    for term, weight in rarity.items():
        count = lowered.count(term)
        relevance = count / (count + damping)
        if term in name_and_heading:
            relevance += 1
        score += weight * relevance
    if len(rarity) > 1 and " ".join(rarity) in lowered:
        score *= _PHRASE_BOOST
    if task_at(path):
        score *= _TASK_BOOST
    return score


def _make_hit(board: Board, path: str, text: str, terms: Sequence[str], score: float) -> SearchHit:
    task_id = owning_task(path)
    task_file = board.get(task_id) if task_id else None
    heading = markdown.first_heading(frontmatter_block.strip(text))
    return SearchHit(
        path=path,
        kind="task" if task_at(path) else "note",
        task=task_id,
        state=task_file.state.value if task_file else None,
        title=words.one_line(heading) or _searchable_name(path),
        snippet=_snippet(text, terms),
        score=round(score, 3),
    )


def _snippet(text: str, terms: Sequence[str]) -> str:
    """The line that contains the most terms, cut so that it starts shortly before the first of them."""

    def rank(line: str) -> tuple[int, bool]:
        found = [term for term in terms if term in fold(line)]
        is_title = line.startswith(("#", "title:"))  # A title loses a tie, because the hit shows it anyway.
        return len(found), not is_title

    lines = [line for line in text.split("\n") if line.strip() not in ("", "---")]
    line = words.one_line(max(lines, key=rank, default=""), MAX_BYTES)
    lowered = fold(line)
    first_term = min((lowered.index(term) for term in terms if term in lowered), default=0)
    start = min(first_term - _SNIPPET_LENGTH // 4, len(line) - _SNIPPET_LENGTH + 1)
    if start > 0:
        line = f"…{line[start:]}"
    return words.shorten(line, _SNIPPET_LENGTH)
