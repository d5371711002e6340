"""A bare repository that is a fleet's `origin`, and a colleague's clone of it."""

import contextlib


class Origin:
    def __init__(self, fleet):
        self.fleet = fleet
        self.path = fleet.root / "origin.git"
        self.clone = fleet.root / "colleague"
        fleet.git("init", "-q", "--bare", "-b", "main", self.path)
        fleet.git("remote", "add", "origin", self.path)
        fleet.git("push", "-q", "-u", "origin", "main")
        fleet.git("clone", "-q", self.path, self.clone)

    def git(self, *args, **options):
        return self.fleet.git(*args, cwd=self.path, **options)

    def tip(self, branch="main"):
        return self.git("rev-parse", branch)

    def landed(self):
        """The ids in the trailers of the commits on main, oldest first."""
        return self.git("log", "--reverse", "--format=%(trailers:key=Mdfleet-Task,valueonly)", "main").split()

    def colleague_pushes(self, files):
        self.fleet.git("pull", "-q", "--ff-only", cwd=self.clone)
        for name, text in files.items():
            (self.clone / name).write_text(text)
        self.fleet.git("add", "--", *files, cwd=self.clone)
        self.fleet.git("commit", "-q", "-m", "A colleague's commit", cwd=self.clone)
        self.fleet.git("push", "-q", cwd=self.clone)
        return self.tip()

    def hook(self, name, script):
        path = self.path / "hooks" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    @contextlib.contextmanager
    def offline(self):
        away = self.path.rename(self.path.with_name("away.git"))
        try:
            yield
        finally:
            away.rename(self.path)
