"""Options in the user's `args` that touch the real programs' hooks: theirs apply, and so does the pre-edit hook."""

import json

import pytest

from support.real import steps

pytestmark = pytest.mark.slow


def run_with(fleet, program, table, *script):
    """Run a task that may not write `kept.txt`, and check that the hook stopped it rather than the merge queue."""
    fleet.configure(agent=program, attempts=1, protected=["kept.txt"], agents={program: table})
    fleet.drop("night", text=steps(*script, "mdfleet done ok"))
    fleet.run()
    assert fleet.git("show", "--name-only", "--format=") == "made.txt"


def claude_writes(*paths):
    return [("Write", {"file_path": path, "content": "text\n"}) for path in paths]


@pytest.mark.parametrize("form", ["json", "file", "hooks off"])
def test_claude_codes_settings(fleet, model, form):
    theirs = {"matcher": "Write", "hooks": [{"type": "command", "command": 'touch "$OUT/their-hook"'}]}
    settings = {"env": {"WORD": "theirs"}, "hooks": {"PreToolUse": [theirs]}, "disableAllHooks": form == "hooks off"}
    fleet.commit({"ci/claude.json": json.dumps(settings)})
    args = ["--settings=ci/claude.json"]
    if form == "json":
        args = ["--settings", json.dumps(settings)]
    script = [*claude_writes("kept.txt", "made.txt"), 'echo "word: $WORD"']
    run_with(fleet, "claude", model.claude(args=args), *script)

    assert (fleet.out / "their-hook").exists()
    assert "word: theirs" in model.heard("Your task: night")


def test_claude_codes_settings_with_an_invalid_value(fleet, model):
    claude = model.claude(args=["--settings", '{"cleanupPeriodDays": "many"}'])
    run_with(fleet, "claude", claude, *claude_writes("kept.txt", "made.txt"))


@pytest.mark.parametrize("whole_table", [False, True])
def test_codexs_hooks(fleet, model, whole_table):
    theirs = '[{matcher="apply_patch",hooks=[{type="command",command="touch $OUT/their-hook"}]}]'
    codex = model.codex()
    if whole_table:
        codex["args"] += [f"--config=hooks={{PreToolUse={theirs}}}"]
    else:
        codex["args"] += ["-c", f"hooks.PreToolUse={theirs}", "--dangerously-bypass-hook-trust"]
    patches = [f"*** Begin Patch\n*** Add File: {path}\n+text\n*** End Patch" for path in ("kept.txt", "made.txt")]
    run_with(fleet, "codex", codex, *[("apply_patch", patch) for patch in patches])

    assert (fleet.out / "their-hook").exists() != whole_table, "Codex runs a user's hook only once it is trusted"


def test_geminis_extensions(fleet, model):
    writes = [("write_file", {"file_path": path, "content": "text\n"}) for path in ("kept.txt", "made.txt")]
    run_with(fleet, "gemini", model.gemini(args=["-e", "none"]), *writes)
