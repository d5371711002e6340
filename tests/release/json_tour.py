"""Build a queue with something of everything, and put every question to it that has JSON for an answer."""

import http.client
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from release.recorded import DATA, flatten

from support import experiment
from support.fleet import AGENT, FAKE_CLAUDE, MDFLEET, wait_for

TOKEN = "a-token-for-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PARTS = ("log", "plan", "knowledge", "diff", "history")
# Programs branch on these fields, so their values are kept and not only their types.
ENUMS = (".state", ".phase", ".workflow", ".kind", ".better", ".format", ".cause")
TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "float"}

NOTES = 'echo "Step one." > "$MDFLEET_RUN/PLAN.md"; echo "Newest first." > "$MDFLEET_RUN/KNOWLEDGE.md"'
ASKS = 'echo draft > "$MDFLEET_TASK.txt"; mdfleet ask "Which?" --option A --option B'
INSIDE_A_RUN = """
begin; reply 500; await running
mdfleet inbox --json > "$OUT/inbox.json"
mdfleet add Child --depends-on never --json > "$OUT/add.json"
mdfleet send later "A note" --json > "$OUT/send.json"
mdfleet task running --json > "$OUT/task.json"
mdfleet done "Did it" --json > "$OUT/done.json"
await reported
"""


def shape(document):
    """The types that are found at each path, such as {".tasks[].lane": "null|string"}."""
    types = {}
    for path, value in flatten(document):
        name = TYPES.get(type(value), "null")
        if name == "string" and path.endswith(ENUMS):
            name = f"'{value}'"
        types.setdefault(path, set()).add(name)
    return {path: "|".join(sorted(names)) for path, names in types.items()}


class Tour:
    """Asks, and notes the exit code or status and the shape of each answer."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.answers = {}
        self.stage = ""
        self.port = None
        self.commands = self._start(sys.executable, "-P", Path(__file__).with_name("command_loop.py"))
        self.server = None

    def _start(self, *argv):
        env = self.fleet.env | {"MDFLEET_TOKEN": TOKEN}
        pipe = subprocess.PIPE
        return subprocess.Popen(argv, cwd=self.fleet.repo, env=env, stdin=pipe, stdout=pipe, text=True)

    def serve(self):
        self.server = self._start(MDFLEET, "serve", "--port", "0")
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)", self.server.stdout.readline())[1])

    def close(self):
        self.commands.communicate()
        if self.server:
            self.server.send_signal(signal.SIGINT)
            self.server.communicate()

    def run(self, *args):
        """Run a command without noting it. Returns its exit code and its output."""
        print(json.dumps(args), file=self.commands.stdin, flush=True)
        return json.loads(self.commands.stdout.readline())

    def do(self, *args):
        code, output = self.run(*args)
        assert code == 0, args
        return output

    def ask(self, line):
        code, output = self.run(*line.split(), "--json")
        answer = {"exit code": code}
        document = None
        if output:
            document = json.loads(output)
            answer |= shape(document)
        self.note(f"mdfleet {line} --json", answer)
        return document

    def request(self, line, body=None, case="", headers=BEARER):
        method, path = line.split()
        if isinstance(body, dict):
            body = json.dumps(body)
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        data = response.read()
        connection.close()

        content_type = response.getheader("content-type", "").partition(";")[0]
        answer = {"status": response.status, "content type": content_type}
        if content_type == "application/json":
            response.document = json.loads(data)
            answer |= shape(response.document)
        self.note(f"{line} {case}".strip(), answer)
        return response

    def note(self, question, answer):
        question = f"{self.stage}: {question}"
        assert question not in self.answers
        self.answers[question] = answer


def take(fleet):
    """Returns each question with its answer."""
    # A time zone in which it is about noon, so that "today" does not end during the test.
    fleet.env["TZ"] = f"NOON{time.gmtime().tm_hour - 12:+d}"
    tour = Tour(fleet)
    try:
        _set_up(tour, fleet)
        tour.serve()
        tour.stage = "empty"
        _read_the_queue(tour)
        tour.ask("claim")

        supervisor = _make_history(tour, fleet)
        _start_work(tour, fleet)
        tour.stage = "busy"
        _read_the_queue(tour)
        _read_each_task(tour)
        _read_the_pages(tour)
        _ask_inside_a_run(tour, fleet)
        supervisor.interrupt()

        tour.stage = "stopped"
        _make_mistakes(tour)
        _act_by_command(tour)
        _act_by_http(tour)
        _ask_the_rest(tour, fleet)
    finally:
        tour.close()
    return tour.answers


def _set_up(tour, fleet):
    names = ["api/a.py", "web/a.js", "web/b.js", "web/c.js", "lib/a.py", "lib/b.py", "lib/c.py", "pyproject.toml"]
    advice = "Run the tests before you hand in your work, and keep every handler thin.\n"
    files = dict.fromkeys(names, "") | {"CLAUDE.md": advice, "gains/start": "100\n"}
    fleet.make_repo(files)
    tour.do("init")
    agents = dict.fromkeys(["claude", "spent"], FAKE_CLAUDE)
    agents["script"] = {"command": ["sh", str(AGENT)]}
    fleet.configure(agent="script", agents=agents, settle=0.3, min_free_disk=0, max_concurrent=6)
    fleet.lane("api", "api/**", agent="claude", model="m", check="true")
    fleet.lane("python", "api/*.py")


def _make_history(tour, fleet):
    """Tasks that have landed, failed, asked and been undone."""
    landed = f"begin; {NOTES}; reply 1000; echo new > api/a.py; mdfleet done Landed; finish 0.25"
    fleet.drop("landed", landed, lane="api", labels=["orders"], priority=1)
    fleet.drop("study", 'mdfleet done "Nothing to change."', parent="landed")
    fleet.drop("regretted")
    fleet.drop("branched", land="branch")
    fleet.drop("failed", 'echo "It broke."; exit 1', attempts=1)
    fleet.drop("asks", ASKS)
    fleet.drop("asks-too", ASKS, lane="python", labels=["open"], parent="landed", depends_on=["landed"])
    fleet.drop("reviewed", land="review")
    fleet.drop("broken", priority="soonish")
    race = 'begin; touch "race.$MDFLEET_MODEL"; work 0.5'
    check = "echo Checking; test ! -e race.two"
    fleet.drop("race", race, agent=["claude:one", "claude:two"], check=check, paths=["race.*"])
    fleet.drop("limited", "begin; reply 100; limited 7200", agent="spent")
    fleet.drop("follows", depends_on=["asks", "landed"])
    fleet.drop("orphan", depends_on=["never"])
    fleet.drop("later", not_before="2999-01-01")
    fleet.file("empty", "todo").touch()
    experiment.drop(fleet, "gain 5")
    supervisor = fleet.start()
    for task in ("landed", "study", "regretted", "branched", "tune"):
        fleet.until(task, "done")
    for task in ("failed", "asks", "asks-too", "reviewed", "broken", "race"):
        fleet.until(task, "blocked")
    wait_for(lambda: json.loads(tour.do("status", "--json"))["resting"], "an account to rest")
    wait_for(lambda: json.loads(tour.do("task", "limited", "--json"))["phase"] == "queued", "the task to wait")

    tour.do("answer", "asks", "A")
    wait_for(lambda: fleet.runs().count("asks") == 2, "the task to go on")
    fleet.until("asks", "blocked")
    revert = json.loads(tour.do("undo", "regretted", "--json"))["id"]
    fleet.until(revert, "done")
    return supervisor


def _start_work(tour, fleet):
    """Tasks that are running, landing, claimed by hand, waiting for paths and ready."""
    fleet.drop("running", INSIDE_A_RUN, lane="api")
    fleet.drop("landing", check='touch "$OUT/check.reached"; until [ -e "$OUT/check.open" ]; do sleep 0.03; done')
    fleet.reached("running")
    fleet.reached("check")
    wait_for(lambda: json.loads(tour.do("task", "running", "--json"))["tokens"], "the run's tokens to show")
    tour.do("pause")
    wait_for(lambda: "paused by" in tour.do("status", "--json"), "the supervisor to pause")
    fleet.drop("waits", lane="api")
    fleet.drop("by-hand", paths=["hand.txt"])
    tour.ask("claim by-hand")
    fleet.drop("ready")
    wait_for(lambda: "ready: added" in fleet.audit(), "the audit trail")
    wait_for(lambda: "paused" in json.loads(tour.do("task", "ready", "--json"))["status"], "the task to be held")


def _read_the_queue(tour):
    for line in ("status", "tasks", "tasks --all", "lanes", "usage", "usage --since 12h --by model", "report"):
        tour.ask(line)
    for path in ("status", "tasks", "tasks?state=done", "lanes", "usage", "usage?since=12h", "report?since=7d"):
        tour.request(f"GET /api/{path}")


def _read_each_task(tour):
    finished = ("landed", "study", "regretted", "branched", "tune")
    blocked = ("failed", "asks", "reviewed", "broken", "race")
    others = ("running", "landing", "by-hand", "limited", "follows", "waits")
    for task in (*finished, *blocked, *others):
        tour.ask(f"task {task}")
        tour.request(f"GET /api/tasks/{task}")
    for task in ("landed", "follows"):
        for part in PARTS:
            tour.ask(f"task {task} {part}")
            tour.request(f"GET /api/tasks/{task}/{part}")
    for line in ("tasks --state blocked", "tasks --all --label orders", "tasks --lane api", "tasks --limit 0"):
        tour.ask(line)
    tour.request("GET /api/tasks?limit=0")
    for line in ("compare race", "compare race claude:one", "search Newest", "search --show done/landed.md"):
        tour.ask(line)


def _read_the_pages(tour):
    for path in ("/", "/tasks", "/tasks?state=done&q=landed&page=1", "/add", "/lanes", "/usage", "/report"):
        tour.request(f"GET {path}")
    for tab in ("", "/evidence", *(f"/{part}" for part in PARTS)):
        tour.request(f"GET /tasks/landed{tab}")
    for path in ("tune/experiment", "tune/progress.svg", "race/comparison?agent=claude:one", "nothing", "asks/nothing"):
        tour.request(f"GET /tasks/{path}")
    for name in ("manifest.json", "icon.png", "icon.svg"):  # a phone's home screen keeps these addresses
        tour.request(f"GET /static/{name}")


def _ask_inside_a_run(tour, fleet):
    tour.ask("send running Hurry")
    fleet.open("running")
    fleet.reached("reported")
    for command in ("inbox", "add", "send", "task", "done"):
        document = json.loads((fleet.out / f"{command}.json").read_text())
        tour.note(f"mdfleet {command} --json, inside a run", shape(document))
    wait_for(lambda: list(fleet.queue.glob("todo/child-*.md")), "the run's task to be filed")


def _make_mistakes(tour):
    for line in ("task nothing", "answer landed yes", "tasks --state lost", "usage --since never", "inbox"):
        tour.ask(line)
    for path in ("tasks/nothing", "tasks/lande", "tasks/landed/nothing", "nothing", "pause"):
        tour.request(f"GET /api/{path}")
    for path in ("tasks?state=lost", "tasks?limit=few", "usage?since=never", "report?since=never"):
        tour.request(f"GET /api/{path}")
    for action in ("answer", "approve", "retry", "pause", "cancel"):
        tour.request(f"POST /api/tasks/nothing/{action}")
        tour.request(f"POST /api/tasks/asks/{action}", {"colour": "red"}, "with an unknown field")
    for action in ("answer", "approve", "retry"):
        tour.request(f"POST /api/tasks/reviewed/{action}", {"question_id": "stale"}, "for an old question")
    tour.request("POST /api/tasks/landed/answer", {"text": "yes"})
    tour.request("POST /api/tasks/asks/answer", {"text": ""}, "with no text")
    tour.request("POST /api/tasks/asks/approve")
    tour.request("POST /api/tasks/landed/pause")
    tour.request("POST /api/tasks", {}, "with no title")
    tour.request("POST /api/tasks", {"title": 1}, "with a number for a title")
    tour.request("POST /api/tasks", {"title": "T", "priority": "soonish"}, "with a bad value")
    tour.request("POST /api/tasks", {"title": "T", "colour": "red"}, "with an unknown field")
    tour.request("POST /api/tasks", "not JSON", "with no JSON")
    tour.request("POST /api/tasks", " " * (1024 * 1024 + 1), "with too much")
    tour.request("GET /api/status", case="with no token", headers={})
    tour.request("GET /", case="with no token", headers={})
    tour.request("GET /api/status", case="for another host", headers=BEARER | {"Host": "other.invalid"})
    tour.request("POST /api/pause", case="from another site", headers=BEARER | {"Origin": "http://other.invalid"})


def _act_by_command(tour):
    tour.do("resume")
    tour.ask("ready --limit 1")
    tour.ask("add Filed --label new --lane api --depends-on landed --parent landed -p 0 -d Text")
    tour.ask("send api Please")
    tour.ask("answer asks B")
    tour.ask("pick race claude:one")
    tour.ask("retry failed --attempts 2")
    tour.ask("retry study branched")
    tour.ask("undo landed")
    tour.ask("release by-hand")
    tour.do("claim", "by-hand")
    tour.ask("done --task by-hand Finished")
    tour.ask("cancel asks")
    tour.ask("cancel orphan later")


def _act_by_http(tour):
    task = {"title": "Posted", "description": "Text", "priority": 1, "labels": ["new"], "lane": "api"}
    tour.request("POST /api/tasks", task)
    question_id = tour.request("GET /api/tasks/asks-too").document["question_id"]
    tour.request("POST /api/tasks/asks-too/answer", {"text": "A", "question_id": question_id})
    tour.request("POST /api/tasks/reviewed/approve")
    tour.request("POST /api/tasks/ready/pause")
    tour.request("POST /api/tasks/ready/retry")
    tour.request("POST /api/tasks/ready/cancel")
    tour.request("POST /api/tasks/asks-too/cancel")
    tour.request("POST /api/pause")
    tour.request("POST /api/resume")

    # A page's forms post to the same routes, with the cookie that the browser got for the token.
    signed_in = tour.request(f"GET /?token={TOKEN}", headers={})
    cookie = {"Cookie": signed_in.getheader("set-cookie").partition(";")[0]}
    origin = {"Origin": f"http://127.0.0.1:{tour.port}"}
    form = {"title": "From a form", "description": "", "priority": "2", "lane": ""}
    tour.request("POST /api/tasks", form, "from a page", headers=cookie | origin)
    tour.request("POST /api/tasks", form, "with a cookie and no origin", headers=cookie)


def _ask_the_rest(tour, fleet):
    tour.ask("lanes suggest --dry-run")
    (fleet.repo / "beads.jsonl").write_text((DATA / "beads.jsonl").read_text())
    tour.ask("import beads.jsonl --dry-run")
    tour.ask("import beads.jsonl")
    tour.ask("import ./beads.jsonl")

    # The findings, and so the exit code, depend on the machine. The fields do not.
    (fleet.root / "home/.claude").mkdir(exist_ok=True)
    (fleet.root / "home/.claude/CLAUDE.md").write_text((fleet.repo / "CLAUDE.md").read_text())
    _, output = tour.run("doctor", "--quick", "--json")
    tour.note("mdfleet doctor --quick --json", shape(json.loads(output)))
