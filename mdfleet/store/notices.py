"""Conditions that a person should know of. Each is said once, and shown by `status` for as long as it lasts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping


class Notices:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._standing: dict[Hashable, str] = {}
        self._warned: list[str] = []

    def warn(self, text: str) -> None:
        """Say something once that holds nothing up, and so is no notice."""
        if text not in self._warned:
            self._warned.append(text)
            self._say(f"Warning: {text}")

    def set(self, key: Hashable, text: str, detail: str = "") -> bool:
        """Returns whether it is news."""
        fresh = self._standing.get(key) != text
        self._standing[key] = text
        if fresh:
            self._say(f"{text}\n{detail}".strip())
        return fresh

    def clear(self, key: Hashable) -> None:
        self._standing.pop(key, None)

    def replace(self, kind: str, texts: Mapping[str, str]) -> None:
        """Make these the only notices of their kind."""
        for key in list(self._standing):
            if isinstance(key, tuple) and key[0] == kind and key[1] not in texts:
                self.clear(key)
        for name, text in texts.items():
            self.set((kind, name), text)

    def all(self) -> list[str]:
        return list(self._standing.copy().values())
