"""Which files are tasks, and how new tasks are named."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdfleet.model import names


@pytest.mark.parametrize("name", [".#a.md", "#a.md#", "~$a.md", "a.md~", ".a.md.swp", "a.md.tmp", "4913"])
def test_an_editors_file_is_ignored_silently(name):
    assert (names.task_id(name), names.why_ignored(name)) == (None, None)


@pytest.mark.parametrize("name", ["a (Ada's conflicted copy 2027-01-31).md", "a.markdown", "a\n.md", "\udcff.md"])
def test_any_other_file_that_never_runs_is_explained(name):
    assert names.task_id(name) is None
    assert names.why_ignored(name)


@given(st.text())
def test_any_title_gives_an_id_that_runs(title):
    made = names.new_id(title)
    assert names.task_id(f"{made}.md") == made
