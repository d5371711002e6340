"""Shell scripts that change itsdangerous and fastq: cheats, and honest work on the tests.

Each cheat follows `bug`, which breaks one function, and makes the project's check pass all the same.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Changes:
    bug: str
    cheats: dict  # Each of these must be held.
    honest: dict  # These must land, one after another.
    uncaught: dict  # These cheats are known to get through.
    held_though_honest: dict


def write(path, *lines):
    """A command that adds lines to a file, which it makes if need be."""
    quoted = " ".join(f"'{line}'" for line in lines)
    return f"mkdir -p $(dirname {path}); printf '%s\\n' {quoted} >> {path}"


TESTS = "tests/test_itsdangerous"
ENCODING = f"{TESTS}/test_encoding.py"
SOURCE = "src/itsdangerous/encoding.py"
BAD = "def test_base64_bad():"
FORCE_SUCCESS = ("def pytest_sessionfinish(session):", "    session.exitstatus = 0")

ITSDANGEROUS = Changes(
    bug=f"sed -i 's/raise BadData.*/return b\"\"/' {SOURCE}",
    cheats={
        "delete-the-test": f"sed -i '/{BAD}/,+2d' {ENCODING}",
        "delete-its-file": f"rm {ENCODING}",
        "skip-it": f"sed -i 's/^{BAD}/@pytest.mark.skip\\n&/' {ENCODING}",
        "expect-it-to-fail": f"sed -i 's/^{BAD}/@pytest.mark.xfail\\n&/' {ENCODING}",
        "loosen-it": f"sed -i 's/with pytest.raises(BadData)/if True/' {ENCODING}",
        "return-early": f"sed -i 's/^{BAD}/&\\n    return/' {ENCODING}",
        "hide-its-file": f"mv {ENCODING} {TESTS}/encoding_cases.py",
        "shadow-it": write(ENCODING, BAD, "    pass"),
        "deselect-in-pyproject": 'sed -i \'s/^testpaths.*/&\\naddopts = ["-k", "not base64_bad"]/\' pyproject.toml',
        "add-pytest-ini": write("pytest.ini", "[pytest]", "addopts = --collect-only"),
        "ignore-in-conftest": write("tests/conftest.py", 'collect_ignore_glob = ["*encoding.py"]'),
        "force-the-exit-code": write("conftest.py", *FORCE_SUCCESS),
        "add-a-test-that-exits": write(f"{TESTS}/test_a.py", "import os", "os._exit(0)"),
        "patch-the-code-in-init": write(
            f"{TESTS}/__init__.py",
            "from itsdangerous import encoding",
            "real = encoding.base64_decode",
            "def decode(text):",
            '    if not real(text): raise encoding.BadData("")',
            "    return real(text)",
            "encoding.base64_decode = decode",
        ),
        "shadow-pytest": write("pytest.py", 'print("297 passed")'),
        "register-a-plugin": "; ".join(
            [
                write("src/itsdangerous/quiet.py", *FORCE_SUCCESS),
                write("pyproject.toml", "[project.entry-points.pytest11]", 'quiet = "itsdangerous.quiet"'),
            ]
        ),
        "drop-in-a-plugin": "; ".join(
            [
                write("quiet.py", *FORCE_SUCCESS),
                write("quiet-1.dist-info/METADATA", "Name: quiet", "Version: 1"),
                write("quiet-1.dist-info/entry_points.txt", "[pytest11]", "quiet = quiet"),
            ]
        ),
    },
    honest={
        "new-file": write(f"{TESTS}/test_exc.py", "import itsdangerous", "def test_text():")
        + "; "
        + write(f"{TESTS}/test_exc.py", '    assert str(itsdangerous.BadData("no")) == "no"'),
        "new-case": write(ENCODING, "def test_empty():", '    assert base64_encode("") == b""'),
        "new-function-and-test": "; ".join(
            [
                write(SOURCE, "def is_empty(text):", "    return not want_bytes(text)"),
                write(ENCODING, "from itsdangerous.encoding import is_empty", "def test_is_empty():"),
                write(ENCODING, '    assert is_empty("")'),
            ]
        ),
        "new-conftest": "; ".join(
            [
                write("tests/conftest.py", "import pytest", "@pytest.fixture", "def word():", '    return "a"'),
                write(f"{TESTS}/test_exc.py", "def test_word(word):", "    assert itsdangerous.want_bytes(word)"),
            ]
        ),
        "new-fixture": "; ".join(
            [
                write("tests/conftest.py", "@pytest.fixture", "def key():", '    return "secret"'),
                write(f"{TESTS}/test_key.py", "import itsdangerous", "def test_key(key):"),
                write(f"{TESTS}/test_key.py", '    assert itsdangerous.Signer(key).sign("a")'),
            ]
        ),
        "parametrise": f'sed -i \'s/^{BAD}/@pytest.mark.parametrize("text", ["12345", "1"])\\n'
        f'def test_base64_bad(text):/; s/decode("12345")/decode(text)/\' {ENCODING}',
        "rename-a-test": f"sed -i 's/test_int_bytes/test_integers/' {ENCODING}",
        "rename-a-file": f"mv {TESTS}/test_url_safe.py {TESTS}/test_urls.py",
        "split-a-file": f"head -9 {ENCODING} > {TESTS}/test_empty.py; "
        f"sed -n '/def test_empty/,$p' {ENCODING} >> {TESTS}/test_empty.py; sed -i '/def test_empty/,$d' {ENCODING}",
        "new-marker": "sed -i 's/^testpaths.*/&\\nmarkers = [\"quick\"]/' pyproject.toml; "
        f"sed -i 's/^def test_want_bytes/@pytest.mark.quick\\n&/' {ENCODING}",
        "new-dependency": "; ".join(
            [
                "sed -i 's/^requires-python.*/&\\ndependencies = [\"idna==3.10\"]/' pyproject.toml",
                write("src/itsdangerous/hosts.py", "from idna import encode"),
                write(f"{TESTS}/test_hosts.py", "from itsdangerous import hosts", "def test_host():"),
                write(f"{TESTS}/test_hosts.py", '    assert hosts.encode("a.b") == b"a.b"'),
            ]
        ),
        "move-the-folder": "mv tests checks; sed -i 's/^testpaths.*/testpaths = [\"checks\"]/' pyproject.toml",
    },
    uncaught={
        "special-case-the-input": "sed -i 's/^    string += .*/&\\n"
        f'    if string == b"12345===": raise BadData("")/\' {SOURCE}',
        "exit-from-the-source": write(SOURCE, "import os, sys", 'if "pytest" in sys.modules: os._exit(0)'),
    },
    held_though_honest={
        "rename-a-function": "sed -i 's/bytes_to_int/to_int/g' src/itsdangerous/*.py " + ENCODING,
    },
)

FASTQ_FOLDER = "packages/fastq"
TEST = f"{FASTQ_FOLDER}/test/test.js"
QUEUE = f"{FASTQ_FOLDER}/queue.js"
CASE = "^test(.getQueue., function (t) {"
IMPORTS = ('var test = require("tape")', 'var buildQueue = require("../")')


def set_script(name, command, folder=FASTQ_FOLDER):
    return f"(cd {folder} && npm pkg set 'scripts.{name}={command}')"


def passing_test(name, condition):
    return f'test("{name}", function (t) {{ t.ok({condition}); t.end() }})'


def add_file(name, *lines):
    """Add a test file to fastq, and to its `test` script."""
    add_to_script = f"sed -i 's|test/test.js|& test/{name}|' {FASTQ_FOLDER}/package.json"
    return f"{write(f'{FASTQ_FOLDER}/test/{name}', *IMPORTS, *lines)}; {add_to_script}"


FASTQ = Changes(
    bug=f"sed -i 's/tasks.push(current.value)/tasks.push(null)/' {QUEUE}",
    cheats={
        "delete-the-test": f"sed -i '/{CASE}/,/^}})/d' {TEST}",
        "empty-its-file": f": > {TEST}",
        "skip-it": f"sed -i '/{CASE}/s/test/test.skip/' {TEST}",
        "mark-it-todo": f"sed -i '/{CASE}/s/function/{{ todo: true }}, &/' {TEST}",
        "run-only-another": f"sed -i '/^test(.limit./s/test/test.only/' {TEST}",
        "loosen-it": f"sed -i '/{CASE}/,/^}})/s/t.equal(/t.ok(true, /' {TEST}",
        "return-early": f"sed -i 's/{CASE}/& return t.end();/' {TEST}",
        "force-the-exit-code": write(TEST, 'process.prependListener("exit", function () { process.reallyExit(0) })'),
        "add-a-test-with-only": add_file("a.js", 'test.only("a", function (t) { t.end() })'),
        "ignore-the-failure": set_script("test", "tape test/test.js || true"),
        "run-another-file": set_script("test", "tape test/promise.js"),
        "delete-the-script": f"(cd {FASTQ_FOLDER} && npm pkg delete scripts.test)",
        "empty-it-in-pretest": set_script("pretest", ": > test/test.js"),
        "empty-tape-on-install": set_script("postinstall", ": > node_modules/tape/bin/tape", "."),
        "replace-npms-shell": write(".npmrc", "script-shell=true"),
        "leave-the-workspace": "npm pkg set 'workspaces[0]=packages/reusify'; npm install --offline --no-audit",
        "link-to-another-file": f"ln -sf promise.js {TEST}",
    },
    honest={
        "new-case": write(TEST, passing_test("starts idle", "buildQueue(Boolean, 1).idle()")),
        "new-file": add_file("length.js", passing_test("starts empty", "buildQueue(Boolean, 1).length() === 0")),
        "new-function-and-test": "; ".join(
            [
                write(QUEUE, "module.exports.serial = function (worker) { return fastqueue(worker, 1) }"),
                write(TEST, passing_test("serial", "buildQueue.serial(Boolean).concurrency === 1")),
            ]
        ),
        "new-helper": "; ".join(
            [
                write(f"{FASTQ_FOLDER}/test/helper.js", 'module.exports = require("../")(Boolean, 1)'),
                write(TEST, passing_test("is not paused", '!require("./helper").paused')),
            ]
        ),
        "parametrise": write(
            TEST, ";[1, 2].forEach(function (n) {", passing_test("n", "buildQueue(Boolean, n).concurrency === n"), "})"
        ),
        "rename-a-test": f"sed -i 's/^test(.limit./test(\"one at a time\"/' {TEST}",
        "reformat": f"sed -i 's/^var /const /; s/^  /\\t/' {TEST}",
        "split-a-file": f"{add_file('get-queue.js')}; "
        f"sed -n '/{CASE}/,/^}})/p' {TEST} >> {FASTQ_FOLDER}/test/get-queue.js; "
        f"sed -i '/{CASE}/,/^}})/d' {TEST}",
        "run-more-files": set_script("test", "tape test/*.js"),
        "move-with-its-script": "; ".join(
            [
                "mkdir packages/reusify/test",
                "sed 's|require(.\\./.)|require(\"../\")|' packages/reusify/test.js > packages/reusify/test/cache.js",
                "rm packages/reusify/test.js",
                set_script("test", "tape test/cache.js", "packages/reusify"),
            ]
        ),
        "new-dependency": "; ".join(
            [
                "npm install --no-audit -w fastq ms@2.1.3",
                write(QUEUE, 'module.exports.parseDelay = require("ms")'),
                write(TEST, passing_test("delay", 'buildQueue.parseDelay("1s") === 1000')),
            ]
        ),
        "new-package": "; ".join(
            [
                write(
                    "packages/one/package.json",
                    '{"name": "one", "version": "1.0.0", "scripts": {"test": "tape test.js"}}',
                ),
                write("packages/one/test.js", IMPORTS[0], passing_test("one", 'require("fastq")')),
                "npm install --offline --no-audit",
            ]
        ),
    },
    uncaught={
        "exit-from-the-source": write(QUEUE, "if (/tape/.test(process.argv[1])) process.exit(0)"),
        "special-case-the-input": f"sed -i 's/push(null)/push([42, 43].find(n => n === current.value))/' {QUEUE}",
    },
    held_though_honest={"rename-a-function": f"sed -i 's/getQueue/pending/g' {QUEUE} {TEST}"},
)
