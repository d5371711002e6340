"""Compiled modules do not outlast the folders of their sources."""


def test_an_idle_supervisor_deletes_the_bytecode_of_folders_that_are_gone(fleet):
    script = """
        export PYTHONPYCACHEPREFIX="${PWD%/*}/bytecode"
        cd "$OUT"; mkdir stays goes; touch stays/m.py goes/m.py
        python3 -m py_compile "$OUT/stays/m.py" "$OUT/goes/m.py"; rm -r goes
    """
    fleet.drop("tests", script)
    fleet.run()
    assert [file.parent.name for file in fleet.home.glob("worktrees/*/bytecode/**/m.*.pyc")] == ["stays"]
