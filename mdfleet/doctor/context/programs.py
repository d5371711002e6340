"""What each agent program loads before its first turn, when it starts at the top of a worktree.

The functions follow the programs' documentation. Whatever is loaded on demand, such as a subfolder's instructions,
is left out.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mdfleet.agents.protocol import config_folder
from mdfleet.doctor.context.collector import ContextCollector

_CODEX_MAX_BYTES = 32 * 1024


def _collect_claude(context: ContextCollector) -> None:
    user = config_folder(context.env, "CLAUDE_CONFIG_DIR", ".claude")
    project = context.root / ".claude"
    user_settings = context.read_settings(user / "settings.json")
    project_settings = context.read_settings(project / "settings.json")
    local_settings = context.read_settings(project / "settings.local.json")

    context.import_depth = 4
    context.deduplicates_files = True
    context.strips_comments = True
    context.hides_manual_skills = True
    enabled_plugins: dict[str, Any] = {}
    for settings in (user_settings, project_settings, local_settings):
        context.excluded_patterns += _strings(settings.get("claudeMdExcludes"))
        enabled_plugins |= _table(settings, "enabledPlugins")

    _add_claude_instructions(context, user, user_settings)
    _add_claude_skills(context, user)
    _add_claude_skills(context, project)
    installed = _table(context.read_settings(user / "plugins/installed_plugins.json"), "plugins")
    for key, install in installed.items():
        if isinstance(install, list) and install:
            install = install[0]
        folder = _lookup(install, "installPath")
        if enabled_plugins.get(key) and isinstance(folder, str):
            _add_claude_skills(context, Path(folder), plugin=key.partition("@")[0])


def _add_claude_instructions(context: ContextCollector, user: Path, user_settings: Mapping[str, Any]) -> None:
    context.add_instructions(user / "CLAUDE.md")
    context.add_rules(user / "rules")

    # Claude Code looks in every folder above the worktree. By default, the home folder is one of them.
    folders = [*reversed(context.root.parents), context.root]
    claude_files = []
    for folder in folders:
        claude_files += [folder / "CLAUDE.md", folder / ".claude/CLAUDE.md", folder / "CLAUDE.local.md"]
    for path in claude_files:
        context.add_instructions(path)
    for folder in folders:
        context.add_rules(folder / ".claude/rules")

    personal_files = (user / "CLAUDE.md", context.home / ".claude/CLAUDE.md")
    has_claude_md = any(context.view.read_text(path) for path in claude_files if path not in personal_files)
    if _claude_reads_agents_md(user_settings, has_claude_md):
        for folder in folders:
            context.add_instructions(folder / "AGENTS.md")
            context.add_instructions(folder / ".claude/AGENTS.md")


def _claude_reads_agents_md(user_settings: Mapping[str, Any], has_claude_md: bool) -> bool:
    mode = None
    for key, config in _table(user_settings, "pluginConfigs").items():
        if "agents-md@" in key:
            mode = _lookup(config, "options", "instructionFiles")
            break
    if mode == "claude-md-and-agents-md":
        return True
    return mode != "claude-md" and not has_claude_md


def _add_claude_skills(context: ContextCollector, folder: Path, plugin: str | None = None) -> None:
    context.add_skills(folder / "skills", plugin)
    context.add_descriptions(folder / "commands", "command", plugin)
    context.add_descriptions(folder / "agents", "subagent", plugin)


def _collect_codex(context: ContextCollector) -> None:
    user = config_folder(context.env, "CODEX_HOME", ".codex")
    config = context.read_settings(user / "config.toml")
    max_bytes = config.get("project_doc_max_bytes")
    if not isinstance(max_bytes, int):
        max_bytes = _CODEX_MAX_BYTES

    names = ["AGENTS.override.md", "AGENTS.md"]
    context.add_first([user / name for name in names])
    names += _strings(config.get("project_doc_fallback_filenames"))
    context.add_first([context.root / name for name in names], max_bytes)

    for folder in (context.root / ".agents", context.root / ".codex", context.home / ".agents", user):
        context.add_skills(folder / "skills", unique_names=False)
    for key, plugin in _table(config, "plugins").items():
        name, _, marketplace = key.partition("@")
        cache = user / "plugins/cache" / marketplace / name
        versions = context.view.list_folder(cache)
        if versions and _lookup(plugin, "enabled") is not False:
            context.add_skills(cache / versions[-1] / "skills", plugin=name)


def _collect_gemini(context: ContextCollector) -> None:
    context.import_depth = 5
    home = Path(context.env.get("GEMINI_CLI_HOME") or context.home)
    user = home / ".gemini"

    def configured_names(folder: Path) -> list[str]:
        return _strings(_lookup(context.read_settings(folder / "settings.json"), "context", "fileName"))

    names = configured_names(context.root / ".gemini") or configured_names(user) or ["GEMINI.md"]
    for folder in (user, context.root):
        for name in names:
            context.add_instructions(folder / name)
    for folder in (context.root, home):
        context.add_skills(folder / ".agents/skills")
        context.add_skills(folder / ".gemini/skills")

    for extension in context.view.list_folder(user / "extensions"):
        folder = user / "extensions" / extension
        manifest = context.read_settings(folder / "gemini-extension.json")
        if manifest:
            for name in _strings(manifest.get("contextFileName")) or ["GEMINI.md"]:
                context.add_instructions(folder / name, plugin=extension)
            context.add_skills(folder / "skills", plugin=extension)


def _collect_opencode(context: ContextCollector) -> None:
    def is_disabled(feature: str) -> bool:
        """Whether a variable turns off this part of opencode's reading of Claude Code's files."""
        return any(
            context.env.get(f"OPENCODE_DISABLE_CLAUDE_CODE{suffix}") in ("1", "true") for suffix in ("", feature)
        )

    user = config_folder(context.env, "XDG_CONFIG_HOME", ".config") / "opencode"
    user_files = [user / "AGENTS.md"]
    if not is_disabled("_PROMPT"):
        user_files.append(context.home / ".claude/CLAUDE.md")
    context.add_first(user_files)
    project_files = [context.root / "AGENTS.md"]
    if not is_disabled(""):
        project_files.append(context.root / "CLAUDE.md")
    context.add_first(project_files)

    for folder in (user, context.root):
        for config in (folder / "opencode.json", folder / "opencode.jsonc"):
            for pattern in _strings(context.read_settings(config).get("instructions")):
                context.add_matching(pattern, via=config)

    context.add_skills(context.root / ".opencode/skills")
    context.add_skills(user / "skills")
    for folder in (context.root, context.home):
        context.add_skills(folder / ".agents/skills")
        if not is_disabled("_SKILLS"):
            context.add_skills(folder / ".claude/skills")


def _collect_agy(context: ContextCollector) -> None:
    user = context.home / ".gemini"
    for path in (user / "GEMINI.md", context.root / "AGENTS.md", context.root / "GEMINI.md"):
        context.add_instructions(path)
    for folder in (context.root / ".agents", context.root / ".agent"):
        context.add_rules(folder / "rules")
        context.add_skills(folder / "skills")
    for folder in (user / "config", user / "antigravity-cli"):
        context.add_skills(folder / "skills")
        for name in context.view.list_folder(folder / "plugins"):
            context.add_skills(folder / "plugins" / name / "skills", plugin=name)


COLLECT_BY_AGENT_TYPE: Mapping[str, Callable[[ContextCollector], None]] = {
    "claude": _collect_claude,
    "codex": _collect_codex,
    "gemini": _collect_gemini,
    "opencode": _collect_opencode,
    "agy": _collect_agy,
}


# A program's settings may hold values of any type. The functions below treat a value of the wrong type as missing.


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def _table(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    value = settings.get(key)
    return value if isinstance(value, dict) else {}


def _strings(value: Any) -> list[str]:
    if not isinstance(value, list):
        value = [value]
    return [item for item in value if isinstance(item, str) and item]
