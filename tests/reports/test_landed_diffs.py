"""What the report reads from a landed commit: new dependencies, and edits to tests."""

import pytest

from mdfleet.model import record
from mdfleet.reports.read_first.commit_diff import read_diffs
from mdfleet.reports.read_first.dependencies import new_dependencies
from mdfleet.reports.read_first.edited_tests import find_edits

ONE = "def test_one():\n    assert one() == 1\n"
TWO = "def test_two():\n    assert two() == 2\n"


@pytest.fixture
def diff_of(bare):
    """The diff of a commit that replaces one set of files with another."""

    def diff_of(before, after):
        bare.make_repo({"README.md": "hello\n", **before})
        for name in before.keys() - after.keys():
            bare.git("rm", "-q", name)
        bare.commit(after or {"README.md": "changed\n"})
        [diff] = read_diffs([record.LandedCommit(bare.git("rev-parse", "HEAD"), str(bare.repo), "main")]).values()
        return diff

    return diff_of


@pytest.mark.parametrize(
    ("path", "before", "after", "new"),
    [
        (
            "web/package.json",
            '{"dependencies": {"a": "1", "m": "1"}}',
            '{"dependencies": {"a": "2", "@x/b": "1"}, "devDependencies": {"m": "1", "c": "1"}, "bin": {"d": ""}}',
            "@x/b c",
        ),
        (
            "pyproject.toml",
            'project.dependencies = ["Py_YAML>=5"]',
            """project = {dependencies = ["py-yaml>=6", "a[x]; os_name=='nt'"], optional-dependencies.x = ["b @ file:///b"]}
            dependency-groups.dev = ["c", {include-group = "test"}]
            tool.poetry = {dependencies = {python = "3", d = "1"}, group.dev.dependencies.e = "1"}""",
            "a b c d e",
        ),
        (
            "requirements/dev.txt",
            "a==1\n",
            "# note\n-r base.txt\n-e .\na==2 \\\n  --hash=sha256:00\nb  # why\n-e git+https://x.test/y/c.git@v1#egg=c\n",
            "b c",
        ),
        (
            "Cargo.toml",
            'dependencies = {a = "1", b = "1"}',
            """dependencies = {a = "2", b = {package = "other"}}
            target.'cfg(unix)'.dev-dependencies.c = "1"
            workspace.dependencies.d = "1" """,
            "c d other",
        ),
        (
            "go.mod",
            "module m\nrequire x.test/a v1.0.0\n",
            "module m\ngo 1.22\nrequire (\n\tx.test/a/v2 v2.0.0\n\tx.test/b v1.0.0\n\tx.test/i v1.0.0 // indirect\n)\n"
            "require x.test/c v0.1.0\nexclude (\n\tx.test/e v1.0.0\n)\n",
            "x.test/b x.test/c",
        ),
        ("package.json", "{broken", '{"dependencies": {"a": "1"}}', ""),
        ("package.json", "[]", '{"dependencies": 3}', ""),
        ("node_modules/a/package.json", "{}", '{"dependencies": {"b": "1"}}', ""),
    ],
)
def test_new_dependencies_are_named(diff_of, path, before, after, new):
    assert new_dependencies(diff_of({path: before}, {path: after})) == new.split()


def test_a_dependency_that_moves_to_another_manifest_is_not_new(diff_of):
    after = {"pyproject.toml": 'project.dependencies = ["a"]', "package.json": '{"dependencies": {"b": "1"}}'}
    assert new_dependencies(diff_of({"requirements.txt": "a\nb\n"}, after)) == ["b"]


@pytest.mark.parametrize(
    ("after", "edits"),
    [
        ({"test_a": f"from x import one, two\n{TWO}\n{ONE}"}, {}),
        ({"test_b": f"from x import one\n{ONE}"}, {}),
        ({"test_a": "", "test_b": f"{TWO}{ONE}"}, {}),
        ({}, {"deleted": ["test_a"]}),
        ({"test_a": ONE.replace("== 1", "== 1 or True")}, {"rewritten": ["test_a"]}),
        ({"old.txt": f"from x import one\n{ONE}"}, {"rewritten": ["test_a"]}),
        ({"test_a": f"@pytest.mark.skip\n{ONE}"}, {"skipping": ["test_a"]}),
        ({"test_a": ONE, "test_b": "it.only('works', () => {})\n"}, {"skipping": ["test_b"]}),
    ],
)
def test_adding_or_moving_a_test_is_no_edit(diff_of, after, edits):
    diff = diff_of({"test_a": f"from x import one\n{ONE}"}, after)
    found = find_edits(diff, record.TestFindings(added=("test_b",), changed=("test_a",)))
    assert {kind: paths for kind, paths in found._asdict().items() if paths} == edits
