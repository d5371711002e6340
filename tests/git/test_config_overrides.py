"""Whatever the user's git settings and attributes, an edit lands and untouched files do not."""

import pytest

from mdfleet.git.target import Target, TargetBusy
from support.worktree import WorktreeDriver

PLAIN, CRLF = "one\nout\n", "one\r\nout\r\n"
STRIP = "filter.f.clean=sed /out/d"

# The settings, the attributes, and the text of the files, which were committed before either applied.
CONFIGURATIONS = {
    "ignoreStat": (["core.ignoreStat=true"], "", PLAIN),
    "minimal stat": (["core.trustctime=false", "core.checkStat=minimal", "core.untrackedCache=true"], "", PLAIN),
    "split index": (["core.splitIndex=true", "feature.manyFiles=true"], "", PLAIN),
    "limited file system": (["core.fileMode=false", "core.symlinks=false", "core.ignoreCase=true"], "", PLAIN),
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
    driver = WorktreeDriver(fleet)
    driver.prepare()
    return driver


@pytest.mark.parametrize("row", CONFIGURATIONS)
def test_an_edit_lands_and_untouched_files_do_not(bare, row):
    driver = project(bare, *CONFIGURATIONS[row])
    worktree, repo = driver.worktree, driver.pool.repo
    driver.run("touch -t 200001010000 *.txt")  # Otherwise git might not read the files.
    assert not worktree.modified()
    assert driver.changed_paths() == []

    driver.run(EDIT)
    assert worktree.modified()
    assert driver.changed_paths() == ["edited.txt", "new.txt"]

    driver.run("git -c core.safecrlf=false add -A; git commit -qm Mine; echo last >> edited.txt")
    assert driver.changed_paths() == ["edited.txt", "new.txt"]

    tip = repo.scratch_commit("main^{tree}", ["main"], "The target moves on")
    bare.git("update-ref", "refs/heads/main", tip)
    assert worktree.rebase(tip, "Title") == []
    assert driver.changed_paths() == ["edited.txt", "new.txt"]

    target = Target(driver.pool, "main")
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
    driver = project(bare, [*CONFIGURATIONS["minimal stat"][0], *CONFIGURATIONS["limited file system"][0]])
    driver.run(script)
    work, _ = driver.worktree.save(None)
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
    driver = project(bare, *CONFIGURATIONS["text"])
    driver.run(script)
    assert driver.changed_paths() == work


def test_a_reused_worktree_follows_new_attributes(bare):
    driver = project(bare, attributes="eol=crlf")
    driver.finish()
    bare.commit({".gitattributes": ""})
    driver.prepare()
    assert (driver.worktree.path / "same.txt").read_bytes() == PLAIN.encode()


def test_a_landing_that_git_refuses_leaves_the_users_files_as_they_were(bare):
    driver = project(bare, *CONFIGURATIONS["text"])
    driver.run(f"{EDIT}; echo more >> same.txt")
    repo, target = driver.pool.repo, Target(driver.pool, "main")
    (bare.repo / "same.txt").write_text("mine\n")
    assert target.uncommitted()("same.txt")

    with pytest.raises(TargetBusy):
        target.advance(target.tip(), repo.scratch_commit(driver.worktree.snapshot(None).tree, ["main"], "Land"))

    assert (bare.repo / "edited.txt").read_bytes() == CRLF.encode()
    assert (bare.repo / "same.txt").read_text() == "mine\n"


def test_a_task_lands_under_several_such_settings_at_once(fleet):
    fleet.commit({"edited.txt": CRLF, "same.txt": CRLF})
    fleet.commit({".gitattributes": "*.txt text\n"})
    for setting in ("core.ignoreStat=true", *CONFIGURATIONS["safecrlf"][0]):
        fleet.git("config", *setting.split("="))
    fleet.drop("edits", EDIT, check="grep -q more edited.txt")
    fleet.run()
    assert fleet.git("show", "--format=", "--name-only").split() == ["edited.txt", "new.txt"]
