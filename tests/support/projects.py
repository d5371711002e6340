"""For tests on projects with installed dependencies, such as a .venv or node_modules."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.real import skip_or_fail

TOOLS = Path(__file__).parents[2] / ".tools"
TOOL_FOLDERS = [Path(sys.executable).parent, TOOLS / "node/node_modules/.bin", TOOLS / "poetry/bin"]
# This is read at import, before a test replaces HOME.
RUSTUP_HOME = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))


def contents(*folders):
    """Map each file in the folders to its digest, and each symbolic link to its target."""
    found = {}
    for folder in folders:
        for path in _walk(folder):
            if path.is_symlink():
                found[path] = os.readlink(path)
            elif path.is_file():
                found[path] = hashlib.sha256(path.read_bytes()).hexdigest()
    return found


def _walk(folder):
    for parent, subfolders, files in os.walk(folder):
        for name in subfolders + files:
            yield Path(parent, name)


def require(fleet, *programs):
    """Put real tools on the fleet's PATH."""
    folder = fleet.root / "tools"
    folder.mkdir(exist_ok=True)
    fleet.env["PATH"] = f"{folder}{os.pathsep}{fleet.env['PATH']}"
    fleet.env["RUSTUP_HOME"] = RUSTUP_HOME
    for program in programs:
        found = shutil.which(program, path=os.pathsep.join([*map(str, TOOL_FOLDERS), os.environ["PATH"]]))
        if not found:
            skip_or_fail(f"{program} is not installed; see `make toolchains`")
        (folder / program).symlink_to(found)


def install(fleet, script, cwd=None):
    """Run a shell script as the user, with the network and whatever this machine needs to reach its registries."""
    done = subprocess.run(
        ["sh", "-ec", script], cwd=cwd or fleet.repo, env=os.environ | fleet.env, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"


def unpack_from_pypi(fleet, requirement):
    download = f"{sys.executable} -m pip download -q --no-deps --no-binary :all: -d sdist {requirement}"
    install(fleet, f"{download}; tar xf sdist/*.tar.gz --strip-components=1 -C '{fleet.repo}'", cwd=fleet.root)


def unpack_fastq_and_reusify(fleet):
    """fastq depends on reusify. Only their manifests are changed, to use the workspace's tools."""
    for name, version, tests in [("fastq", "1.17.1", "test/test.js"), ("reusify", "1.0.4", "test.js")]:
        folder = fleet.repo / "packages" / name
        folder.mkdir(parents=True)
        install(fleet, f"npm pack {name}@{version}; tar xf *.tgz --strip-components=1; rm *.tgz", cwd=folder)
        manifest = json.loads((folder / "package.json").read_text())
        manifest |= {"scripts": {"test": f"tape {tests}"}, "devDependencies": {}}
        (folder / "package.json").write_text(json.dumps(manifest))


def commit_all(fleet):
    install(fleet, "git init -q -b main; git add -A; git commit -q -m 'chore: start'")
