"""Settings for Node.js projects that use npm, pnpm or yarn, with or without workspaces."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from mdfleet.system import files
from mdfleet.toolchains.toolchain import Project, Toolchain

# An install would otherwise write its hooks into the git folder that all checkouts share.
NO_HOOK_INSTALL = {"HUSKY": "0", "LEFTHOOK": "0", "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1"}
_ONLY_INSTALLS_HOOKS = re.compile(r"(?:npx )?(?:husky|lefthook|simple-git-hooks)(?: install)?(?: \|\| true)?")
_COMMANDS = ("node", "npm", "npx", "tsc", "eslint", "prettier", "jest", "vitest", "mocha", "node_modules/.bin/*")
_SETUP_INPUTS = ("**/package.json", ".npmrc", ".yarnrc.yml", "pnpm-workspace.yaml", "patches/**")


@dataclass(frozen=True)
class _PackageManager:
    """The commands of one package manager."""

    program: str
    lock_file: str
    install_unlocked: str
    install_locked: str
    run_in_workspaces: str  # The name of a script replaces `{}`.
    print_cache_folder: str
    install_record: str  # The manager writes this file whenever it changes what is installed.


_MANAGERS = {
    "pnpm": _PackageManager(
        program="pnpm",
        lock_file="pnpm-lock.yaml",
        install_unlocked="pnpm install --no-lockfile --prefer-offline",
        install_locked="pnpm install --frozen-lockfile --prefer-offline",
        run_in_workspaces="pnpm -r --if-present run {}",
        print_cache_folder="pnpm store path",
        install_record="node_modules/.modules.yaml",
    ),
    "yarn": _PackageManager(
        program="yarn",
        lock_file="yarn.lock",
        install_unlocked="yarn install --no-lockfile --prefer-offline",
        install_locked="yarn install --frozen-lockfile --prefer-offline",
        # Yarn 1 fails on a workspace that lacks the script, so npm runs the script.
        run_in_workspaces="npm run {} --workspaces --if-present",
        print_cache_folder="yarn cache dir",
        install_record="node_modules/.yarn-integrity",
    ),
    "npm": _PackageManager(
        program="npm",
        lock_file="package-lock.json",
        install_unlocked="npm install --no-package-lock --prefer-offline --no-audit --no-fund",
        install_locked="npm ci --prefer-offline --no-audit --no-fund",
        run_in_workspaces="npm run {} --workspaces --if-present",
        print_cache_folder="npm config get cache",
        install_record="node_modules/.package-lock.json",
    ),
}
_MODERN_YARN = _PackageManager(
    program="yarn",
    lock_file="yarn.lock",
    install_unlocked="yarn install",
    install_locked="yarn install --immutable",
    run_in_workspaces="yarn workspaces foreach --all --topological run {}",
    print_cache_folder="yarn config get globalFolder",
    install_record="node_modules/.yarn-state.yml",
)


def detect(project: Project) -> Toolchain | None:
    if "package.json" not in project.tracked:
        return None
    package = files.read_json(project.root / "package.json")
    manager = _choose_manager(project, str(package.get("packageManager", "")))
    name = manager.program
    workspaces = []
    if "workspaces" in package or "pnpm-workspace.yaml" in project.tracked:
        name += " workspaces"
        workspaces = project.matching("*/**/package.json")
    manifests = ["package.json", *workspaces]
    needs_build = any(_needs_build(project, manifest) for manifest in manifests)

    check = _check_command(project, manager, workspaces, needs_build)
    if check and "react-scripts" in str(package.get("scripts")):
        check = f"export CI=true && {check}"  # Otherwise react-scripts waits for files to change.

    setup_inputs = project.present(*_SETUP_INPUTS, manager.lock_file)
    if needs_build and any(_builds_on_install(project, manifest) for manifest in manifests):
        # If `setup` were skipped, an old build would be used in place of sources that have changed or gone.
        setup_inputs = []

    return Toolchain(
        name,
        check=check,
        setup=manager.install_locked if manager.lock_file in project.tracked else manager.install_unlocked,
        setup_inputs=setup_inputs,
        commands=(manager.program, *_COMMANDS),
        caches=_cache_folders(project, manager),
        setup_outputs=[manager.install_record],
    )


def pnpm_store(checkout: Path) -> Path | None:
    """Return the store from which pnpm installed the packages of the checkout, or of a folder at its top."""
    for record in [checkout / "node_modules/.modules.yaml", *sorted(checkout.glob("*/node_modules/.modules.yaml"))]:
        # Some versions write this file as JSON. The path ends in the version of the store's format.
        store = re.search(r"""(?m)^ *"?storeDir"?: *["']?(/.*)/v\d+\b""", files.read_text(record))
        if store:
            return Path(store[1])
    return None


def _choose_manager(project: Project, declared: str) -> _PackageManager:
    """`declared` is the manifest's `packageManager`, such as `pnpm@9.1.0`."""
    name, _, version = declared.partition("@")
    if name not in _MANAGERS:
        name = _guess_manager_name(project)
    is_modern = ".yarnrc.yml" in project.tracked or (version and not version.startswith("1."))
    if name == "yarn" and is_modern:
        return _MODERN_YARN
    return _MANAGERS[name]


def _guess_manager_name(project: Project) -> str:
    for name, manager in _MANAGERS.items():
        if (project.root / manager.lock_file).exists():
            return name
    if "pnpm-workspace.yaml" in project.tracked:
        return "pnpm"
    return "npm"


def _check_command(project: Project, manager: _PackageManager, workspaces: list[str], needs_build: bool) -> str | None:
    def command_for(script: str) -> str | None:
        if _script(project, "package.json", script):
            return f"{manager.program} run {script}"
        if any(_script(project, manifest, script) for manifest in workspaces):
            return manager.run_in_workspaces.format(script)
        return None

    test = command_for("test")
    build = command_for("build") or command_for("compile")
    if test and build and needs_build:
        return f"{build} && {test}"
    return test


def _cache_folders(project: Project, manager: _PackageManager) -> list[str]:
    folders = []
    # npx uses npm's cache, whichever package manager the project has.
    for command in sorted({manager.print_cache_folder, _MANAGERS["npm"].print_cache_folder}):
        folders += project.output_lines(*command.split())
    return folders


def _script(project: Project, manifest: str, name: str) -> str:
    """Return a script's command. It is empty if the script is missing, or is the placeholder of `npm init`."""
    scripts = files.read_json(project.root / manifest).get("scripts")
    if not isinstance(scripts, dict):
        return ""
    command = str(scripts.get(name) or "")
    if "no test specified" in command:
        return ""
    return command


def _builds_on_install(project: Project, manifest: str) -> bool:
    commands = (_script(project, manifest, name) for name in ("install", "postinstall", "prepare", "prepublish"))
    return any(command and not _ONLY_INSTALLS_HOOKS.fullmatch(command) for command in commands)


def _needs_build(project: Project, manifest: str) -> bool:
    """Whether a package is imported through a file that only its build makes."""
    package = files.read_json(project.root / manifest)
    entry = package.get("main") or package.get("exports")
    while isinstance(entry, dict):
        entry = next(iter(entry.values()), None)
    if not isinstance(entry, str):
        return False
    path = posixpath.normpath(posixpath.join(posixpath.dirname(manifest), entry))
    return not any(name in project.tracked for name in (path, f"{path}.js", f"{path}/index.js"))
