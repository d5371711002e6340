"""What a piece of work does to the tests."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mdfleet.config.settings import Settings
from mdfleet.git import index
from mdfleet.git.repository import Repository
from mdfleet.git.trees import TreeEntry
from mdfleet.model import globs

_TESTS = ("**/{test,tests,spec,__tests__,testdata}/**", "**/{test_*.py,*_test.*,*.test.*,*.spec.*,test.js,conftest.py}")
_MANIFESTS = ("**/{pyproject.toml,package.json,package-lock.json,uv.lock}",)


class Suite:
    """The test files that the work from `base` to `commit` touches. `commands` are the checks."""

    def __init__(self, repo: Repository, base: str, commit: str, commands: Sequence[str], settings: Settings) -> None:
        self._repo = repo
        self._base = base
        self._commit = commit
        self._settings = settings
        self._changes = repo.changes(base, commit)
        patterns = _TESTS if settings.tests is None else settings.tests
        self._tests = [change for change in self._changes if globs.matches(patterns, change.path)]
        self.added = tuple(change.path for change in self._tests if change.old.deleted)
        self.changed = tuple(change.path for change in self._tests if not change.old.deleted)
        self.adds_or_changes_tests = any(not change.deleted for change in self._tests)
        self.changes_code = len(self._tests) < len(self._changes)

    def old_tests_on_new_code(self) -> str:
        """Write the work's tree with the base's tests put back."""
        return self._tree_with(self._commit, [change.old for change in self._tests])

    def new_tests_on_old_code(self) -> str:
        """Write the base's tree with the work's tests and dependencies."""
        patterns = (*_MANIFESTS, *self._settings.setup_inputs)
        inputs = [change for change in self._changes if globs.matches(patterns, change.path)]
        return self._tree_with(self._base, [*self._tests, *inputs])

    def _tree_with(self, commit: str, entries: Iterable[TreeEntry]) -> str:
        with index.of_commit(self._repo.git, commit) as git:
            index.set_entries(git, entries)
            return git("write-tree", "--missing-ok")
