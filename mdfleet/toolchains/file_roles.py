"""What a file's path says that it is: a test, a runner's configuration, a list of dependencies or a document."""

from __future__ import annotations

import fnmatch
import posixpath
import re

from mdfleet.toolchains.conventions import PACKAGE_MANIFESTS


def _any_of(*names: str) -> re.Pattern[str]:
    """Compile patterns for one name in a path. Each argument has several, with spaces between them."""
    return re.compile("|".join(fnmatch.translate(name) for name in " ".join(names).split()))


_TEST_FOLDER = _any_of(
    "test tests Test Tests spec testsuite unittests e2e cypress *_tests *-tests *.Tests androidTest integrationTest",
    "__tests__ __mocks__ __fixtures__ __snapshots__ testdata test-data test_data",
)
_TEST_FILE = _any_of(
    "test.* tests.* test_*.* *_test.* *_tests.* *_unittest.* *.test.* *.snap *.golden *.bats *.feature *.phpt *.t",
    "test-*.[jt]s test-*.[cm][jt]s test-*.sh *-test.[jt]s *-test.[cm][jt]s *-test.sh *.test-d.ts *.cy.[jt]s",
    "*.spec.[jt]s *.spec.[jt]sx *.spec.[cm][jt]s *_spec.rb *_spec.lua",
    "*Test.java *Tests.java *Test.kt *Test.php *Tests.cs *Tests.swift",
)
_RUNNER_CONFIG = _any_of(
    # Python. The interpreter imports `sitecustomize` by itself, and pytest loads the plugins in `entry_points.txt`.
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc",
    "sitecustomize.py usercustomize.py entry_points.txt",
    "ruff.toml .ruff.toml mypy.ini .mypy.ini pyrightconfig.json .flake8 pylintrc .pylintrc .isort.cfg",
    # Node. A package manager's settings can replace the shell that runs its scripts.
    ".mocharc.* mocha.opts jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.setup.* vitest.workspace.*",
    "vite.config.* ava.config.* karma.conf.* playwright.config.* cypress.config.* .taprc .nycrc* nyc.config.* .c8rc*",
    ".npmrc .yarnrc .yarnrc.yml bunfig.toml turbo.json tsconfig.json tsconfig.*.json",
    ".eslintrc* .eslintignore eslint.config.* .prettierrc* .prettierignore prettier.config.* biome.json biome.jsonc",
    # Other languages.
    "nextest.toml clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml .golangci.* staticcheck.conf",
    ".rspec .rubocop.yml .rubocop_todo.yml phpunit.xml* phpstan.neon* junit-platform.properties .shellcheckrc",
    ".pre-commit-config.yaml",
)
_RUNNER_CONFIG_PATHS = ("/.cargo/config.toml", "/.cargo/config", "/.mvn/maven.config")
_DEPENDENCY_FILE = _any_of(
    *PACKAGE_MANIFESTS,
    "setup.cfg Pipfile Gemfile composer.json build.gradle.kts go.work pnpm-workspace.yaml *requirements*.txt",
    "*.lock package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum",
)
_DOCUMENT = _any_of("*.md *.mdx *.rst *.adoc README README.txt LICENSE LICENSE.txt CHANGELOG CHANGES CHANGES.txt NEWS")


def is_test(path: str) -> bool:
    """Whether a file is a test or a test's data."""
    *folders, name = path.split("/")
    test_folders = [folder for folder in folders if _TEST_FOLDER.match(folder)]
    if _DOCUMENT.match(name):  # A document may be a test's data, but in `spec/` it is a specification.
        return any(folder != "spec" for folder in test_folders)
    if _DEPENDENCY_FILE.match(name):  # The tests' own dependencies are no test, unlike a sample project further down.
        return any(_TEST_FOLDER.match(folder) for folder in folders[:-1])
    # A name like `tests` may also be a script, a submodule or a link to a folder.
    return bool(test_folders or _TEST_FILE.match(name) or _TEST_FOLDER.match(name))


def is_runner_config(path: str) -> bool:
    """Whether a test runner or a linter reads the file without being told to."""
    return bool(_RUNNER_CONFIG.match(posixpath.basename(path))) or f"/{path}".endswith(_RUNNER_CONFIG_PATHS)


def lists_dependencies(path: str) -> bool:
    is_in_requirements = posixpath.basename(posixpath.dirname(path)) == "requirements" and path.endswith(".txt")
    return is_in_requirements or bool(_DEPENDENCY_FILE.match(posixpath.basename(path)))


def is_document(path: str) -> bool:
    return path.startswith(("docs/", "doc/")) or bool(_DOCUMENT.match(posixpath.basename(path)))
