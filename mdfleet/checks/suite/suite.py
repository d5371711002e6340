"""What a piece of work does to the tests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence

from mdfleet.checks.suite import makefile, manifests
from mdfleet.checks.suite.named_files import NamedFiles
from mdfleet.checks.suite.work import Work
from mdfleet.config.settings import Settings
from mdfleet.git import index
from mdfleet.git.repository import Repository
from mdfleet.git.trees import Change, TreeEntry
from mdfleet.model import globs
from mdfleet.toolchains import file_roles
from mdfleet.toolchains.python import NATIVE_SOURCES

_PYTHON_TEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_PASSING_PYTHON_TEST = b'"""Stands in for new tests."""\n\n\ndef test_nothing() -> None:\n    """Pass."""\n'
_RUST_MODULE = re.compile(r"(?:^|/)src/.*\.rs$")


class Suite:
    """The test files that the work from `base` to `commit` touches. `commands` are the checks.

    `added` and `changed` list tests, and the checks' scripts and configuration. A deleted file counts as changed.
    """

    def __init__(self, repo: Repository, base: str, commit: str, commands: Sequence[str], settings: Settings) -> None:
        self._repo = repo
        self._base = base
        self._commit = commit
        self._settings = settings
        work = Work(repo, base, commit)
        self._changes = list(work.changes.values())
        self._named = NamedFiles(work, commands)
        self._tests: list[Change] = []
        self._mixed: dict[str, bytes] = {}  # These files of the work get the base's runner part.
        self.changes_code = False
        for change in self._changes:
            if not self._belongs_to_suite(change.path):
                self.changes_code |= not file_roles.is_document(change.path)
            elif self._has_two_parts(change):
                self._add_manifest(change)
            else:
                self._tests.append(change)

        self.added = tuple(change.path for change in self._tests if change.old.deleted)
        self.changed = tuple(change.path for change in self._tests if not change.old.deleted)
        self.adds_or_changes_tests = any(self._is_test_case(change) for change in self._tests)
        self.changes_configuration = any(_is_configuration(change.path) for change in self._tests)

    def old_tests_on_new_code(self) -> str:
        """Write the work's tree with the base's tests put back, and without the tests that the work adds."""
        entries = []
        contents = {}
        for change in self._tests:
            path = change.path
            is_new = change.old.deleted
            if is_new and path in self._named.required:
                continue
            if is_new and path in self._named.runner_arguments:
                # The runner fails without the file, but the new tests in it may need a fixture that is gone.
                if change.is_file and _PYTHON_TEST.search(path):
                    contents[path] = _PASSING_PYTHON_TEST
            elif is_new and change.is_file and _RUST_MODULE.search(path):
                contents[path] = b"\n"  # The source declares the module, and does not compile without its file.
            elif path in self._mixed:
                contents[path] = self._mixed[path]
            else:
                entries.append(change.old)
        return self._write_tree(self._commit, entries, contents)

    def new_tests_on_old_code(self) -> str:
        """Write the base's tree with the work's tests and dependencies, so that a missing dependency is no proof."""
        tests = {change.path for change in self._tests}
        entries = []
        contents = {}
        for change in self._changes:
            if change.path in tests or self._is_setup_input(change.path):
                entries.append(change)
            if change.path in self._mixed and _is_makefile(change.path):  # It must list the old code's sources.
                old, new = self._versions(change)
                contents[change.path] = manifests.mix(change.path, package=old, runner=new)
        return self._write_tree(self._base, entries, contents)

    def _belongs_to_suite(self, path: str) -> bool:
        if self._settings.tests is not None:
            return globs.matches(self._settings.tests, path)
        if path in self._named.tests or path in self._named.configuration:
            return True
        return file_roles.is_test(path) or file_roles.is_runner_config(path) or manifests.is_manifest(path)

    def _has_two_parts(self, change: Change) -> bool:
        """Whether only a part of the file is the runner's. A manifest among the tests' data is theirs as a whole."""
        if not all(entry.is_file or entry.deleted for entry in (change, change.old)):
            return False
        if _is_makefile(change.path):
            return change.is_file and change.old.is_file
        return manifests.is_manifest(change.path) and not file_roles.is_test(change.path)

    def _add_manifest(self, change: Change) -> None:
        old, new = self._versions(change)
        mixed = manifests.mix(change.path, package=new, runner=old)
        if mixed == new:
            self.changes_code = True
            return
        self._tests.append(change)
        if mixed != old:
            self.changes_code = True
            if not change.deleted:
                self._mixed[change.path] = mixed

    def _versions(self, change: Change) -> tuple[bytes, bytes]:
        old, new = (self._repo.read_blob(entry.blob) if entry.is_file else b"" for entry in (change.old, change))
        return old, new

    def _is_test_case(self, change: Change) -> bool:
        """Whether the work adds or edits the file, and it is more than configuration."""
        path = change.path
        if change.deleted or change.blob == change.old.blob or path in self._named.configuration:
            return False
        return not (file_roles.is_runner_config(path) or file_roles.lists_dependencies(path))

    def _is_setup_input(self, path: str) -> bool:
        if file_roles.lists_dependencies(path):
            return True
        # `setup` also reads the sources that it compiles, but those are the code that the tests are to prove.
        return globs.matches(self._settings.setup_inputs, path) and not globs.matches([NATIVE_SOURCES], path)

    def _write_tree(self, commit: str, entries: Iterable[TreeEntry], contents: Mapping[str, bytes]) -> str:
        # Removals come first, because a file may take the place of a folder, or a folder that of a file.
        tree = index.replace_entries(self._repo.git, commit, sorted(entries, key=lambda entry: not entry.deleted))
        # A folder that a file has replaced takes its contents along.
        contents = {path: data for path, data in contents.items() if self._repo.resolve(f"{tree}:{path}")}
        if not contents:
            return tree
        return self._repo.tree_with(tree, contents)


def _is_makefile(path: str) -> bool:
    return posixpath.basename(path) in makefile.NAMES


def _is_configuration(path: str) -> bool:
    """Scripts count too, and so does any file that is a test only because a setting or a check names it."""
    return file_roles.is_runner_config(path) or not file_roles.is_test(path)
