"""Every command, flag, key, field and variable that the docs name exists, and every one that exists is named there."""

import dataclasses
import inspect
import re
from pathlib import Path

import click
import pytest

from mdfleet import Fleet
from mdfleet.cli.main import cli
from mdfleet.config import agent_settings, settings
from mdfleet.config.layout import Layout
from mdfleet.config.notify_settings import NOTIFY_KEYS
from mdfleet.config.ray_settings import RAY_KEYS
from mdfleet.model import experiment, lane, lenient_keys, task
from mdfleet.store.board import Board
from mdfleet.store.view import View
from mdfleet.web import json_api

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# mdfleet uses these only to talk to itself, to its own plugin and to the shell's completion.
PRIVATE = {"--log", "MDFLEET_MARK", "MDFLEET_SUPERVISOR"}
PRIVATE |= {"MDFLEET_GUARD", "MDFLEET_SHELL_RULES", "MDFLEET_VARIANTS", "MDFLEET_COMPLETE"}
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


def prose(text):
    return re.sub(r"(?ms)^```.*?^```", "", text)


def spans(text):
    return re.findall(r"`([^`]+)`", prose(text))


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)]


def rows(page, heading=None):
    """The first table under a heading, or all of a page's: each row's names in the first column, and its text."""
    text = PAGES[page]
    if heading:
        text = re.search(r"(?m)(^\|.*\n)+", text[text.index(f"# {heading}\n") :])[0]
    return [(spans(re.split(r"(?<!\\)\|", line)[1]), line) for line in text.splitlines() if line.startswith("|")]


def listed(page, heading):
    return {name.strip("[]") for names, _ in rows(page, heading) for name in names}


def sentence(page, words):
    """The names in the sentence that holds these words."""
    return set(spans(next(part for part in re.split(r"\.\s", " ".join(prose(PAGES[page]).split())) if words in part)))


def assert_same(documented, existing):
    missing, invented = sorted(set(existing) - documented), sorted(documented - set(existing))
    assert not missing and not invented, f"not in the docs: {missing}; only in the docs: {invented}"


def commands(group=cli, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield prefix + name, command
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")


COMMANDS = dict(commands())


def flags(command):
    options = (param for param in command.params if isinstance(param, click.Option))
    return {name for option in options for name in (*option.opts, *option.secondary_opts) if name.startswith("--")}


def command_of(usage):
    words = usage.removeprefix("mdfleet ").split()
    return " ".join(words[:2]) if " ".join(words[:2]) in COMMANDS else words[0]


def reference():
    """Each command in the tables of commands, with the flags in its rows."""
    tables = [row for row in rows("commands.md") if row[0]]
    tables = tables[: next(number for number, (names, _) in enumerate(tables) if names[0] == "id")]
    found = {}
    for usages, line in [*tables, *rows("agents.md", "Inside a run")]:
        for usage in usages:
            found.setdefault(command_of(usage), set()).update(re.findall(FLAG, usage if len(usages) > 1 else line))
    return found


def test_the_tables_of_commands_are_the_commands():
    public = {name for name, command in COMMANDS.items() if not command.hidden}
    groups = {name for name in public if isinstance(COMMANDS[name], click.Group)}
    assert_same(reference().keys() - groups, public - groups)


@pytest.mark.parametrize("name", [name for name in reference() if name in COMMANDS])
def test_a_commands_rows_have_its_flags(name):
    keys = {*task.SCHEMA.readers, *lenient_keys.READERS, *experiment.READERS, "auto", "pick"} - {"kind", "reverts"}
    keys = {f"--{key.replace('_', '-')}" for key in keys}
    said_once = {"--json", "--queue", "--verbose", *PRIVATE, *(keys if name == "add" else ())}
    assert_same(reference()[name] - said_once, flags(COMMANDS[name]) - said_once)
    assert name != "add" or not keys - flags(COMMANDS[name]), keys - flags(COMMANDS[name])


def test_every_command_line_in_the_docs_would_be_understood():
    lines = [line.removeprefix("$ ") for block in blocks("(?:sh|console)") for line in block.splitlines()]
    lines += [" ".join(span.split()) for text in PAGES.values() for span in spans(text)]
    usages = [part.strip() for line in lines for part in re.split(r"&&| \| |  #", re.sub(r'"[^"]*"', "TEXT", line))]
    usages = [usage for usage in usages if re.match(r"mdfleet [a-z]", usage)]
    assert len(usages) > 50
    for usage in usages:
        assert command_of(usage) in COMMANDS, usage
        assert set(re.findall(FLAG, usage)) <= {"--help", *flags(COMMANDS[command_of(usage)])}, usage


def test_the_settings():
    top = {field.name for field in dataclasses.fields(settings.Settings)} - {"agents", "repos"}  # these have sections
    assert_same(listed("settings.md", "Settings"), top)
    assert_same(listed("settings.md", "Agents"), agent_settings.AGENT_KEYS.keys())
    assert_same(sentence("settings.md", "Such a table takes"), settings.REPO_KEYS.keys())
    assert_same(listed("phone.md", "Settings"), NOTIFY_KEYS.keys())
    assert_same(listed("cluster.md", "Settings") - {"ray"}, RAY_KEYS.keys())


def test_the_keys_of_tasks_and_lanes():
    assert_same(listed("tasks.md", "Keys"), {*task.SCHEMA.readers, *lenient_keys.READERS})
    assert_same(listed("experiments.md", "Keys") - task.SCHEMA.readers.keys() - {"paths"}, experiment.READERS.keys())
    aliases = sentence("tasks.md", "the keys that they stand for")
    assert_same({name.replace("_", "") for name in aliases}, task.SCHEMA.aliases.keys())
    assert all(
        re.search(rf"(?m)`{key}`|^{key}:", PAGES["lanes.md"]) for key in (*lane.SCHEMA.readers, *lenient_keys.READERS)
    )


def test_every_example_of_a_file_can_be_read():
    for text in blocks("toml"):
        if "[project" not in text:
            settings.parse(text)
    examples = [text for text in blocks("markdown") if text.startswith("---\n")]
    for text in examples:
        (lane if "\nowns:" in text else task).parse("example", text)
    assert len(examples) >= 5


def test_the_json_fields(fleet):
    fleet.drop("task")
    view = View(Board(Layout(fleet.queue)))
    assert_same(listed("commands.md", "JSON"), view.describe(view.board.require("task")).keys())


def test_the_python_api_lists_every_method_of_fleet():
    methods = {name for name, member in vars(Fleet).items() if inspect.isfunction(member) and name[0] != "_"}
    assert_same({call.partition("(")[0] for call in listed("python-api.md", "Operations")}, methods)


def test_the_http_api_lists_every_route():
    routes = set()
    for route in json_api.ROUTES:
        method = "POST" if "POST" in route.methods else "GET"
        routes.add(f"{method} {route.path.format(id='ID', part='PART')}")
    assert_same(listed("http-api.md", "Routes"), routes)


def test_the_environment_variables():
    def names(texts):
        return {re.sub("(?<=RESOURCE)_.*", "", name) for text in texts for name in re.findall(r"MDFLEET_\w+", text)}

    assert_same(names(PAGES.values()) - PRIVATE, names(map(Path.read_text, ROOT.glob("mdfleet/**/*.py"))) - PRIVATE)


def test_every_link_within_the_project_leads_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`.*?`", "", prose(text))):
            path = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
            assert path.exists(), f"{page}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            assert not anchor or anchor in anchors, f"{page}: {target}#{anchor}"
