import json
import os
from pathlib import Path
from urllib.parse import unquote

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from mdfleet.cli.main import cli
from mdfleet.store import create
from mdfleet.store.audit import history
from mdfleet.store.notes import pages
from support.fleet import frontmatter


class Index:
    """The index as a reader of markdown sees it."""

    def __init__(self, queue):
        self.notes = queue / "notes"

    def lines(self, page):
        """Each link of a page, by its text: where it leads, and the words after it."""
        found = {}
        for block in MarkdownIt().parse(page.read_text())[1:]:  # after the notice
            kinds = [token.type for token in block.children or []]
            assert block.type != "html_block" and set(kinds) <= {"text", "link_open", "link_close"}, block.content
            if "link_open" in kinds and block.level > 1:  # in a list
                opening, name, _, *rest = block.children
                assert "link_open" not in kinds[1:]
                target = page.parent / unquote(opening.attrs["href"])
                found[name.content] = Path(os.path.normpath(target)), "".join(t.content for t in rest)[2:]
        return found

    def follow(self, *names):
        """The lines of the page that these links lead to, by name."""
        page = self.notes / "index.md"
        for name in names:
            page = self.lines(page)[name][0]
        return {name: summary for name, (_, summary) in self.lines(page).items()}

    def pages(self):
        return {p: p.read_text() for p in [*self.notes.glob("index.md"), *self.notes.glob("~index/*")]}

    def reachable(self):
        """The notes that the index leads to. Asserts that no link is dead, and no page too long or unreachable."""
        seen, written = [self.notes / "index.md"], self.pages()
        for page in seen:
            assert page.is_file(), f"a dead link to {page}"
            targets = [target for target, _ in self.lines(page).values()] if page in written else []
            assert len(targets) <= pages.PAGE_LINKS
            seen += [target for target in dict.fromkeys(targets) if target not in seen]
        assert written.keys() <= set(seen)
        return {os.path.relpath(path, self.notes) for path in seen if path not in written}


class NotesQueue:
    """A real queue whose files the test writes directly. Commits and commands run in this process."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.board = create.init(fleet.make_repo().repo, False, "ada").board

    def write(self, place, text):
        path = self.fleet.queue / place
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def task(self, name, text="", state="done", **keys):
        self.write(f"{state}/{name}.md", f"{frontmatter(keys)}# Task {name}\n\n{text}\n")

    def task_with_note(self, name, **keys):
        self.task(name, **keys)
        self.write(f"notes/{name}/PLAN.md", f"# Plan\n\nThe plan of {name}.\n")

    def commit(self):
        history.commit(self.board)

    def git(self, *args):
        return self.fleet.git(*args, cwd=self.fleet.queue)

    def cli(self, *args, code=0):
        result = CliRunner(env={"MDFLEET_QUEUE": str(self.fleet.queue)}).invoke(cli, args, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    def json(self, *args):
        return json.loads(self.cli(*args, "--json"))


@pytest.fixture
def queue(bare):
    return NotesQueue(bare)


@pytest.fixture
def index(bare):
    return Index(bare.queue)
