"""Finding where a branch of two commits went into the target, and what the target was before."""

import pytest

from mdfleet.git import merged
from mdfleet.git.repository import Repository

METHODS = {
    "merge": "git merge --no-ff --no-edit task",
    "squash": "git merge --squash task; git commit -m Squashed",
    "altered squash": "git merge --squash task; echo altered > a; git commit -a --no-edit -C task",
    "rebase": "git cherry-pick task^ task",
    "fast-forward": "git checkout task; git merge --no-edit main; git checkout main; git merge --ff-only task",
}


@pytest.mark.parametrize("method", METHODS)
def test_the_merge_is_found_among_other_commits(bare, method):
    fleet = bare.make_repo()
    repo = Repository(fleet.repo)
    start = fleet.git("rev-parse", "main")
    fleet.git("checkout", "-q", "-b", "task")
    fleet.commit({"a": "first\n"}, "First\n\nMdfleet-Claim: c0ffee-1")
    fleet.commit({"b": "second\n"}, "Second\n\nMdfleet-Claim: c0ffee-2")
    fleet.git("checkout", "-q", "main")
    fleet.commit({"earlier": "a colleague's\n"})
    before = fleet.git("rev-parse", "main")
    assert merged.find(repo, fleet.git("rev-parse", "task"), before) is None

    fleet.call("sh", "-ec", METHODS[method])
    commit = fleet.git("rev-parse", "main")
    fleet.commit({"a": "changed since\n"})

    assert merged.find(repo, fleet.git("rev-parse", "task"), fleet.git("rev-parse", "main")) == commit
    assert merged.target_before(repo, commit, start, "c0ffee") == before
