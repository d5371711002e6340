"""`init --auto`: what it recognises, and what it leaves alone. tests/toolchains/ runs it with the real tools."""

import json
import tomllib

import pytest

from mdfleet.git.repository import Repository
from mdfleet.onboarding import auto_settings
from support.sandbox import require_sandbox

MAKE = {"Makefile": "test:\n\tsh lib/a.sh\n", "lib/a.sh": "true\n"}


def package(**keys):
    return json.dumps({"scripts": {"test": "node --test"}, **keys})


def written(fleet):
    return tomllib.loads((fleet.queue / "mdfleet.toml").read_text())


@pytest.mark.parametrize(
    ("files", "check", "setup"),
    [
        ({"pyproject.toml": "[dependency-groups]\ntests = ['pytest']", "uv.lock": ""},
         "uv run --no-sync python -m pytest -q", "uv sync --frozen --group tests"),
        ({"pyproject.toml": "[tool.poetry.group.qa.dependencies]\npytest = '*'", "poetry.lock": ""},
         "poetry run python -m pytest -q", "poetry install --no-interaction --with qa"),
        ({"package.json": package(), "package-lock.json": ""}, "npm run test", "npm ci"),
        ({"package.json": package(main="dist/a.js", scripts={"test": "t", "build": "tsc"}), "yarn.lock": ""},
         "yarn run build && yarn run test", "yarn install --frozen-lockfile"),
        ({"package.json": package(packageManager="yarn@4.1.0"), "yarn.lock": ""},
         "yarn run test", "yarn install --immutable"),
        ({"package.json": "{}", "pnpm-workspace.yaml": "", "pnpm-lock.yaml": "", "apps/a/package.json": package()},
         "pnpm -r --if-present run test", "pnpm install --frozen-lockfile"),
        ({"manage.py": "", "requirements.txt": "", "requirements/dev.txt": "", "requirements/tests.txt": ""},
         "python3 manage.py test", "python3 -m pip install -q -r requirements.txt -r requirements/tests.txt"),
        ({"go.mod": "", "tools/go.mod": ""}, "go test ./... && (cd tools && go test ./...)", "go mod download && (cd"),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo test --workspace --locked", "cargo fetch --locked"),
        ({"api/go.mod": "", "web/package.json": package(), "docs/package.json": package()},
         "(cd api && go test ./...) && (cd web && npm run test)",
         "(cd api && go mod download) && (cd web && npm install"),
    ],
)  # fmt: skip
def test_each_toolchain_is_recognised(bare, files, check, setup, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    bare.make_repo(files)
    proposed = auto_settings.propose(Repository(bare.repo), "main", {}).settings
    assert proposed["check"] == check and proposed["setup"].startswith(setup)
    assert proposed["setup_inputs"] and proposed["allow"]


@pytest.mark.parametrize(("prepare", "is_skipped"), [("tsc", False), ("husky install", True)])
def test_an_install_that_builds_is_never_skipped(bare, prepare, is_skipped):
    bare.make_repo({"package.json": package(main="dist/a.js", scripts={"test": "t", "prepare": prepare})})
    assert ("setup_inputs" in auto_settings.propose(Repository(bare.repo), "main", {}).settings) == is_skipped


def test_it_writes_shows_and_proves_and_a_second_time_changes_nothing(bare):
    require_sandbox()
    bare.make_repo(MAKE)
    output = bare.cli("init", "--auto").stdout
    assert written(bare).items() >= {"check": "make test", "hooks": True, "sandbox": True}.items()
    assert written(bare)["test_changes"] == "hold"
    assert 'check = "make test"' in output and "the check reads the commit" in output
    assert bare.git("status", "--porcelain", cwd=bare.queue) == ""

    before = written(bare)
    assert "No setting is missing" in bare.cli("init", "--auto").stdout
    assert written(bare) == before


@pytest.mark.slow
def test_it_upgrades_an_old_queue_and_keeps_every_key_that_is_set(fleet):
    fleet.commit({"package.json": package()})
    missing = "allow, hooks, max_file_size, max_new_files, test_changes"
    assert f"recommended, and not set: {missing}" in fleet.cli("doctor", "--quick").stdout
    own = {"check": "", "setup": "true", "Max-File-Size": "1GB", "hooks": False, "sandbox": False}
    own["test_changes"] = "report"
    fleet.configure(**own)
    fleet.cli("init", "--auto")

    assert written(fleet).items() >= own.items()
    assert "npm" in written(fleet)["allow"] and not written(fleet).keys() & {"setup_inputs", "max_file_size"}
    assert "recommended" not in fleet.cli("doctor", "--quick").stdout


def test_a_failed_proof_is_an_error(bare):
    bare.make_repo(MAKE | {"Makefile": "test:\n\ttrue\n"})
    assert "still passes" in bare.cli("init", "--auto", code=1).stdout


@pytest.mark.parametrize(
    ("flags", "target", "message"),
    [((), "feature", "not the repository's main"), (["--auto"], "main", "You are on feature")],
)
def test_a_feature_branch_is_mentioned_whether_or_not_it_is_the_target(bare, flags, target, message):
    bare.make_repo().git("checkout", "-qb", "feature")
    done = bare.cli("init", *flags)
    assert written(bare)["target"] == target and message in done.stdout + done.stderr


def test_in_the_central_queue_the_settings_are_the_repositorys_own(bare):
    bare.make_repo(MAKE).cli("init", "--global", "--auto")
    settings = bare.json("config", "show")
    assert settings["check"] is None and settings["repos"][str(bare.repo)]["check"] == "make test"
