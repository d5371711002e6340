"""Real agent programs, from the private npm prefix, against the scripted model server.

The programs make network requests of their own, so they and the server run in a namespace that has only loopback.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGES = Path(__file__).parents[2] / ".tools/agents/node_modules"
# The npm commands of these two programs are stubs until an install script has run, and npm 12 runs none.
# The tests therefore use the native builds.
NATIVE = {"claude": "@anthropic-ai/claude-code-*/claude", "opencode": "opencode-*/bin/opencode"}
SERVER = Path(__file__).with_name("model_server.py")
TOKENS_PER_REPLY = 1000 + 200 + 30 + 50  # Anthropic reports input, cache read, cache write and output.
TOKENS_WITHOUT_CACHE_WRITE = 1000 + 200 + 50  # OpenAI and Google report no cache write.

# Brings up the loopback interface (0x8914 is SIOCSIFFLAGS), and then runs Python with the remaining arguments.
_LOOPBACK_UP = (
    "import fcntl, os, socket, struct, sys;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41));"
    "os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
)


def skip_or_fail(why):
    """Skip a test whose program is missing. CI sets REQUIRE_AGENTS, which makes the test fail instead."""
    if os.environ.get("REQUIRE_AGENTS"):
        pytest.fail(why)
    pytest.skip(why)


def start_without_network(*python_args):
    """Start Python in a network namespace that has only loopback.

    Returns the process and a command prefix that enters the namespace. The prefix may be used only after the process
    has printed something, because the namespace may not exist before.
    """
    as_root = os.geteuid() == 0
    unshare = ["unshare", "-n" if as_root else "-rn"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        skip_or_fail("real agents and Ray run only in a network namespace, and `unshare -n` does not work here")
    argv = [*unshare, sys.executable, "-c", _LOOPBACK_UP, *python_args]
    process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": os.environ["PATH"]})
    enter = [shutil.which("nsenter"), "-t", str(process.pid), "-n"]
    if not as_root:
        enter += ["-U", "--preserve-credentials"]
    return process, enter


class Model:
    """The scripted model server. All of `fleet`'s later commands run in its namespace, without a network."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.log = fleet.root / "model.jsonl"
        self.server, fleet.prefix = start_without_network(SERVER, "--log", self.log)
        self.url = f"http://127.0.0.1:{int(self.server.stdout.readline())}"
        self.programs = fleet.root / "programs"
        self.programs.mkdir()
        fleet.env["PATH"] = f"{self.programs}{os.pathsep}{fleet.env['PATH']}"

    def require(self, program):
        """Put the program first on the fleet's PATH."""
        builds = sorted(PACKAGES.glob(NATIVE.get(program, f".bin/{program}")), key=lambda path: len(str(path)))
        if not builds:
            skip_or_fail(f"the real {program} is not installed; `make agents` installs it from npm")
        if not (self.programs / program).exists():
            (self.programs / program).symlink_to(builds[0])

    def claude(self, **keys):
        """The `[agents.claude]` table that points Claude Code here."""
        self.require("claude")
        env = {
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "2",
        }
        if "accounts" not in keys:
            env["ANTHROPIC_API_KEY"] = "dummy"
        return {"env": env, **keys}

    def codex(self, **keys):
        """The `[agents.codex]` table that points Codex here. Accounts give their key in `OPENAI_API_KEY`."""
        self.require("codex")
        provider = f'name="scripted",base_url="{self.url}/v1",wire_api="responses",env_key="OPENAI_API_KEY"'
        config = [
            "model_provider=scripted",
            f"model_providers.scripted={{{provider},request_max_retries=0,stream_max_retries=2}}",
            "analytics.enabled=false",
            "features.plugins=false",
            "features.apps=false",
            # Test repositories are in the temp folder, which the sandbox would leave writable.
            "sandbox_workspace_write.exclude_slash_tmp=true",
        ]
        # Codex makes no helper programs if its home is in the temp folder, and an older system bwrap needs them.
        temp = self.fleet.root / "codex-temp"
        temp.mkdir(exist_ok=True)
        env = {"TMPDIR": str(temp)}
        if "accounts" not in keys:
            env["OPENAI_API_KEY"] = "dummy"
        args = []
        for setting in config:
            args += ["-c", setting]
        return {"env": env, "args": args, **keys}

    def gemini(self, **keys):
        """The `[agents.gemini]` table that points Gemini CLI here, and the user's settings that it needs."""
        self.require("gemini")
        folder = self.fleet.root / "home/.gemini"
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            # From the 30th turn, loop detection sends the model questions that are not in the script.
            "model": {"disableLoopDetection": True},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
        }
        folder.mkdir(exist_ok=True)
        (folder / "settings.json").write_text(json.dumps(settings))
        env = {"GOOGLE_GEMINI_BASE_URL": self.url}
        if "accounts" not in keys:
            env["GEMINI_API_KEY"] = "dummy"
        return {"env": env, "model": "gemini-3.1-pro-preview", **keys}

    def opencode(self, **keys):
        """The `[agents.opencode]` table that points opencode's Anthropic provider here."""
        self.require("opencode")
        config = {"provider": {"anthropic": {"options": {"baseURL": f"{self.url}/v1"}}}}
        env = {f"OPENCODE_DISABLE_{part}": "1" for part in ("MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")}
        env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "npm_config_offline": "true"}
        if "accounts" not in keys:
            env["ANTHROPIC_API_KEY"] = "dummy"
        return {"env": env, "model": "anthropic/claude-sonnet-4-5", **keys}

    def heard(self, mentioning):
        """The last request that contains the text `mentioning`, as JSON."""
        return json.dumps(self.requests(mentioning)[-1]["request"])

    def credentials(self, below=""):
        """The credentials that have reached the addresses that start with `url` + `below`."""
        return {key for entry in self._entries() if entry["path"].startswith(below) for key in entry["credentials"]}

    def requests(self, mentioning=""):
        """The log entries of the requests that offered tools and contain the text `mentioning`."""
        asked = [entry for entry in self._entries() if entry["request"].get("tools") or "input" in entry["request"]]
        return [entry for entry in asked if mentioning in json.dumps(entry["request"])]

    def _entries(self):
        if not self.log.exists():
            return []
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def close(self):
        self.server.kill()
        self.server.communicate()


def steps(*lines):
    """Directives for the model: a string is a shell command, a pair is a tool and its arguments."""
    return "".join(map(_directive, lines))


def _directive(step):
    if not isinstance(step, str):
        tool, arguments = step
        return f"MODEL-CALL: {tool} {json.dumps(arguments)}\n"
    if "\n" in step:
        return f"MODEL-LINES: {json.dumps(step)}\n"
    return f"MODEL-RUN: {step}\n"
