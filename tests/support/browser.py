"""A real `mdfleet serve` on loopback, and Chromium to open its pages.

with Dashboard(fleet) as dashboard, chromium() as browser, dashboard.page(browser) as page:
    question(page, "list-orders").get_by_role("button", name="Postgres").click()
"""

import contextlib
import http.client
import json
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass

from support.fleet import MDFLEET, wait_for
from support.real import skip_or_fail

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Dashboard:
    """A running `mdfleet serve`. Leaving the `with` block stops it with Ctrl-C, and fails if it crashed."""

    def __init__(self, fleet, *args, env=None):
        self.fleet = fleet
        self._log = fleet.root / "serve.log"
        self._args = args
        self._env = env or {}

    def __enter__(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [MDFLEET, "serve", "--port", "0", *self._args],
                cwd=self.fleet.repo,
                env=self.fleet.env | self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        wait_for(lambda: "\n" in self.output or self.process.poll() is not None, "the dashboard's link")
        found = re.search(r"(http://127.0.0.1:(\d+))/(?:\?token=(\S+))?", self.output)
        assert found, self.output
        self.url = found[1]
        self.port = int(found[2])
        self.token = found[3] or self._env["MDFLEET_TOKEN"]
        self.get("/static/icon.svg")  # A reply shows that the server has started.
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0 and not re.search("Traceback|Unexpected error", self.output), self.output

    @property
    def output(self):
        return self._log.read_text()

    def request(self, method, path, body=None, status=200, bearer=True, **headers):
        if bearer:
            headers["Authorization"] = f"Bearer {self.token}"
        if isinstance(body, dict):
            body = json.dumps(body)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read().decode(errors="replace"))
        assert status in (None, reply.status), f"{method} {path}: {reply.status} {reply.text[:500]}\n{self.output}"
        return reply

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    @contextlib.contextmanager
    def page(self, browser, path="/", device=PHONE, **options):
        """Open the link in a new browser profile. Fail on a script error or a request to another host."""
        faults = []

        def check_console(line):
            if "Content Security Policy" in line.text:
                faults.append(line.text)

        def check_request(request):
            if not request.url.startswith((self.url, "data:")):
                faults.append(request.url)

        with browser.new_context(base_url=self.url, **device, **options) as context:
            page = context.new_page()
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", check_console)
            page.on("request", check_request)
            page.goto(f"{path}?token={self.token}")
            yield page
        assert not faults, faults


@contextlib.contextmanager
def chromium():
    """Launch Chromium. If it is not installed, the test is skipped, or fails in CI."""
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        skip_or_fail("chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser:
        yield browser


def question(page, task):
    """The card of a task's open question."""
    return page.locator(f'.question[data-task="{task}"]:not(.stale)')
