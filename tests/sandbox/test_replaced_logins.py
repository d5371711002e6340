"""The shared copy of a login that its program renews by renaming a new file over it."""

import pytest

from mdfleet.sandbox.replaced_logins import SharedLogin
from support.fleet import replace


@pytest.fixture
def own(tmp_path):
    (tmp_path / "auth.json").write_text('{"token": 1}')
    return tmp_path / "auth.json"


def copies(tmp_path):
    return list(tmp_path.glob("state/logins/*/shared/auth.json"))


def test_a_renewal_on_either_side_reaches_the_other_and_the_users_wins_a_tie(tmp_path, own):
    login = SharedLogin(tmp_path / "state", own)
    with login.in_use():
        (copy,) = copies(tmp_path)
        replace(copy, '{"token": 2}')
        login.sync()
        assert own.read_text() == '{"token": 2}' and own.stat().st_mode & 0o777 == 0o600

        replace(copy, '{"token": 3}')
        replace(own, '{"token": 4}')
        login.sync()
        assert own.read_text() == copy.read_text() == '{"token": 4}'

        own.unlink()
        login.sync()
        assert not copy.exists() and not own.exists()


def test_runs_share_one_copy_which_goes_with_the_last_of_them(tmp_path, own):
    with SharedLogin(tmp_path / "state", own).in_use():
        with SharedLogin(tmp_path / "state", own).in_use():
            (copy,) = copies(tmp_path)
        assert copy.exists()
        replace(copy, '{"token": 2}')

    assert own.read_text() == '{"token": 2}'
    assert not copies(tmp_path)


def test_a_link_or_a_broken_copy_does_not_reach_the_users_login(tmp_path, own):
    (tmp_path / "other.json").write_text('{"secret": 1}')
    login = SharedLogin(tmp_path / "state", own)
    with login.in_use():
        (copy,) = copies(tmp_path)
        copy.unlink()
        copy.symlink_to(tmp_path / "other.json")
        login.sync()
        copy.write_text("{")

    assert own.read_text() == '{"token": 1}'
    assert (tmp_path / "other.json").read_text() == '{"secret": 1}'
