import pytest

from mdfleet.config.layout import Layout
from mdfleet.store.board import Board


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.setenv("MDFLEET_HOME", str(tmp_path / "home"))
    for folder in ("todo", ".git/mdfleet"):
        (tmp_path / "queue" / folder).mkdir(parents=True)
    for name in (".git/HEAD", ".gitattributes", "mdfleet.toml"):
        (tmp_path / "queue" / name).touch()
    return Board(Layout(tmp_path / "queue"))
