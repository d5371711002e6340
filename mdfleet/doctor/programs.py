"""What each agent program loads before its first turn, when it starts at the top of a worktree.

These follow the programs' documentation. What they load on demand, like a subfolder's instructions, is left out.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mdfleet.agents.protocol import config_folder
from mdfleet.doctor.loader import Loader

_CODEX_MAX_BYTES = 32 * 1024


def claude(load: Loader) -> None:
    load.hops, load.merges, load.keeps_comments, load.hides_manual_skills = 4, True, False, True
    user, project = config_folder(load.env, "CLAUDE_CONFIG_DIR", ".claude"), load.root / ".claude"
    layers = [
        load.settings(p) for p in (user / "settings.json", project / "settings.json", project / "settings.local.json")
    ]
    load.excluded = [pattern for layer in layers for pattern in _strings(layer.get("claudeMdExcludes"))]
    load.instructions(user / "CLAUDE.md")
    load.rules(user / "rules")
    # It looks in every folder above the worktree, and with the usual MDFLEET_HOME the home folder is one of them.
    folders = [*reversed(load.root.parents), load.root]
    own = [folder / name for folder in folders for name in ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")]
    for path in own:
        load.instructions(path)
    for folder in folders:
        load.rules(folder / ".claude/rules")
    personal = (user / "CLAUDE.md", load.home / ".claude/CLAUDE.md")
    has_own = any(load.sight.text(path) for path in own if path not in personal)
    options = [config for name, config in _table(layers[0], "pluginConfigs").items() if "agents-md@" in name]
    mode = _at(options[0], "options", "instructionFiles") if options else None
    if mode == "claude-md-and-agents-md" or (mode != "claude-md" and not has_own):
        for folder in folders:
            load.instructions(folder / "AGENTS.md")
            load.instructions(folder / ".claude/AGENTS.md")

    homes: list[tuple[Path, str | None]] = [(user, None), (project, None)]
    enabled = {name: on for layer in layers for name, on in _table(layer, "enabledPlugins").items()}
    for name, installs in _table(load.settings(user / "plugins/installed_plugins.json"), "plugins").items():
        place = _at(installs[0] if isinstance(installs, list) and installs else installs, "installPath")
        if enabled.get(name) and isinstance(place, str):
            homes.append((Path(place), name.partition("@")[0]))
    for folder, plugin in homes:
        load.skills(folder / "skills", plugin=plugin)
        load.listed(folder / "commands", "command", plugin)
        load.listed(folder / "agents", "subagent", plugin)


def codex(load: Loader) -> None:
    user = config_folder(load.env, "CODEX_HOME", ".codex")
    config = load.settings(user / "config.toml")
    names = ["AGENTS.override.md", "AGENTS.md"]
    load.first(*(user / name for name in names))
    names += _strings(config.get("project_doc_fallback_filenames"))
    limit = config.get("project_doc_max_bytes")
    load.first(*(load.root / name for name in names), limit=limit if isinstance(limit, int) else _CODEX_MAX_BYTES)
    folders = (load.root / ".agents", load.root / ".codex", load.home / ".agents", user)
    load.skills(*(folder / "skills" for folder in folders), by_name=False)
    for key, plugin in _table(config, "plugins").items():
        name, _, market = key.partition("@")
        versions = user / "plugins/cache" / market / name
        for version in load.sight.names(versions)[-1:] if _at(plugin, "enabled") is not False else ():
            load.skills(versions / version / "skills", plugin=name)


def gemini(load: Loader) -> None:
    load.hops = 5
    top = Path(load.env.get("GEMINI_CLI_HOME") or load.home)
    user = top / ".gemini"
    chosen = [_at(load.settings(f / "settings.json"), "context", "fileName") for f in (load.root / ".gemini", user)]
    for folder in (user, load.root):
        for name in next(filter(None, map(_strings, chosen)), ["GEMINI.md"]):
            load.instructions(folder / name)
    load.skills(*(folder / tool / "skills" for folder in (load.root, top) for tool in (".agents", ".gemini")))
    for name in load.sight.names(user / "extensions"):
        extension = user / "extensions" / name
        if manifest := load.settings(extension / "gemini-extension.json"):
            for file in _strings(manifest.get("contextFileName")) or ["GEMINI.md"]:
                load.instructions(extension / file, plugin=name)
            load.skills(extension / "skills", plugin=name)


def opencode(load: Loader) -> None:
    def like_claude(part: str) -> bool:
        return not any(load.env.get(f"OPENCODE_DISABLE_CLAUDE_CODE{end}") in ("1", "true") for end in ("", part))

    user = config_folder(load.env, "XDG_CONFIG_HOME", ".config") / "opencode"
    load.first(user / "AGENTS.md", *([load.home / ".claude/CLAUDE.md"] if like_claude("_PROMPT") else []))
    load.first(load.root / "AGENTS.md", *([load.root / "CLAUDE.md"] if like_claude("") else []))
    for config in (folder / name for folder in (user, load.root) for name in ("opencode.json", "opencode.jsonc")):
        for entry in _strings(load.settings(config).get("instructions")):
            load.matching(entry, via=config)
    tools = [".agents", *([".claude"] if like_claude("_SKILLS") else [])]
    shared = (folder / tool for folder in (load.root, load.home) for tool in tools)
    load.skills(*(folder / "skills" for folder in (load.root / ".opencode", user, *shared)))


def agy(load: Loader) -> None:
    user = load.home / ".gemini"
    for path in (user / "GEMINI.md", load.root / "AGENTS.md", load.root / "GEMINI.md"):
        load.instructions(path)
    for folder in (load.root / ".agents", load.root / ".agent"):
        load.rules(folder / "rules")
        load.skills(folder / "skills")
    for folder in (user / "config", user / "antigravity-cli"):
        load.skills(folder / "skills")
        for name in load.sight.names(folder / "plugins"):
            load.skills(folder / "plugins" / name / "skills", plugin=name)


RULES: Mapping[str, Callable[[Loader], None]] = {
    rules.__name__: rules for rules in (claude, codex, gemini, opencode, agy)
}


def _at(value: Any, *keys: str) -> Any:
    """A program's settings may hold anything."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _table(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := settings.get(key), dict) else {}


def _strings(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item]
