"""Reading a Makefile without running `make`, which would run the commands in its variables."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

NAMES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"(?m)^(?:export +)?(\w+) *[:?+]*= *((?:.*\\\n)*.*)\n")
_RULE = re.compile(r"(?m)^([^\s#:=][^#:=\n]*)::?(?![:=])([^;#\n]*);?(.*(?:\n(?:\t.*|#.*|if.*|else.*|endif.*)?$)*)")
_VARIABLE = re.compile(r"\$\$|\$[({](\w+)[)}]")
_BUILD_LIST = re.compile(r"(?!.*(?:TEST|CHECK))(?:\w+_)?(?:SRCS?|SOURCES|OBJS?|OBJECTS|HDRS|HEADERS|(?:LD)?LIBS)", re.I)
_MAX_NESTING = 3


def recipe_lines(text: str, targets: Sequence[str]) -> list[str]:
    """Return the shell commands that `make TARGETS` may run, with those of the targets' prerequisites."""
    text = text.replace("\\\n", " ")
    variables = {"MAKE": "make", **dict(_ASSIGNMENT.findall(text))}
    prerequisites: dict[str, list[str]] = defaultdict(list)
    recipes: dict[str, list[str]] = defaultdict(list)
    for names, needed, recipe in _RULE.findall(text):
        for name in _expand(names, variables).split():
            prerequisites[name] += _expand(needed, variables).split()
            recipes[name] += recipe.splitlines()

    default_target = [name for name in recipes if not name.startswith(".")][:1]
    reached = list(targets or default_target)
    for target in reached:
        reached += [name for name in prerequisites[target] if name not in reached]
    lines = [line.lstrip("\t @+-") for target in reached for line in recipes[target]]
    return [_expand(line, variables).replace("$$", "$") for line in lines if line]


def mix(package: str, runner: str) -> str:
    """Return the Makefile `runner`, with the lists of sources, objects and libraries that `package` has."""
    lists = defaultdict(list)
    for assignment in _ASSIGNMENT.finditer(package):
        if _BUILD_LIST.fullmatch(assignment[1]):
            lists[assignment[1]].append(assignment[0])
    last_starts = {assignment[1]: assignment.start() for assignment in _ASSIGNMENT.finditer(runner)}

    def replace(assignment: re.Match[str]) -> str:
        name = assignment[1]
        if not lists[name]:
            return assignment[0]
        if assignment.start() == last_starts[name]:
            return "".join(lists[name])  # `package` may have more `+=` lines.
        return lists[name].pop(0)

    return _ASSIGNMENT.sub(replace, runner)


def _expand(text: str, variables: dict[str, str]) -> str:
    for _ in range(_MAX_NESTING):
        text = _VARIABLE.sub(lambda use: variables.get(use[1], use[0]), text)
    return text
