"""Node.js: npm, pnpm and yarn, with or without workspaces."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from mdfleet.system import files
from mdfleet.toolchains.toolchain import Project, Toolchain

# An install would otherwise write its hooks into the git folder that all checkouts share.
NO_HOOK_INSTALL = {"HUSKY": "0", "LEFTHOOK": "0", "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1"}
_ONLY_INSTALLS_HOOKS = re.compile(r"(?:npx )?(?:husky|lefthook|simple-git-hooks)(?: install)?(?: \|\| true)?")
_COMMANDS = ("node", "npm", "npx", "tsc", "eslint", "prettier", "jest", "vitest", "mocha", "node_modules/.bin/*")
_INPUTS = ("**/package.json", ".npmrc", ".yarnrc.yml", "pnpm-workspace.yaml", "patches/**")


@dataclass(frozen=True)
class _Manager:
    program: str
    lock: str
    install: str  # without a lock file
    install_locked: str
    in_each_workspace: str  # runs the script {}
    cache_query: str


_MANAGERS = {
    "pnpm": _Manager(
        "pnpm",
        "pnpm-lock.yaml",
        "pnpm install --no-lockfile --prefer-offline",
        "pnpm install --frozen-lockfile --prefer-offline",
        "pnpm -r --if-present run {}",
        "pnpm store path",
    ),
    "yarn": _Manager(
        "yarn",
        "yarn.lock",
        "yarn install --no-lockfile --prefer-offline",
        "yarn install --frozen-lockfile --prefer-offline",
        "npm run {} --workspaces --if-present",  # yarn 1 fails on a workspace that lacks the script
        "yarn cache dir",
    ),
    "npm": _Manager(
        "npm",
        "package-lock.json",
        "npm install --no-package-lock --prefer-offline --no-audit --no-fund",
        "npm ci --prefer-offline --no-audit --no-fund",
        "npm run {} --workspaces --if-present",
        "npm config get cache",
    ),
}
_MODERN_YARN = _Manager(
    "yarn",
    "yarn.lock",
    "yarn install",
    "yarn install --immutable",
    "yarn workspaces foreach --all --topological run {}",
    "yarn config get globalFolder",
)


def detect(project: Project) -> Toolchain | None:
    if "package.json" not in project.tracked:
        return None
    package = files.read_json(project.root / "package.json")
    manager = _manager(project, str(package.get("packageManager", "")))
    has_workspaces = "workspaces" in package or "pnpm-workspace.yaml" in project.tracked
    members = project.matching("*/**/package.json") if has_workspaces else []

    def script(name: str) -> str | None:
        if _script(project, "package.json", name):
            return f"{manager.program} run {name}"
        if any(_script(project, member, name) for member in members):
            return manager.in_each_workspace.format(name)
        return None

    manifests = ["package.json", *members]
    is_built = any(_is_built(project, manifest) for manifest in manifests)
    check, build = script("test"), script("build") or script("compile")
    if check and build and is_built:
        check = f"{build} && {check}"
    # What an install builds would be kept from check to check, and stand in for sources that have changed or gone.
    install_builds = is_built and any(_builds_on_install(project, manifest) for manifest in manifests)
    if check and "react-scripts" in str(package.get("scripts")):  # or it waits for files to change
        check = f"export CI=true && {check}"
    queries = {manager.cache_query, _MANAGERS["npm"].cache_query}  # npx uses npm's
    return Toolchain(
        f"{manager.program} workspaces" if has_workspaces else manager.program,
        check=check,
        setup=manager.install_locked if manager.lock in project.tracked else manager.install,
        setup_inputs=[] if install_builds else project.present(*_INPUTS, manager.lock),
        commands=(manager.program, *_COMMANDS),
        caches=[line for query in sorted(queries) for line in project.ask(*query.split())],
    )


def _manager(project: Project, declared: str) -> _Manager:
    """`declared` is the manifest's `packageManager`, like `pnpm@9.1.0`."""
    name, _, version = declared.partition("@")
    if name not in _MANAGERS:
        locked = (name for name, manager in _MANAGERS.items() if (project.root / manager.lock).exists())
        name = next(locked, "pnpm" if "pnpm-workspace.yaml" in project.tracked else "npm")
    is_modern = ".yarnrc.yml" in project.tracked or (version and not version.startswith("1."))
    return _MODERN_YARN if name == "yarn" and is_modern else _MANAGERS[name]


def _script(project: Project, manifest: str, name: str) -> str:
    """Empty if there is none, or only the placeholder of `npm init`."""
    scripts = files.read_json(project.root / manifest).get("scripts")
    command = str(scripts.get(name) or "") if isinstance(scripts, dict) else ""
    return "" if "no test specified" in command else command


def _builds_on_install(project: Project, manifest: str) -> bool:
    commands = (_script(project, manifest, name) for name in ("install", "postinstall", "prepare", "prepublish"))
    return any(command and not _ONLY_INSTALLS_HOOKS.fullmatch(command) for command in commands)


def _is_built(project: Project, manifest: str) -> bool:
    """Whether a package is imported through a file that only its build makes."""
    package = files.read_json(project.root / manifest)
    entry = package.get("main") or package.get("exports")
    while isinstance(entry, dict):
        entry = next(iter(entry.values()), None)
    if not isinstance(entry, str):
        return False
    path = posixpath.normpath(posixpath.join(posixpath.dirname(manifest), entry))
    return not any(name in project.tracked for name in (path, f"{path}.js", f"{path}/index.js"))
