"""A stand-in for GitHub's REST API, written from its documentation, for the real `gh` to talk to.

gh runs in a namespace that has only loopback, and its setting `http_unix_socket` sends every request here.
A project has the same methods as one in support/gitea.py, so that one test can run against both.
"""

import contextlib
import hashlib
import itertools
import json
import os
import re
import shutil
import socketserver
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from mdfleet.forges import gh
from support.gitea import new_forge
from support.namespace import Namespace
from support.real import skip_or_fail

PROGRAM = Path(__file__).parents[2] / ".tools/forges/bin/gh"
HOST = "github.localhost.test"
STORAGE = "storage.localhost.test"  # GitHub serves a job's log from another host.
USERS = ("owner", "ada", "bob", "reader", "stranger", "helper[bot]")
_REVIEW_STATES = {"REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class Request(NamedTuple):
    method: str
    host: str
    path: str
    authorization: str | None
    status: int


class Answer(NamedTuple):
    status: int
    body: object = None
    headers: tuple = ()


NOT_FOUND = Answer(404, {"message": "Not Found"})


class GitHub:
    """The server. `page_size` is the most items that it puts on a page."""

    def __init__(self, page_size=100):
        if not PROGRAM.exists():
            skip_or_fail("gh is not installed: make forges")
        self.page_size = page_size
        self.tokens = {user: f"ghp_made_up_for_{number}" for number, user in enumerate(USERS)}
        self.projects = {}
        self.requests = []
        self.script = []  # The next requests get these answers. A function is called, and then the request is served.
        self.broken = None  # Requests whose path has this pattern get a server error.
        self.ids = itertools.count(1000)
        self.namespace = Namespace()
        self.folder = Path(tempfile.mkdtemp(prefix="mdfleet-github-"))  # A socket's path must be short.
        (self.folder / "bin").mkdir()
        (self.folder / "bin/gh").symlink_to(PROGRAM)

    def __enter__(self):
        self._server = socketserver.ThreadingUnixStreamServer(str(self.folder / "socket"), _Handler)
        self._server.daemon_threads = True
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.namespace.close()
        shutil.rmtree(self.folder)

    def project(self, private=False, empty=False):
        """Make a repository of `owner`, to which `ada` and `bob` may write and which `reader` may read."""
        project = Project(self, f"owner/project-{next(self.ids)}", private)
        self.projects[project.name] = project
        return project

    def environment(self, token):
        """The variables of a fresh home in which gh is logged in with `token`, if there is one."""
        home = Path(tempfile.mkdtemp(dir=self.folder))
        config = home / ".config/gh"
        config.mkdir(parents=True)
        (config / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {self.folder / "socket"}\n')
        if token:
            (config / "hosts.yml").write_text(json.dumps({HOST: {"user": "ada", "oauth_token": token}}))
        path = f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
        return {"PATH": path, "HOME": str(home), "GH_TELEMETRY": "false"}

    def answer(self, method, host, target, token, fields):
        if self.script:
            step = self.script.pop(0)
            if not callable(step):
                return step
            step()
        url = urlsplit(target)
        if self.broken and re.search(self.broken, url.path):
            return Answer(500, {"message": "Server Error"})
        if host == STORAGE:
            _, owner, name, job = url.path.split("/")
            return Answer(200, self.projects[f"{owner}/{name}"].logs[int(job)])
        user = next((name for name in USERS if self.tokens[name] == token), None)
        if token and not user:
            return Answer(401, {"message": "Bad credentials"})
        match = re.fullmatch(r"/api/v3/repos/([^/]+/[^/]+)(.*)", url.path)
        project = match and self.projects.get(match[1])
        if not project or (project.private and user not in project.roles):
            return NOT_FOUND
        if project.name != match[1]:
            moved = f"https://{host}{target.replace(match[1], project.name)}"
            return Answer(301 if method == "GET" else 307, {"message": "Moved Permanently"}, (("Location", moved),))
        project.notice_pushes()
        return _Api(project, user, url.path, dict(parse_qsl(url.query)), fields).route(method, match[2])


class Project:
    """One repository. A commit is only a name, unless `connect` has given it a real repository."""

    def __init__(self, github, name, private):
        self.github = github
        self.name = name
        self.private = private
        self.id = next(github.ids)
        self.url = f"https://{HOST}/{name}.git"
        self.roles = {"owner": "admin", "ada": "write", "bob": "write", "reader": "read", "helper[bot]": "write"}
        self.branches = {"main": self._new_commit()}
        self.all_pulls = []
        self.git = None
        self.comments, self.reviews, self.inline = {}, {}, {}  # by the pull request's number
        self.statuses, self.check_runs, self.workflow_runs = {}, {}, {}  # by commit
        self.annotations, self.logs = {}, {}  # by check run

    def forge(self, user="ada", token=None, env=None, **settings):
        """mdfleet's own Forge for this repository, new and inside the namespace."""
        login = self.github.tokens[user] if token is None else token
        variables = self.github.environment(login) | (env or {})
        return self.github.namespace.build(variables, _new_forge, self.url, {"forge": "github", **settings})

    def connect(self, fleet):
        """Log the fleet in as `ada`, inside the namespace. Git reaches `origin` as a folder, through `insteadOf`."""
        env = self.github.environment(self.github.tokens["ada"])
        fleet.env |= {"PATH": env["PATH"], "GH_CONFIG_DIR": f"{env['HOME']}/.config/gh", "GH_TELEMETRY": "false"}
        folder = fleet.root / "origin.git"
        fleet.git("init", "-q", "--bare", folder)
        fleet.git("config", f"url.{folder}.insteadOf", self.url)
        fleet.git("remote", "add", "origin", self.url)
        fleet.git("push", "-q", "-u", "origin", "HEAD")
        fleet.configure(forge="github")
        fleet.prefix = self.github.namespace.prefix
        self.git = lambda *args: subprocess.check_output(["git", "-C", folder, *args], text=True)

    def notice_pushes(self):
        if self.git:
            listed = self.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
            self.branches = dict(line.split() for line in listed.splitlines())
        for pull in self.all_pulls:
            if pull["state"] == "open" and pull["head"]["repo"]["id"] == self.id:
                pull["head"]["sha"] = self.branches[pull["head"]["ref"]]

    def rename(self, name):
        self.github.projects[name] = self
        self.name = name

    def collaborator(self, user, permission):
        self.roles[user] = permission

    def commit(self, branch, path, text, user="bob", start=None):
        self.branches[branch] = self._new_commit()
        return self.branches[branch]

    def label(self, branch):
        return f"{self.name.partition('/')[0]}:{branch}"

    def add_pull(self, head, base, title, body):
        number = len(self.all_pulls) + 1
        pull = {"number": number, "html_url": f"https://{HOST}/{self.name}/pull/{number}", "state": "open"}
        pull |= {"title": title, "body": body or None, "merged_at": None, "merge_commit_sha": self._new_commit()}
        self.all_pulls.append(pull | {"head": head, "base": self.side(base)})
        return self.all_pulls[-1]

    def side(self, branch):
        return {"label": self.label(branch), "ref": branch, "sha": self.branches[branch], "repo": {"id": self.id}}

    def open_from_fork(self, branch):
        """The fork has the same owner, as an organization's can, so GitHub's filter by branch does not leave it out."""
        head = {"label": self.label(branch), "ref": branch, "sha": self._new_commit(), "repo": {"id": 1}}
        self.add_pull(head, "main", "From a fork", "")

    def pull(self, number):
        return self.all_pulls[number - 1]

    def comment(self, number, text, user="bob"):
        self.comments.setdefault(number, []).append(self._said(user, text) | {"created_at": self._now()})

    def review(self, number, event, text="", inline=(), user="bob"):
        review = self._said(user, text) | {"state": _REVIEW_STATES.get(event, event)}
        for path, line, body in inline:
            place = {"path": path, "line": line, "original_line": line, "pull_request_review_id": review["id"]}
            self.inline.setdefault(number, []).append(self._said(user, body) | place | {"created_at": self._now()})
        if event != "PENDING":
            review["submitted_at"] = self._now()
        self.reviews.setdefault(number, []).append(review)
        return review["id"]

    def dismiss(self, number, review):
        next(each for each in self.reviews[number] if each["id"] == review)["state"] = "DISMISSED"

    def status(self, commit, state, name="ci", text="", url=""):
        status = {"id": next(self.github.ids), "state": state, "context": name}
        self.statuses.setdefault(commit, {})[name] = status | {"description": text or None, "target_url": url or None}

    def workflow_run(self, commit, workflow):
        """Start a workflow of GitHub Actions, and return its check suite."""
        run = {"workflow_id": workflow, "event": "pull_request", "check_suite_id": next(self.github.ids)}
        self.workflow_runs.setdefault(commit, []).append(run)
        return run["check_suite_id"]

    def check_run(self, commit, name, conclusion, suite=None, summary=None, annotations=(), log=None):
        """With a `suite` it is a job of GitHub Actions. `annotations` holds (path, line, level, message)."""
        number = next(self.github.ids)
        output = {"title": None, "summary": summary, "text": None, "annotations_count": len(annotations)}
        run = {"id": number, "name": name, "status": "completed" if conclusion else "queued", "conclusion": conclusion}
        run |= {"html_url": f"https://{HOST}/{self.name}/runs/{number}", "output": output}
        run |= {"app": {"slug": "github-actions" if suite else "other-ci"}, "check_suite": {"id": suite or 1}}
        self.check_runs.setdefault(commit, []).insert(0, run)
        keys = ("path", "start_line", "annotation_level", "message")
        self.annotations[number] = [dict(zip(keys, annotation, strict=True)) for annotation in annotations]
        if log:
            self.logs[number] = log

    def merge(self, number, method="merge", delete_branch=False):
        """In a real repository, any method but a squash is a fast-forward."""
        pull = self.pull(number)
        commit = self._new_commit()
        if self.git:
            commit = pull["head"]["sha"]
            if method == "squash":
                tree = self.git("merge-tree", "--write-tree", "main", commit).strip()
                author = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
                commit = self.git(*author, "commit-tree", tree, "-p", "main", "-m", pull["title"]).strip()
            self.git("update-ref", "refs/heads/main", commit)
        self.branches["main"] = commit
        pull |= {"state": "closed", "merged_at": self._now(), "merge_commit_sha": commit}
        if delete_branch:
            del self.branches[pull["head"]["ref"]]

    def tip(self, branch):
        return self.branches[branch]

    def close(self, number):
        self.pull(number)["state"] = "closed"

    def _said(self, user, text):
        author = {"id": USERS.index(user) + 1, "login": user, "type": "Bot" if user.endswith("[bot]") else "User"}
        # GitHub calls even somebody who may only read a collaborator.
        association = "COLLABORATOR" if user in self.roles else "NONE"
        return {"id": next(self.github.ids), "user": author, "body": text, "author_association": association}

    def _now(self):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_700_000_000 + next(self.github.ids)))

    def _new_commit(self):
        return hashlib.sha1(str(next(self.github.ids)).encode()).hexdigest()


class _Api:
    """One request about one repository."""

    def __init__(self, project, user, path, query, fields):
        self.project = project
        self.user = user
        self.path = path
        self.query = query
        self.fields = fields
        self.may_write = project.roles.get(user) in ("admin", "write")

    def route(self, method, path):
        project = self.project
        routes = {
            "GET ": self.repository,
            "GET /pulls": self.pulls,
            "POST /pulls": self.open,
            r"GET /pulls/(\d+)": self.pull,
            r"PATCH /pulls/(\d+)": self.pull,
            r"GET /issues/(\d+)/comments": lambda number: self.page(project.comments.get(int(number), [])),
            r"POST /issues/(\d+)/comments": self.comment,
            r"GET /pulls/(\d+)/reviews": lambda number: self.page(project.reviews.get(int(number), [])),
            r"GET /pulls/(\d+)/comments": lambda number: self.page(project.inline.get(int(number), [])),
            r"GET /collaborators/([^/]+)/permission": self.permission,
            r"GET /commits/(\w+)/status": lambda sha: self.page(project.statuses.get(sha, {}).values(), "statuses"),
            r"GET /commits/(\w+)/check-runs": lambda sha: self.page(project.check_runs.get(sha, []), "check_runs"),
            r"GET /check-runs/(\d+)/annotations": lambda run: self.page(project.annotations[int(run)]),
            "GET /actions/runs": self.workflow_runs,
            r"GET /actions/jobs/(\d+)/logs": self.log,
        }
        for pattern, serve in routes.items():
            match = re.fullmatch(pattern, f"{method} {path}")
            if match:
                return serve(*match.groups())
        return NOT_FOUND

    def page(self, items, key=None):
        items = list(items)
        size = min(int(self.query.get("per_page", 30)), self.project.github.page_size)
        number = int(self.query.get("page", 1))
        headers = ()
        if number * size < len(items):
            link = f"https://{HOST}{self.path}?{urlencode(self.query | {'page': number + 1})}"
            headers = (("Link", f'<{link}>; rel="next"'),)
        page = items[(number - 1) * size : number * size]
        return Answer(200, {"total_count": len(items), key: page} if key else page, headers)

    def repository(self):
        permissions = {"admin": self.user == "owner", "push": self.may_write, "pull": True}
        return Answer(200, {"full_name": self.project.name, "archived": False, "permissions": permissions})

    def pulls(self):
        pulls = [pull for pull in self.project.all_pulls if self.query.get("state", "open") in ("all", pull["state"])]
        if "head" in self.query:
            pulls = [pull for pull in pulls if self.project.label(pull["head"]["ref"]) == self.query["head"]]
        return self.page(reversed(pulls))

    def open(self):
        project, fields = self.project, self.fields
        if not self.may_write:
            return Answer(403, {"message": "Resource not accessible by personal access token"})
        if fields["head"] not in project.branches:
            return _invalid({"resource": "PullRequest", "field": "head", "code": "invalid"})
        if len(fields["title"]) > 256 or len(fields["body"]) > 65536:
            return _invalid({"resource": "Issue", "code": "custom", "message": "title or body is too long"})
        head = project.side(fields["head"])
        if any(pull["state"] == "open" and pull["head"] == head for pull in project.all_pulls):
            return _invalid({"code": "custom", "message": f"A pull request already exists for {head['label']}."})
        return Answer(201, project.add_pull(head, fields["base"], fields["title"], fields["body"]))

    def pull(self, number):
        if int(number) > len(self.project.all_pulls):
            return NOT_FOUND
        self.project.pull(int(number)).update(self.fields)
        return Answer(200, self.project.pull(int(number)))

    def comment(self, number):
        self.project.comment(int(number), self.fields["body"], self.user)
        return Answer(201, self.project.comments[int(number)][-1])

    def permission(self, user):
        if user == "stranger" and self.project.private:
            return NOT_FOUND
        return Answer(200, {"permission": self.project.roles.get(user, "read")})

    def workflow_runs(self):
        return self.page(self.project.workflow_runs.get(self.query["head_sha"], []), "workflow_runs")

    def log(self, job):
        if int(job) not in self.project.logs:
            return NOT_FOUND
        return Answer(302, "", (("Location", f"https://{STORAGE}/{self.project.name}/{job}"),))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        github = self.server.github
        authorization = self.headers["Authorization"]
        token = authorization and authorization.split()[-1]
        fields = json.loads(self._read_body() or "{}")
        status, body, headers = github.answer(self.command, self.headers["Host"], self.path, token, fields)
        headers = dict(headers)
        if isinstance(body, str):
            data = body.encode()
            headers["Content-Type"] = "text/plain"
        else:
            data = json.dumps(body).encode()
            headers["Content-Type"] = "application/json; charset=utf-8"
            if status == 200:
                headers["ETag"] = f'W/"{hashlib.sha1(data).hexdigest()}"'
        if "ETag" in headers and headers["ETag"] == self.headers["If-None-Match"]:
            status, data, headers = 304, b"", {"ETag": headers["ETag"]}
        github.requests.append(Request(self.command, self.headers["Host"], self.path, authorization, status))

        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        with contextlib.suppress(ConnectionError):  # gh may have been ended meanwhile.
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PATCH = serve

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while True:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:size]
            if not size:
                return body

    def log_message(self, *_):
        pass


def _invalid(error):
    return Answer(422, {"message": "Validation Failed", "errors": [error]})


def _new_forge(url, settings):
    gh.SECONDS_BETWEEN_WRITES = 0
    gh.TIMEOUT = float(os.environ.get("GH_TEST_TIMEOUT", 60))
    return new_forge(url, settings)
