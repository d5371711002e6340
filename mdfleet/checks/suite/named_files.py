"""Finds the scripts, tests, configuration and expected output that a check names, directly or through its scripts.

Source that a command only inspects, compiles or tries out is left out, since putting it back would undo the work.
"""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from mdfleet.checks.suite import makefile, manifests, shell
from mdfleet.checks.suite.shell import Command
from mdfleet.checks.suite.work import Work
from mdfleet.toolchains import file_roles

_SHELL = re.compile(r"(?:ba|da|k|z)?sh|source|\.")
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|deno|ruby|perl|php|lua|Rscript")
_RUNNER = re.compile(r"pytest|py\.test|unittest|nose2|tape|tap|mocha|jest|vitest|ava|jasmine|bats|rspec|phpunit|prove")
_PACKAGE_MANAGER = re.compile(r"npm|pnpm|yarn|bun|run-s|run-p|npm-run-all|turbo|lerna")
_LAUNCHER = re.compile(r"env|time|timeout|nice|exec|xvfb-run|npx|bunx|uvx|cross-env|nyc|c8")
_LAUNCHER_WITH_RUN = re.compile(r"uv|poetry|pdm|pipenv|hatch|rye|pixi|conda|coverage|bundle")
_KEYWORD_OR_ASSIGNMENT = re.compile(r"!|\{|if|then|elif|else|while|until|do|\w+=.*", re.DOTALL)
_TASK_FILES = {"just": ("justfile", "Justfile", ".justfile"), "task": ("Taskfile.yml", "Taskfile.yaml")}
# Python looks in the current folder first, so a new module with one of these names would replace the tool.
_PYTHON_TOOLS = ("pytest", "_pytest", "pluggy", "iniconfig", "unittest", "coverage", "mypy", "ruff", "flake8", "tox")

_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_CONFIG_OPTIONS = ("--config", "--config-file", "--rcfile", "--ignore-path", "--require", "--import", "--project")
_SHORT_CONFIG_OPTIONS = {"eslint": "-c", "tsc": "-p", "golangci-lint": "-c", "rubocop": "-c", "node": "-r"}
# The word after one of these options is neither a program, nor a script, nor a test.
_OPTIONS_WITH_VALUES = (
    *("--with", "--group", "--extra", "--package", "--python", "--filter", "--workspace", "--loader", "-W", "-X"),
    *("--cov", "--source", "--include", "--exclude", "--ignore", "--deselect", "--collectCoverageFrom", "--reporter"),
)
_OPTIONS_THAT_TAKE_SOURCE = {"--doctest-modules", "--findRelatedTests", "related", "--check", "--mypy", "--flake8"}
_EVERY_WORKSPACE = re.compile(r"--workspaces?(?:=.*)?|--filter(?:=.*)?|-w|-ws|-r|--recursive|workspaces?|turbo|lerna")

_ABOUT_CHECKING = re.compile(
    r"(?<![a-z])(?:(?:run|self|unit|type)?(?:test|check)s?|verify|validate|lint|ci|smoke|acceptance|integration)(?![a-z])",
    re.IGNORECASE,
)
_EXPECTED_OUTPUT = re.compile(r"(?<![a-z])(?:expected|golden|baseline|snapshots?)(?![a-z])", re.IGNORECASE)
_DATA_FILE = re.compile(r"[\w./-]+\.(?:txt|out|log|json|jsonl|csv|tsv|xml|html|ya?ml|md|expected)\b")
_PRODUCT = re.compile(r"(?:^|/)(?:src|lib|bin|cmd|app)/|(?:^|/)(?:main|__main__|app|index|cli|server|manage|setup)\.")
_MAX_DEPTH = 12


class NamedFiles:
    """Follows the checks through the scripts as the base has them, or as the work does if they are new."""

    def __init__(self, work: Work, checks: Sequence[str]) -> None:
        self._work = work
        self._followed: set[tuple[str, ...]] = set()
        self._depth = 0
        self._is_in_script_file = False
        self.tests: set[str] = set()  # These are scripts, test files and expected output.
        self.configuration: set[str] = set()
        self.required: set[str] = set()  # A command could not run without these, so they stay even if they are new.
        self.runner_arguments: set[str] = set()  # A test runner needs these to exist, but not what is in them.
        for check in checks:
            self._follow(check, folder="")

    def _follow(self, script: str, folder: str, script_path: str = "") -> None:
        key = (script, folder, script_path)
        if key in self._followed or self._depth == _MAX_DEPTH:
            return
        self._followed.add(key)
        was_in_script_file = self._is_in_script_file
        self._is_in_script_file = bool(script_path)
        self._depth += 1
        for command in shell.split(script, folder, script_path):
            self._add_expected_output(command)
            self._visit(command)
        self._depth -= 1
        self._is_in_script_file = was_in_script_file

    def _visit(self, command: Command) -> None:
        words = list(itertools.dropwhile(_KEYWORD_OR_ASSIGNMENT.fullmatch, command.words))
        if not words:
            return
        program = posixpath.basename(words[0])
        arguments = words[1:]
        command = replace(command, words=words)
        for value in _option_values(arguments, *_CONFIG_OPTIONS, _SHORT_CONFIG_OPTIONS.get(program, "--config")):
            self._add(self.configuration, shell.resolve(command.folder, value))

        if _LAUNCHER.fullmatch(program):
            self._visit_launched(command, arguments)
        elif _LAUNCHER_WITH_RUN.fullmatch(program) or _PACKAGE_MANAGER.fullmatch(program):
            self._visit_project_tool(command, program)
        elif _SHELL.fullmatch(program):
            self._visit_shell(command)
        elif _RUNNER.fullmatch(program) or (program == "node" and "--test" in arguments):
            self._visit_runner(command)
        elif _INTERPRETER.fullmatch(program):
            self._visit_interpreter(command)
        elif program in ("make", "gmake"):
            self._visit_make(command)
        elif program in _TASK_FILES:
            for name in _TASK_FILES[program]:
                self._add(self.configuration, shell.resolve(command.folder, name))
        elif program in ("diff", "cmp"):
            self._visit_comparison(command)
        elif "/" in words[0]:
            self._visit_script(command, shell.resolve(command.folder, words[0]))
            self._require_arguments(command)
        else:
            self._require_arguments(command)

    def _visit_launched(self, launcher: Command, arguments: Sequence[str]) -> None:
        """Visit the command in a launcher's arguments, as in `timeout 60 pytest`."""
        operands = [word for word in _operands(arguments) if not word[:1].isdigit() and word not in ("run", "exec")]
        if "-m" in arguments and arguments[arguments.index("-m") + 1 :][:1] == operands[:1]:  # `coverage run -m pytest`
            self._visit(replace(launcher, words=["python", *arguments[arguments.index("-m") :]]))
        elif operands and operands[0].endswith(".py"):
            self._visit_script(launcher, shell.resolve(launcher.folder, operands[0]))
        elif operands:
            self._visit(replace(launcher, words=list(arguments[arguments.index(operands[0]) :])))

    def _visit_project_tool(self, command: Command, program: str) -> None:
        """Visit a tool like uv or npm, which runs a program or one of the project's own scripts."""
        arguments = command.words[1:]
        command = replace(command, folder=_folder_option(command))
        if _PACKAGE_MANAGER.fullmatch(program):
            self._visit_package_scripts(command)
        # Yarn and pnpm run a program if there is no script of that name.
        if (
            program in ("yarn", "pnpm")
            or "exec" in arguments
            or (_LAUNCHER_WITH_RUN.fullmatch(program) and "run" in arguments)
        ):
            self._visit_launched(command, arguments)

    def _visit_package_scripts(self, command: Command) -> None:
        manifest = posixpath.join(command.folder, "package.json")
        self.required.add(manifest)
        paths = [manifest]
        if any(_EVERY_WORKSPACE.fullmatch(word) for word in command.words):
            paths += self._workspace_manifests()
        own_words = list(itertools.takewhile(lambda word: word != "--", command.words))
        passed_on = " ".join(command.words[len(own_words) + 1 :])
        names = ["test" if word == "t" else word for word in own_words[1:]]
        for path in paths:
            scripts = self._scripts_of(path)
            for name in names:
                for step in (f"pre{name}", f"post{name}"):
                    self._follow(str(scripts.get(step, "")), posixpath.dirname(path))
                if name in scripts:
                    self._follow(f"{scripts[name]} {passed_on}", posixpath.dirname(path))

    def _workspace_manifests(self) -> list[str]:
        """List the manifests of the base's packages that the work touches."""
        paths = []
        for path in self._work.package_manifests():
            folder = posixpath.dirname(path)
            if self._work.base_has(folder):
                paths.append(path)
            else:  # A new package has no old tests. Its scripts run apart from the others, and need its files.
                self.required.update(file for file in self._work.touched_under(folder) if not file.endswith(".py"))
        return paths

    def _scripts_of(self, manifest: str) -> dict[str, object]:
        try:
            scripts = manifests.parse_json(self._work.text(manifest)).get("scripts")
        except (ValueError, RecursionError):
            return {}
        if not isinstance(scripts, dict):
            return {}
        return scripts

    def _visit_shell(self, command: Command) -> None:
        arguments = [word for word in command.words[1:] if word != "pipefail"]
        flags = "".join(word for word in itertools.takewhile(_is_option, arguments) if not word.startswith("--"))
        operands = _operands(arguments)
        if not operands or "n" in flags:  # `sh -n` only checks the syntax.
            return
        if "c" in flags:
            self._follow(operands[0], command.folder)
        else:
            self._visit_script(command, shell.resolve(command.folder, operands[0]), is_shell=True)

    def _visit_interpreter(self, command: Command) -> None:
        arguments = command.words[1:]
        operands = [word for word in _operands(arguments) if word not in _option_values(arguments, "-r")]
        if not operands:
            return
        position = arguments.index(operands[0])
        options = set(arguments[:position])
        if "-m" in options:
            self._visit_module(replace(command, words=arguments[position:]))
            return
        if options.isdisjoint({"-c", "--check", "-l", "-e", "-p", "--eval"}):  # These run no file.
            path = shell.resolve(command.folder, operands[0])
            self._visit_script(command, path)
            self._visit_script(command, f"{path}.js")
        self._require_arguments(command)

    def _visit_module(self, command: Command) -> None:
        module = command.words[0]
        self._add_impostors(command.folder)
        path = shell.resolve(command.folder, module.replace(".", "/"))
        if _ABOUT_CHECKING.search(module):
            self._add(self.tests, f"{path}.py")
            self._add(self.tests, f"{path}/__main__.py")
        self._visit(command)

    def _add_impostors(self, folder: str) -> None:
        for name in _PYTHON_TOOLS:
            path = posixpath.join(folder, name)
            for module in (path, f"{path}.py"):
                added = self._work.touched_under(module)
                if added and not self._work.base_has(module):
                    self.configuration.update(added)

    def _visit_script(self, command: Command, path: str, is_shell: bool = False) -> None:
        """Count a script that is run, unless it seems to be the program under test."""
        if not self._work.has_file(path):
            return
        may_be_product = command.output_is_read or self._is_in_script_file or _PRODUCT.search(path)
        if may_be_product and not _looks_like_test(path):
            return
        self._add(self.tests, path)
        text = self._work.text(path)
        if is_shell or path.endswith(".sh") or re.match(r"#!.*\b(?:ba|da|k|z)?sh\b", text):
            self._follow(text, command.folder, path)

    def _visit_runner(self, command: Command) -> None:
        arguments = command.words[1:]
        takes_source = not _OPTIONS_THAT_TAKE_SOURCE.isdisjoint(arguments)
        for word in _operands(arguments):
            name = word.partition("::")[0]
            path = shell.resolve(command.folder, name)
            if (takes_source or _PRODUCT.search(path)) and "*" not in name and not _looks_like_test(name):
                continue
            found = []
            if self._work.has_file(path):
                found = [path]
            elif "*" in name:
                matches = self._work.touched_matching(path)
                self.tests.update(match for match in matches if _looks_like_test(match) or not takes_source)
            elif _looks_like_test(name):  # Any other folder may have the source in it too, as in `pytest src`.
                module = shell.resolve(command.folder, name.replace(".", "/"))
                found = [f"{module}.py", f"{path}.js"]
                self.tests.update(self._work.touched_under(path))
                if not self._work.base_has(path):
                    found += self._work.touched_under(path)
            self.tests.update(found)
            self.runner_arguments.update(found)

    def _visit_make(self, command: Command) -> None:
        arguments = command.words[1:]
        folder = _folder_option(command)
        names = _option_values(arguments, "-f", "--file")
        targets = [word for word in _operands(arguments) if word not in names and not re.search(r"=|^\d+$", word)]
        # Make reads the first of these files that exists, so a new one may take the place of the base's.
        paths = [shell.resolve(folder, name) for name in names or makefile.NAMES]
        self.configuration.update(paths)
        in_base = [path for path in paths if self._work.base_has(path)]
        for path in in_base[:1] or paths:
            self.required.add(path)
            for line in makefile.recipe_lines(self._work.text(path), targets):
                self._follow(line, folder)

    def _visit_comparison(self, command: Command) -> None:
        """The expected output is the only side that is in the repository, or else the side with such a name."""
        self._require_arguments(command)
        paths = [shell.resolve(command.folder, word) for word in _operands(command.words[1:])]
        tracked = [path for path in paths if self._work.has_file(path)]
        if len(tracked) == 1:
            self._add(self.tests, tracked[0])
        for path in filter(_EXPECTED_OUTPUT.search, paths):
            for file in self._work.touched_under(path):
                self._add(self.tests, file)

    def _add_expected_output(self, command: Command) -> None:
        """Count files with names like `expected.txt`, even within a word, as in `"$(cat expected.txt)"`."""
        for name in _DATA_FILE.findall(" ".join(command.words)):
            if _EXPECTED_OUTPUT.search(name):
                self._add(self.tests, shell.resolve(command.folder, name))

    def _require_arguments(self, command: Command) -> None:
        """Keep a new test that a command such as `grep` or a linter reads. No file becomes a test by that."""
        self.required.update(shell.resolve(command.folder, word) for word in _operands(command.words[1:]))

    def _add(self, found: set[str], path: str) -> None:
        found.add(path)
        self.required.add(path)


def _looks_like_test(path: str) -> bool:
    return bool(_ABOUT_CHECKING.search(path)) or file_roles.is_test(path)


def _is_option(word: str) -> bool:
    return word.startswith("-")


def _operands(arguments: Sequence[str]) -> list[str]:
    """Return the arguments that are neither options nor the values of well-known options."""
    takes_value = {*_OPTIONS_WITH_VALUES, *_FOLDER_OPTIONS, *_CONFIG_OPTIONS}
    pairs = itertools.pairwise(["", *arguments])
    return [word for before, word in pairs if before not in takes_value and not _is_option(word)]


def _option_values(arguments: Sequence[str], *options: str) -> list[str]:
    """Return the values of some options, whether they are written as `--name value` or as `--name=value`."""
    values = []
    for before, word in itertools.pairwise(["", *arguments]):
        name, _, value = word.partition("=")
        if before in options:
            values.append(word)
        elif name in options and value:
            values.append(value)
    return values


def _folder_option(command: Command) -> str:
    """Return the folder in which a tool works, which an option like `-C` may change."""
    folders = _option_values(command.words, *_FOLDER_OPTIONS)
    return shell.resolve(command.folder, folders[0] if folders else ".")
