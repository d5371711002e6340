"""Commits built from dictionaries, to ask a Suite about."""

import subprocess

import pytest

from mdfleet.checks.suite import Suite
from mdfleet.config.settings import Settings
from mdfleet.git.repository import Repository


class Commits:
    """A file is its text, or a mode and its text. None deletes a file."""

    def __init__(self, root):
        subprocess.run(["git", "init", "-q", root], check=True)
        self.repo = Repository(root)

    def make(self, base, work):
        stream = "reset refs/work\n"
        for files in (base, work):
            stream += "commit refs/work\ncommitter A <a@example.com> 0 +0000\ndata 0\n"
            for path, file in files.items():
                name = '"{}"'.format(path.replace("\n", "\\n"))
                mode, text = file if isinstance(file, tuple) else ("100644", file)
                if text is None:
                    stream += f"D {name}\n"
                elif mode == "160000":
                    stream += f"M {mode} {text} {name}\n"
                else:
                    stream += f"M {mode} inline {name}\ndata {len(text.encode())}\n{text}\n"
        self.repo.git("fast-import", "--force", "--quiet", stdin=stream)
        return self.repo.git("rev-parse", "refs/work^", "refs/work").split()

    def suite(self, base, work, check="true", **settings):
        return Suite(self.repo, *self.make(base, work), [check], Settings(**settings))

    def files(self, tree):
        found = {}
        for line in self.repo.git.fields("ls-tree", "-r", "-z", tree):
            entry, _, path = line.partition("\t")
            mode, kind, object_id = entry.split()
            text = self.repo.read_blob(object_id).decode() if kind == "blob" else object_id
            found[path] = text if mode == "100644" else (mode, text)
        return found

    def old_tests(self, *args, **settings):
        return self.files(self.suite(*args, **settings).old_tests_on_new_code())


@pytest.fixture
def commits(tmp_path):
    return Commits(tmp_path / "repo")
