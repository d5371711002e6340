"""The main path, from a dropped task file to a landed commit."""


def test_a_dropped_file_becomes_a_checked_commit(fleet):
    fleet.configure(check='git rev-parse HEAD >> "$OUT/checked"')
    fleet.start()
    fleet.drop("hello", 'echo hi > hello.txt; mdfleet done "Said hi"')
    fleet.until("hello", "done")

    commit = fleet.git("rev-parse", "HEAD")
    assert (fleet.out / "checked").read_text().split() == [commit]
    assert (fleet.repo / "hello.txt").read_text() == "hi\n"
    assert fleet.git("status", "--porcelain") == ""
    assert fleet.landed() == ["hello"]
    assert fleet.task("hello")["commit"] == commit
    evidence = fleet.text("hello").partition("## Evidence")[2]
    for fact in ("Said hi", commit, "`hello.txt`", "passed", "Time:", "Cost: unknown"):
        assert fact in evidence
