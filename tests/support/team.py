"""A fleet with `land = "pr"`, and the people who review its pull requests on a real Gitea."""

from mdfleet.model import record_format
from support.fleet import wait_for


class Team:
    """The fleet has ada's token. `main` is protected, and only bob may push to it, from a clone of his own."""

    def __init__(self, fleet, gitea):
        self.fleet = fleet
        self.project = gitea.project()
        self.project.connect(fleet)
        self.project.protect(enable_push=True, enable_push_whitelist=True, push_whitelist_usernames=["bob"])
        fleet.configure(land="pr", pr_poll=0.5)
        self.clone = fleet.root / "bob"
        fleet.git("clone", "-q", self.project.url_for("bob"), self.clone)
        self.bob("config", "user.name", "Bob")
        self.bob("config", "credential.helper", "")

    def bob(self, *args):
        return self.fleet.git(*args, cwd=self.clone)

    def check_out(self, branch):
        self.bob("fetch", "-q", "--prune")
        self.bob("checkout", "-q", "-B", branch, f"origin/{branch}")

    def push(self, branch, files):
        """Bob commits the files to a branch. Returns the commit."""
        self.check_out(branch)
        for name, text in files.items():
            (self.clone / name).write_text(text)
        self.bob("add", "-A")
        self.bob("commit", "-q", "-m", "Bob's commit")
        self.bob("push", "-q", "origin", branch)
        return self.bob("rev-parse", "HEAD")

    def read(self, branch, path):
        self.bob("fetch", "-q")
        return self.bob("show", f"origin/{branch}:{path}")

    def record(self, task):
        path = self.fleet.queue / "notes" / task / "record.json"
        return record_format.loads(path.read_text() if path.exists() else "")

    def save(self, task, record):
        (self.fleet.queue / "notes" / task / "record.json").write_text(record_format.dumps(record))

    def branch(self, task):
        return self.record(task).published.branch

    def head(self, task):
        return self.record(task).pull_request.commit

    def waiting(self, task, runs=1, for_what=""):
        """Wait until the work of so many runs is in the task's pull request. Returns its number."""

        def number():
            record = self.record(task)
            pull = record.pull_request
            is_waiting = record.phase == "pull request" and pull.is_sent and for_what in pull.waits_for
            return is_waiting and len(record.author_runs) >= runs and pull.number

        return wait_for(number, f"{task} to wait for its pull request after {runs} runs")
