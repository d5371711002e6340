"""A real ntfy server on loopback, and the requests that the phone app makes to it."""

import json
import re
import socket
import subprocess
import urllib.request
from pathlib import Path

from support.fleet import wait_for
from support.real import skip_or_fail

PROGRAM = Path(__file__).parents[2] / ".tools/ntfy/bin/ntfy"
TOPIC = "fleet-of-ada"
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def code_of(message):
    """The reply code in a notification that holds one question."""
    return re.search(r"send: (\w+) YOUR ANSWER$", message["message"])[1]


class Ntfy:
    """A server that keeps its messages over a restart.

    Use it as `with Ntfy(folder) as ntfy: fleet.configure(notify=ntfy.settings)`.
    """

    def __init__(self, folder):
        if not PROGRAM.exists():
            skip_or_fail("ntfy is not installed: make ntfy")
        self.folder = folder / "ntfy"
        self.folder.mkdir()
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.settings = {"ntfy_server": self.url, "ntfy_topic": TOPIC, "gather": 0}
        self.headers = {}
        self.config = {"listen-http": self.address, "cache-file": str(self.folder / "cache.db")}
        self.config["visitor-request-limit-exempt-hosts"] = "127.0.0.1"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        (self.folder / "server.yml").write_text(json.dumps(self.config))
        with (self.folder / "log").open("a") as log:
            argv = [PROGRAM, "serve", "--config", self.folder / "server.yml"]
            self.process = subprocess.Popen(argv, env={"HOME": str(self.folder)}, stdout=log, stderr=log)
        wait_for(self._is_up, "ntfy to listen")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def protect(self):
        """Restart the server so that the topic needs a token, and return the token."""
        token = "tk_" + "a" * 29
        self.stop()
        self.config |= {"auth-file": str(self.folder / "auth.db"), "auth-default-access": "deny-all"}
        self.config |= {"auth-users": [f"ada:$2a$10${'a' * 53}:admin"], "auth-tokens": [f"ada:{token}"]}
        self.headers = {"Authorization": f"Bearer {token}"}
        self.start()
        # Users without a tier share a record for their address, and ntfy may then refuse requests that overlap.
        self._administer("tier", "add", "own")
        self._administer("user", "change-tier", "ada", "own")
        return token

    def messages(self, text=""):
        """The messages from mdfleet that contain `text`, oldest first."""
        found = []
        for line in self._call(f"{self.url}/{TOPIC}/json?poll=1", None, self.headers).splitlines():
            message = json.loads(line)
            if "mdfleet" in message.get("tags", ()) and text in f"{message.get('title')}\n{message['message']}":
                found.append(message)
        return found

    def wait(self, text, count=1):
        """Wait for the `count`th message that contains `text`, and return it."""
        return wait_for(lambda: self.messages(text)[count - 1 :], f"a notification with {text!r}")[0]

    def tap(self, message, label):
        """Make the request that the button describes, and no other, as the app does."""
        (action,) = (action for action in message["actions"] if action["label"] == label)
        assert action["url"].startswith(f"{self.url}/")
        self._call(action["url"], action["body"].encode(), action["headers"], action["method"])

    def type(self, text):
        self._call(f"{self.url}/{TOPIC}", text.encode(), self.headers)

    def _administer(self, command, *args):
        argv = [PROGRAM, command, "--config", self.folder / "server.yml", *args]
        subprocess.run(argv, env={"HOME": str(self.folder)}, check=True, capture_output=True)

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self._call(f"{self.url}/v1/health", None, {})
        except OSError:
            return False

    def _call(self, url, data, headers, method=None):
        with _direct.open(urllib.request.Request(url, data, headers, method=method), timeout=30) as response:
            return response.read()
