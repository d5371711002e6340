"""The `max_checks` that `init --auto` suggests."""

import shlex
import tomllib

import pytest

from mdfleet.config.settings import Settings
from mdfleet.onboarding.max_checks import Machine, suggest

GB = 2**30
LAPTOP = Machine(8, 16 * GB)


@pytest.mark.parametrize(
    ("check", "machine", "count"),
    [
        ("python -m pytest -q", Machine(2, 8 * GB), 1),
        ("python -m pytest -q", Machine(4, 8 * GB), 2),
        ("python -m pytest -q", LAPTOP, 4),
        ("uv run --no-sync python -m pytest -q", Machine(64, 256 * GB), 4),
        ("python -m pytest -q", Machine(16, int(3.8 * GB)), 2),
        ("python -m pytest -n auto", LAPTOP, 2),
        ("python -m pytest -q && npm run test", LAPTOP, 2),
        ("cargo test --workspace", LAPTOP, 2),
        ("./unknown.sh", Machine(1, GB), 1),
    ],
)
def test_the_number_follows_the_cores_the_memory_and_the_check(tmp_path, check, machine, count):
    finding = suggest(tmp_path, Settings(check=check), machine)

    assert finding.message.startswith(f"max_checks = {count}")
    if count > 1:
        assert "port or a database" in finding.message and "likely here" not in finding.message
        assert finding.fix.endswith(f"mdfleet config set max_checks={count}")


def test_pytest_that_is_configured_to_run_in_parallel_gets_fewer(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.pytest.ini_options]\naddopts = ["-n", "auto"]\n')

    assert suggest(tmp_path, Settings(check="pytest"), LAPTOP).message.startswith("max_checks = 2")


@pytest.mark.parametrize(("check", "sign"), [("pytest", "compose.yaml"), ("docker run tests", "`docker` in the check")])
def test_a_sign_of_a_shared_server_is_named(tmp_path, check, sign):
    (tmp_path / "compose.yaml").touch()

    assert f"likely here, because of {sign}" in suggest(tmp_path, Settings(check=check), LAPTOP).message


@pytest.mark.parametrize("keys", [{}, {"check": "pytest", "max_checks": 1}, {"check": "pytest", "runner": "ray"}])
def test_nothing_is_suggested_where_there_is_nothing_to_choose(tmp_path, keys):
    assert suggest(tmp_path, Settings(**keys), LAPTOP) is None


def test_the_suggested_command_works_for_a_repository_of_the_central_queue(bare):
    bare.make_repo().cli("init", "--global")
    finding = suggest(bare.repo, Settings(check="pytest"), LAPTOP, key=f'repos."{bare.repo}".max_checks')
    bare.cli(*shlex.split(finding.fix.partition(": mdfleet ")[2]))

    assert bare.json("config", "show")["repos"][str(bare.repo)]["max_checks"] == 4


def test_init_only_suggests_it_and_keeps_the_users_value(fleet):
    def written():
        return tomllib.loads((fleet.queue / "mdfleet.toml").read_text()).get("max_checks")

    fleet.commit({"lib/a.sh": "true\n"})
    fleet.configure(check="sh lib/*.sh", sandbox=False)
    assert "max_checks = " in fleet.cli("init", "--auto").stdout
    assert written() is None

    fleet.cli("config", "set", "max_checks=7")
    assert "max_checks = " not in fleet.cli("init", "--auto").stdout
    assert written() == 7
