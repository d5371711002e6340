"""A real Gitea in a network namespace that has only loopback, and what a team's people do on it.

    with Gitea() as gitea:
        project = gitea.project()  # `owner` owns it, `ada` and `bob` may write, `reader` and `stranger` may not
        project.connect(fleet)  # pushes main, adds `origin`, and gives the fleet's commands ada's token
        project.protect("main")
        project.review(1, "REQUEST_CHANGES", "Rename it.", inline=[("a.txt", 1, "This one.")])
        project.merge(1, "squash")

A Gitea takes some seconds to start, so share one among a file's tests and give each test its own project.
"""

import base64
import http.client
import itertools
import json
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

from mdfleet.config.settings import Settings
from mdfleet.forges import registry
from support.fleet import wait_for
from support.namespace import Namespace
from support.real import skip_or_fail

PROGRAM = Path(__file__).parents[2] / ".tools/forges/bin/gitea"
PORT = 3000
PASSWORD = "made-up-password"
SCOPES = ("write:repository", "write:issue", "write:organization", "write:user")
_CONFIG = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = {page_size}
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
; A channel can lose track of an item under load, and a pull request then stays "being checked" for good.
[queue.pr_patch_checker]
TYPE = level
[log]
LEVEL = Warn
"""


class Gitea:
    """The server. `page_size` is the most items that it puts on a page, and `config` is added to its app.ini."""

    def __init__(self, page_size=50, config=""):
        if not PROGRAM.exists():
            skip_or_fail("Gitea is not installed: make forges")
        self.url = f"http://127.0.0.1:{PORT}"
        self.namespace = Namespace()
        self.tokens = {}
        self.process = None
        self._numbers = itertools.count(1)

        # Gitea must run as an ordinary user. Under root that is `nobody`, who cannot enter pytest's folders and
        # perhaps not the checkout, so Gitea gets a folder of its own with a copy of the program.
        self.folder = Path(tempfile.mkdtemp(prefix="mdfleet-gitea-"))
        shutil.copy(PROGRAM, self.folder / "gitea")
        config = _CONFIG.format(folder=self.folder, port=PORT, page_size=page_size) + config
        (self.folder / "app.ini").write_text(config)
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            for path in (self.folder, *self.folder.iterdir()):
                os.chown(path, user.pw_uid, user.pw_gid)
            as_user = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
        else:
            # The namespace shows an ordinary user as root. This gives them their own id back.
            user = pwd.getpwuid(os.geteuid())
            as_user = ["unshare", f"--map-user={user.pw_uid}", f"--map-group={user.pw_gid}"]
        self._command = [*self.namespace.prefix, *as_user, self.folder / "gitea", "--config", self.folder / "app.ini"]
        self._env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "USER": user.pw_name}

    def __enter__(self):
        try:
            self.start()
            create = ["admin", "user", "create", "--admin", "--username", "admin", "--email", "admin@example.com"]
            argv = [*self._command, *create, "--password", PASSWORD, "--must-change-password=false"]
            subprocess.run(argv, cwd=self.folder, env=self._env, check=True, stdout=subprocess.DEVNULL)
            self.tokens["admin"] = self.token("admin", "all")
            for name in ("owner", "ada", "bob", "reader", "stranger"):
                self.user(name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop()
        self.namespace.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        with (self.folder / "output").open("a") as log:
            argv = [*self._command, "web"]
            self.process = subprocess.Popen(
                argv, cwd=self.folder, env=self._env, stdout=log, stderr=log, start_new_session=True
            )
        wait_for(self._is_up, "Gitea to listen", timeout=120)

    def stop(self):
        """Take the server down, with any git that it has started. `start` brings it back with all that it had."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, 9)
        self.process.wait()

    def user(self, name):
        """Make a user, whose token is then in `tokens`."""
        fields = {"username": name, "email": f"{name}@example.com", "password": PASSWORD, "must_change_password": False}
        self.api("POST", "admin/users", fields)
        self.tokens[name] = self.token(name, *SCOPES)

    def token(self, user, *scopes):
        login = base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
        fields = {"name": f"token-{next(self._numbers)}", "scopes": scopes}
        status, answer = self.namespace.call(_request, "POST", f"users/{user}/tokens", fields, f"Basic {login}")
        assert status == 201, answer
        return answer["sha1"]

    def project(self, private=False, empty=True):
        """Make a repository of `owner`, to which `ada` and `bob` may write and which `reader` may read."""
        fields = {"name": f"project-{next(self._numbers)}", "default_branch": "main", "private": private}
        fields["auto_init"] = not empty
        project = Project(self, self.api("POST", "user/repos", fields, user="owner")["full_name"])
        for user, permission in (("ada", "write"), ("bob", "write"), ("reader", "read")):
            project.collaborator(user, permission)
        return project

    def api(self, method, path, fields=None, user="admin"):
        status, answer = self.try_api(method, path, fields, user)
        assert status < 300, f"{method} {path}: {status} {answer}"
        return answer

    def try_api(self, method, path, fields=None, user="admin"):
        """Return the status and the answer."""
        return self.namespace.call(_request, method, path, fields, f"token {self.tokens[user]}")

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "output").read_text()
        try:
            return self.namespace.call(_request, "GET", "version", None, "")[0] in (200, 403)
        except OSError:
            return False


class Project:
    """One repository. `name` is OWNER/NAME."""

    def __init__(self, gitea, name):
        self.gitea = gitea
        self.name = name
        self.url = f"{gitea.url}/{name}.git"

    def url_for(self, user):
        """The URL with a user's login in it, as for a second clone."""
        return self.url.replace("://", f"://{user}:{self.gitea.tokens[user]}@")

    def connect(self, fleet, user="ada"):
        """Move the fleet's commands into the namespace, log in as `user`, and push the current branch to `origin`."""
        token = self.gitea.tokens[user]
        fleet.prefix = self.gitea.namespace.prefix
        fleet.env["GITEA_TOKEN"] = token
        (fleet.root / "home/.git-credentials").write_text(self.gitea.url.replace("://", f"://{user}:{token}@") + "\n")
        fleet.git("config", "--global", "credential.helper", "store")
        fleet.git("remote", "add", "origin", self.url)
        fleet.git("push", "-q", "-u", "origin", "HEAD")
        wait_for(lambda: not self.api("GET", "")["empty"], "Gitea to notice the push")

    def forge(self, user="ada", token=None, **settings):
        """mdfleet's own Forge for this repository, new and inside the namespace."""
        env = {"PATH": os.environ["PATH"], "GITEA_TOKEN": self.gitea.tokens[user] if token is None else token}
        return self.gitea.namespace.build(env, new_forge, self.url, settings)

    def api(self, method, path, fields=None, user="owner"):
        return self.gitea.api(method, f"repos/{self.name}/{path}".rstrip("/"), fields, user)

    def collaborator(self, user, permission):
        self.api("PUT", f"collaborators/{user}", {"permission": permission})

    def protect(self, branch="main", **rules):
        """Let nobody push to the branch, unless `rules` say otherwise, like `push_whitelist_usernames`."""
        self.api("POST", "branch_protections", {"rule_name": branch, **rules})

    def commit(self, branch, path, text, user="bob", start=None):
        """Commit a file to a branch, which is new if `start` names the branch to start it from. Return the commit."""
        file = {"operation": "create", "path": path, "content": base64.b64encode(text.encode()).decode()}
        status, old = self.gitea.try_api("GET", f"repos/{self.name}/contents/{path}?ref={quote(start or branch)}")
        if status == 200 and old:
            file |= {"operation": "update", "sha": old["sha"]}
        fields = {"branch": start or branch, "new_branch": branch, "message": f"Change {path}", "files": [file]}
        return self.api("POST", "contents", fields, user)["commit"]["sha"]

    def tip(self, branch):
        return self.api("GET", f"branches/{quote(branch)}")["commit"]["id"]

    def open_from_fork(self, branch):
        """`stranger` opens a pull request from a branch of that name in their fork."""
        fork = Project(self.gitea, self.api("POST", "forks", {}, "stranger")["full_name"])
        fork.commit(branch, "fork.txt", "from a fork\n", "stranger")
        self.api("POST", "pulls", {"head": f"stranger:{branch}", "base": "main", "title": "From a fork"}, "stranger")

    def pulls(self, state="all"):
        """The pull requests as Gitea gives them, the oldest first."""
        found = []
        for number in itertools.count(1):
            page = self.api("GET", f"pulls?state={state}&limit=50&page={number}")
            if not page:
                break
            found += page
        return sorted(found, key=lambda pull: pull["number"])

    def pull(self, number):
        return self.api("GET", f"pulls/{number}")

    def comment(self, number, text, user="bob"):
        self.api("POST", f"issues/{number}/comments", {"body": text}, user)

    def review(self, number, event, text="", inline=(), user="bob"):
        """`event` is APPROVED, REQUEST_CHANGES, COMMENT or PENDING. `inline` has (path, line, text). Return its id."""
        comments = [{"path": path, "new_position": line, "body": body} for path, line, body in inline]
        fields = {"event": event, "body": text, "comments": comments}
        return self.api("POST", f"pulls/{number}/reviews", fields, user)["id"]

    def dismiss(self, number, review):
        self.api("POST", f"pulls/{number}/reviews/{review}/dismissals", {"message": "No longer."})

    def status(self, commit, state, name="ci", text="", url=""):
        """`state` is pending, success, failure or error."""
        fields = {"state": state, "context": name, "description": text, "target_url": url}
        self.api("POST", f"statuses/{commit}", fields, "bob")

    def merge(self, number, method="merge", delete_branch=False):
        """`method` is merge, squash, rebase or rebase-merge. Gitea refuses until it has tested the merge."""
        fields = {"Do": method, "delete_branch_after_merge": delete_branch}
        refusals = set()

        def merged():
            status, answer = self.gitea.try_api("POST", f"repos/{self.name}/pulls/{number}/merge", fields, "owner")
            assert status in (200, 405, 409), answer
            if status != 200:
                refusals.add(f"{status} {answer}")
            return status == 200

        try:
            wait_for(merged, f"Gitea to merge #{number}")
        except AssertionError as error:
            error.add_note(f"Its refusals: {refusals}")
            raise

    def close(self, number):
        self.api("PATCH", f"pulls/{number}", {"state": "closed"})


def new_forge(url, settings):
    registry._connect.cache_clear()
    return registry.forge_for(url, Settings(**settings))


def _request(method, path, fields, authorization):
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=60)
    try:
        body = None if fields is None else json.dumps(fields)
        headers = {"Authorization": authorization, "Content-Type": "application/json"}
        connection.request(method, f"/api/v1/{path}", body, headers)
        response = connection.getresponse()
        text = response.read().decode()
    finally:
        connection.close()
    if text.startswith(("{", "[")):
        return response.status, json.loads(text)
    return response.status, text
