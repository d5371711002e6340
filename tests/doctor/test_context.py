"""What `mdfleet doctor` says that each program loads, from a real repository and a scratch home."""

import json

import pytest

from mdfleet.doctor.context import report
from mdfleet.doctor.context.audit import LoadedSource, Repeat, audit_accounts, estimate_tokens
from mdfleet.doctor.inventory import Inventory

RULE = "Never commit generated files; run the generator in the build instead."


@pytest.fixture
def home(fleet):
    return fleet.root / "home"


@pytest.fixture
def audit(fleet, monkeypatch):
    def audit_agent(agent, env=None, **table):
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.chdir(fleet.repo)
        fleet.configure(agent=agent, agents={agent: {"env": env or {}, **table}})
        found = [audit for audit in audit_accounts(Inventory(fleet.out)) if audit.agent == agent]
        return found if "accounts" in table else found[0]

    return audit_agent


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))


def link(fleet, name, target):
    (fleet.repo / name).parent.mkdir(exist_ok=True)
    (fleet.repo / name).symlink_to(target)
    fleet.git("add", name)
    fleet.git("commit", "-qm", "Link")


def skill(name, description="Does a thing.", more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n" + "A long body. " * 500


def paths(audit):
    return [source.path for source in audit.sources]


def flaws(audit):
    """The findings after the first, which is the total."""
    return [(finding.level, finding.message) for finding in report.findings([audit], name_repos=False)][1:]


def test_claude_follows_imports_four_levels_deep_but_not_in_code_or_comments(fleet, home, audit):
    text = "@docs/1.md @~/mine.md ada@README.md `@README.md`\n```\n@README.md\n```\n<!-- @README.md -->\n@no/such @docs"
    fleet.commit({"CLAUDE.md": text, **{f"docs/{n}.md": f"@{n + 1}.md @../CLAUDE.md" for n in range(1, 7)}})
    write(home, {"mine.md": "x" * 400})

    found = audit("claude")

    assert paths(found) == ["CLAUDE.md", "docs/1.md", "docs/2.md", "docs/3.md", "docs/4.md", "~/mine.md"]
    assert found.sources[-1] == LoadedSource("~/mine.md", "import", 100, "CLAUDE.md", None)
    assert found.tokens == sum(source.tokens for source in found.sources)
    assert found.twice == []


def test_a_run_sees_the_target_and_copied_files_and_not_the_checkout(fleet, audit):
    fleet.commit({"CLAUDE.md": "@notes.md\n".ljust(40)})
    write(fleet.repo, {"CLAUDE.md": "x" * 9000, "CLAUDE.local.md": "Mine.", "notes.md": "Notes."})
    write(fleet.repo, {".claude/skills/new/SKILL.md": skill("new")})

    found = audit("claude")
    assert (paths(found), found.tokens) == (["CLAUDE.md"], 10)
    assert found.not_in_worktree == ["notes.md", "CLAUDE.local.md", ".claude/skills/new/SKILL.md"]

    fleet.configure(copy=["*.md", ".claude"])
    found = audit("claude")
    assert (len(found.sources), found.sources[0].tokens, found.not_in_worktree) == (4, 10, [])


def test_rules_skills_and_enabled_plugins_count_only_what_is_always_loaded(fleet, home, audit):
    fleet.commit(
        {
            ".claude/rules/deep/always.md": "Always.",
            ".claude/rules/sometimes.md": "---\npaths:\n  - src/**\n---\nOnly there.",
            ".claude/rules/excluded.md": "Not for me.",
            ".claude/skills/ship/SKILL.md": skill("ship", "Use when: it is time."),
            ".claude/skills/manual/SKILL.md": skill("manual", more="disable-model-invocation: true\n"),
        }
    )
    plugins = {f"{name}@shop": [{"installPath": str(home / name)}] for name in ("on", "off")}
    settings = {"enabledPlugins": {"on@shop": True, "off@shop": False}, "claudeMdExcludes": ["**/excluded.md"]}
    write(home, {".claude/settings.json": settings, ".claude/plugins/installed_plugins.json": {"plugins": plugins}})
    write(home, {"on/skills/a/SKILL.md": skill("a"), "on/agents/b.md": skill("b"), "off/skills/c/SKILL.md": skill("c")})

    found = audit("claude")

    assert [(source.kind, source.tokens, source.plugin) for source in found.sources] == [
        ("rule", 2, None),
        ("skill", len("ship: Use when: it is time.") // 4 + 1, None),
        ("skill", 4, "on"),
        ("subagent", 4, "on"),
    ]


def test_each_account_has_its_own_folder_and_the_home_above_the_worktree_counts_too(fleet, home, audit, monkeypatch):
    monkeypatch.setenv("MDFLEET_HOME", str(home / ".mdfleet"))
    write(home, {".claude/CLAUDE.md": f"# Mine\n\n{RULE}\n", "work/CLAUDE.md": f"- {RULE}\n- Be kind.\n"})
    accounts = [{"name": "a"}, {"name": "b"}, {"name": "work", "env": {"CLAUDE_CONFIG_DIR": "~/work"}}]

    usual, work = audit("claude", accounts=accounts)

    assert (usual.accounts, paths(usual), usual.twice) == (("claude/a", "claude/b"), ["~/.claude/CLAUDE.md"], [])
    assert work.twice == [Repeat("~/work/CLAUDE.md", "~/.claude/CLAUDE.md", False, estimate_tokens(RULE))]


def test_a_file_reached_twice_counts_twice_unless_the_program_deduplicates_it(fleet, audit):
    fleet.commit({"AGENTS.md": RULE, "CLAUDE.md": "@AGENTS.md"})
    link(fleet, "GEMINI.md", "AGENTS.md")
    link(fleet, ".claude/CLAUDE.md", "../GEMINI.md")
    link(fleet, "CLAUDE.local.md", "CLAUDE.local.md")
    size = estimate_tokens(RULE)

    claude, agy = audit("claude"), audit("agy")

    assert claude.twice == [Repeat("AGENTS.md (from CLAUDE.md)", ".claude/CLAUDE.md", True, 0)]
    assert paths(claude) == ["CLAUDE.md", "AGENTS.md"]
    assert agy.tokens == 2 * size
    assert flaws(agy) == [("warning", f"agy loads one file twice (about {size} tokens), as AGENTS.md and GEMINI.md")]


def test_claude_reads_agents_md_only_where_there_is_no_claude_md(fleet, audit):
    fleet.commit({"AGENTS.md": "For all."})
    assert paths(audit("claude")) == ["AGENTS.md"]
    assert "gemini does not read AGENTS.md" in flaws(audit("gemini"))[0][1]
    fleet.commit({"CLAUDE.md": "For one."})
    assert paths(audit("claude")) == ["CLAUDE.md"]


def test_codex_takes_one_file_a_folder_with_no_imports_up_to_its_limit(fleet, home, audit):
    fleet.commit({"AGENTS.md": "@README.md " + "x" * 50_000, ".agents/skills/a/SKILL.md": skill("a")})
    write(home, {"c/AGENTS.md": "Hidden.", "c/AGENTS.override.md": "Wins.", ".agents/skills/a/SKILL.md": skill("a")})

    found = audit("codex", env={"CODEX_HOME": "~/c"})

    assert paths(found)[:2] == ["~/c/AGENTS.override.md", "AGENTS.md"]
    assert [source.tokens for source in found.sources] == [2, 8192, 4, 4]
    assert flaws(found) == [("warning", "codex reads only the first 32,768 bytes of AGENTS.md")]


def test_gemini_takes_the_names_in_its_settings_and_its_extensions(fleet, home, audit):
    fleet.commit({"AGENTS.md": "@./a.md @./a.md", "a.md": RULE, "GEMINI.md": "Unread."})
    write(home / ".gemini", {"settings.json": '{"context": {"fileName": ["AGENTS.md"], /* ours */ }}'})
    write(home / ".gemini/extensions/x", {"gemini-extension.json": {"name": "x"}, "GEMINI.md": "An extension."})

    found = audit("gemini")

    assert paths(found) == ["AGENTS.md", "a.md", "a.md", "~/.gemini/extensions/x/GEMINI.md"]
    assert [(repeat.same_file, repeat.tokens) for repeat in found.twice] == [(True, estimate_tokens(RULE))]


def test_opencode_falls_back_on_claudes_files_and_loads_the_files_that_its_settings_list(fleet, home, audit):
    config = json.dumps({"instructions": ["docs/*.md", "CLAUDE.md", "https://example.com/rules.md"]})
    fleet.commit({"CLAUDE.md": "Ours.", "opencode.json": config, "docs/a.md": "A.", "docs/b.txt": "B."})
    write(home, {".claude/CLAUDE.md": "Mine."})

    assert paths(audit("opencode")) == ["~/.claude/CLAUDE.md", "CLAUDE.md", "docs/a.md"]
    assert "~/.claude/CLAUDE.md" not in paths(audit("opencode", env={"OPENCODE_DISABLE_CLAUDE_CODE": "1"}))


def test_odd_files_do_not_stop_the_audit(fleet, home, audit):
    fleet.commit({"CLAUDE.md": f"@logo.png @{'x' * 5000} @/ @~/", "logo.png": "\0PNG"})
    fleet.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},CLAUDE.local.md")  # This is a submodule.
    fleet.git("commit", "-qm", "Add a submodule")
    write(home / ".claude", {"settings.json": {"enabledPlugins": 3, "claudeMdExcludes": [7, "{"]}})
    write(home / ".claude", {"plugins/installed_plugins.json": "{", "skills/a/SKILL.md": "---\n- [\n---\n"})
    (home / ".claude/rules").mkdir()
    (home / ".claude/rules/loop").symlink_to(".")

    assert paths(audit("claude")) == ["CLAUDE.md", "~/.claude/skills/a/SKILL.md"]


def test_the_command_shows_a_heavy_context_with_its_parts_and_the_method(fleet):
    fleet.commit({"CLAUDE.md": "@big.md", "big.md": "x" * 48_000})
    fleet.configure(agents={"claude": {"command": ["false"]}})

    text, audited = fleet.cli("doctor").stdout, fleet.json("doctor")["context"]

    assert "warning  claude: each run loads about 12.0k tokens" in text
    assert "12.0k  big.md (from CLAUDE.md)" in text
    assert audited["method"] in text and audited["audits"][0]["tokens"] == 12_002
