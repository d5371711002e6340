"""Conditions that the user should know of. Each is printed once, and shown by `status` while it lasts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping


class Notices:
    """The current notices, each under a key that names its condition. Any thread may set or clear one."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._current: dict[Hashable, str] = {}
        self._warned: set[str] = set()

    def warn(self, text: str) -> None:
        """Print a warning once. A warning holds up no work, so `status` does not show it."""
        if text not in self._warned:
            self._warned.add(text)
            self._say(f"Warning: {text}")

    def set(self, key: Hashable, text: str, detail: str = "") -> bool:
        """Returns whether the notice is new. Only a new notice is printed, with its `detail`."""
        is_new = self._current.get(key) != text
        self._current[key] = text
        if is_new:
            self._say(f"{text}\n{detail}".strip())
        return is_new

    def clear(self, key: Hashable) -> None:
        self._current.pop(key, None)

    def replace(self, kind: str, texts: Mapping[str, str]) -> None:
        """Make `texts` the only notices of this kind. Each is kept under the key `(kind, name)`."""
        for key in list(self._current):
            if isinstance(key, tuple) and key[0] == kind and key[1] not in texts:
                self.clear(key)
        for name, text in texts.items():
            self.set((kind, name), text)

    def all(self) -> list[str]:
        return list(self._current.copy().values())
