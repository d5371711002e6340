"""A worktree of the pool, driven in this process, which is far quicker than through a supervisor."""

from mdfleet.config.settings import Settings
from mdfleet.git.pool import Pool
from mdfleet.git.provision import invalidate_stale_setup, provision
from mdfleet.system import process


class WorktreeDriver:
    """One pooled worktree, prepared as for a run or for a check."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.pool = Pool(str(fleet.repo), fleet.home)
        self.finished = 0

    @property
    def ref(self):
        return f"refs/mdfleet/task/{self.finished}"

    def prepare(self, strict=False, **settings):
        self.settings = Settings(**settings)
        self.worktree = self.pool.lease(self.ref)
        self.worktree.open(self.pool.repo.tip("main"))
        return provision(self.worktree, self.settings, self.sh, strict)

    def sh(self, script):
        return process.run(
            ["sh", "-ec", script],
            cwd=self.worktree.path,
            env=self.fleet.env,
            registry=self.fleet.root / "processes",
            timeout=60,
            on_line=lambda *_: None,
            should_stop=lambda _: False,
        )

    def run(self, script):
        """Run a script that must succeed, and return its output."""
        result = self.sh(script)
        assert result.ok, result.tail
        return result.tail.strip()

    def finish(self):
        invalidate_stale_setup(self.worktree, self.settings)
        self.pool.release(self.ref)
        self.finished += 1

    def changed_paths(self):
        """The paths that would be saved as the work of a run."""
        return self.worktree.snapshot(None).paths

    def read(self, name):
        return (self.worktree.path / name).read_text()

    def setup_count(self):
        """How many times the setup command has logged "ran" in $OUT/setups."""
        return (self.fleet.out / "setups").read_text().count("ran")
