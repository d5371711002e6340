"""Reading and copying conversations in folders that a sandboxed run can write to."""

import os

import pytest

from mdfleet.agents import transcript
from support.sandbox import write_files

PATTERN = "sessions/*/talk.jsonl"


@pytest.fixture
def top(tmp_path):
    write_files(tmp_path, {"one/sessions/day/talk.jsonl": '{"said": 1}\n', "private/talk.jsonl": '{"key": 1}\n'})
    return tmp_path


def test_neither_a_link_nor_a_pipe_is_read_or_copied(top):
    path = top / "one/sessions/day/talk.jsonl"
    assert list(transcript.Transcript(path).new_records()) == [{"said": 1}]
    (top / "one/sessions/linked").symlink_to(top / "private")

    for replace in (os.mkfifo, lambda path: path.symlink_to(top / "private/talk.jsonl")):
        path.unlink()
        replace(path)
        assert list(transcript.Transcript(path).new_records()) == []
        assert not transcript.copy(PATTERN, top / "one", top / "two")
    assert not transcript.copy("sessions/../../private/talk.jsonl", top / "one", top / "two/deep")
    assert not (top / "two").exists()


@pytest.mark.parametrize(("link", "is_copied"), [("day", False), ("day/talk.jsonl", True)])
def test_a_copy_is_not_written_through_a_link(top, link, is_copied):
    path = top / "two/sessions" / link
    path.parent.mkdir(parents=True)
    path.symlink_to(top / link.replace("day", "private"))

    assert transcript.copy(PATTERN, top / "one", top / "two") == is_copied
    assert (top / "private/talk.jsonl").read_text() == '{"key": 1}\n'


def test_the_user_may_keep_the_whole_folder_elsewhere(top):
    (top / "two").mkdir()
    (top / "disk").mkdir()
    (top / "two/sessions").symlink_to(top / "disk")

    assert transcript.copy(PATTERN, top / "one", top / "two")
    assert (top / "disk/day/talk.jsonl").read_text() == '{"said": 1}\n'
