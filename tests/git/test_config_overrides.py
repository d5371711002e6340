"""Whatever the user's git settings and attributes, an edit lands and untouched files do not."""

import pytest

from mdfleet.git.target import Target, TargetBusy
from support.bench import Bench

PLAIN, CRLF = "one\nout\n", "one\r\nout\r\n"
STRIP = "filter.f.clean=sed /out/d"

# The settings, the attributes, and the text of the files, which were committed before either applied.
TABLE = {
    "ignoreStat": (["core.ignoreStat=true"], "", PLAIN),
    "hasty stat": (["core.trustctime=false", "core.checkStat=minimal", "core.untrackedCache=true"], "", PLAIN),
    "split index": (["core.splitIndex=true", "feature.manyFiles=true"], "", PLAIN),
    "poor file system": (["core.fileMode=false", "core.symlinks=false", "core.ignoreCase=true"], "", PLAIN),
    "sparse": (["core.sparseCheckout=true", "index.sparse=true"], "", PLAIN),
    "status and diff": (
        [
            *("status.showUntrackedFiles=no", "status.showStash=true", "status.branch=true", "status.renames=copies"),
            *("color.ui=always", "diff.ignoreSubmodules=all", "diff.autoRefreshIndex=false", "diff.external=false"),
        ],
        "",
        PLAIN,
    ),
    "autocrlf": (["core.autocrlf=true"], "", PLAIN),
    "safecrlf": (["core.autocrlf=input", "core.safecrlf=true"], "", CRLF),
    "text": ([], "text", CRLF),
    "eol": ([], "text eol=crlf", "one\r\nout\n"),
    "ident": ([], "ident", "$Id: from another system $\n"),
    "encoding": ([], "working-tree-encoding=ISO-8859-1", "café\n"),
    "wrong encoding": ([], "working-tree-encoding=ISO-8859-1", "日本\n"),
    "stripping filter": ([STRIP], "filter=f", PLAIN),
    "both filters": ([STRIP, "filter.f.smudge=sed s/one/One/"], "filter=f", PLAIN),
    "smudge alone": (["filter.f.smudge=sed s/one/One/"], "filter=f", PLAIN),
}
EDIT = "echo more >> edited.txt; printf 'new\\r\\n' > new.txt; touch same.txt"


def project(fleet, settings=(), attributes="", text=PLAIN):
    fleet.make_repo({"edited.txt": text, "same.txt": text, "run.sh": "one\n"})
    (fleet.repo / "link").symlink_to("same.txt")
    fleet.git("add", "link")
    fleet.commit({".gitattributes": f"*.txt {attributes}\n"})
    for setting in settings:
        fleet.git("config", *setting.split("=", 1))
    fleet.call("sh", "-ec", "rm *.txt; git checkout-index edited.txt same.txt")
    bench = Bench(fleet)
    bench.prepare()
    return bench


@pytest.mark.parametrize("row", TABLE)
def test_an_edit_lands_and_untouched_files_do_not(bare, row):
    bench = project(bare, *TABLE[row])
    worktree, repo = bench.worktree, bench.pool.repo
    bench.do("touch -t 200001010000 *.txt")  # Otherwise git might not read the files.
    assert not worktree.modified()
    assert bench.work() == []

    bench.do(EDIT)
    assert worktree.modified()
    assert bench.work() == ["edited.txt", "new.txt"]

    bench.do("git -c core.safecrlf=false add -A; git commit -qm Mine; echo last >> edited.txt")
    assert bench.work() == ["edited.txt", "new.txt"]

    tip = repo.scratch_commit("main^{tree}", ["main"], "The target moves on")
    bare.git("update-ref", "refs/heads/main", tip)
    assert worktree.rebase(tip, "Title") == []
    assert bench.work() == ["edited.txt", "new.txt"]

    target = Target(bench.pool, "main")
    assert not target.uncommitted()("edited.txt")
    assert target.advance(tip, repo.scratch_commit(worktree.snapshot(None).tree, [tip], "Land"))
    assert (bare.repo / "edited.txt").read_text(errors="replace").endswith("more\nlast\n")
    assert bare.git("diff-index", "--cached", "HEAD") == ""


@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ("git update-index --assume-unchanged run.sh; echo two >> run.sh", "M run.sh"),
        ("git update-index --skip-worktree run.sh; echo two >> run.sh", "M run.sh"),
        ("git update-index --skip-worktree run.sh; rm run.sh", "D run.sh"),
        ("git sparse-checkout set --no-cone /run.sh; echo two >> run.sh; touch new", "A new M run.sh"),
        ("cp -p run.sh $OUT/old; echo two > run.sh; touch -r $OUT/old run.sh", "M run.sh"),
        ("chmod +x run.sh", "M run.sh"),
        ("git update-index --chmod=+x run.sh", "M run.sh"),
        ("mv run.sh Run.sh", "A Run.sh D run.sh"),
        ("rm link; echo text > link", "T link"),
        ("rm link; git checkout link", ""),
    ],
)
def test_each_kind_of_change_is_seen(bare, script, changes):
    bench = project(bare, [*TABLE["hasty stat"][0], *TABLE["poor file system"][0]])
    bench.do(script)
    work, _ = bench.worktree.save(None)
    assert bare.git("diff", "--no-renames", "--name-status", f"{work}^", work).split() == changes.split()


@pytest.mark.parametrize(
    ("script", "work"),
    [
        ("printf 'one\\nout\\n' > edited.txt", ["edited.txt"]),
        ("echo '* text=auto' >> .gitattributes; touch *.txt", [".gitattributes"]),
        ("echo '* text=auto' >> .gitattributes; git add --renormalize .", [".gitattributes", "edited.txt", "same.txt"]),
    ],
)
def test_line_endings_change_when_the_agent_means_it(bare, script, work):
    bench = project(bare, *TABLE["text"])
    bench.do(script)
    assert bench.work() == work


def test_a_reused_worktree_follows_new_attributes(bare):
    bench = project(bare, attributes="eol=crlf")
    bench.finish()
    bare.commit({".gitattributes": ""})
    bench.prepare()
    assert (bench.worktree.path / "same.txt").read_bytes() == PLAIN.encode()


def test_a_landing_that_git_refuses_leaves_the_users_files_as_they_were(bare):
    bench = project(bare, *TABLE["text"])
    bench.do(f"{EDIT}; echo more >> same.txt")
    repo, target = bench.pool.repo, Target(bench.pool, "main")
    (bare.repo / "same.txt").write_text("mine\n")
    assert target.uncommitted()("same.txt")

    with pytest.raises(TargetBusy):
        target.advance(target.tip(), repo.scratch_commit(bench.worktree.snapshot(None).tree, ["main"], "Land"))

    assert (bare.repo / "edited.txt").read_bytes() == CRLF.encode()
    assert (bare.repo / "same.txt").read_text() == "mine\n"


def test_a_task_lands_under_several_such_settings_at_once(fleet):
    fleet.commit({"edited.txt": CRLF, "same.txt": CRLF})
    fleet.commit({".gitattributes": "*.txt text\n"})
    for setting in ("core.ignoreStat=true", *TABLE["safecrlf"][0]):
        fleet.git("config", *setting.split("="))
    fleet.drop("edits", EDIT, check="grep -q more edited.txt")
    fleet.run()
    assert fleet.git("show", "--format=", "--name-only").split() == ["edited.txt", "new.txt"]
