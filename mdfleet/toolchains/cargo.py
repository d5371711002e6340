"""Rust, with Cargo."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from mdfleet.toolchains.toolchain import Project, Toolchain, read_toml

# Each key under `[build]` that names a folder for output, with the variables that override it.
_OUTPUT = {"target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"), "build-dir": ("CARGO_BUILD_BUILD_DIR",)}


def detect(project: Project) -> Toolchain | None:
    if "Cargo.toml" not in project.tracked:
        return None
    locked = " --locked" if "Cargo.lock" in project.tracked else ""
    home = _home(os.environ)
    return Toolchain(
        "Cargo",
        check=f"cargo test --workspace{locked}",
        setup=f"cargo fetch{locked} && mkdir -p target",  # what `setup` makes is kept from check to check
        setup_inputs=project.present("**/Cargo.toml", "Cargo.lock", "rust-toolchain*"),
        commands=("cargo", "rustc", "rustfmt", "target/debug/*"),
        caches=[str(home / "registry"), str(home / "git")],
    )


def own_folders(env: Mapping[str, str], private: Path) -> dict[str, str]:
    """Cargo goes by file times, so in a shared folder it takes another checkout's build for this one's."""
    configured = read_toml(_home(env) / "config.toml").get("build", {})
    own: dict[str, str] = {}
    for key, names in _OUTPUT.items():
        if key in configured or any(env.get(name, "").startswith(("/", "..")) for name in names):
            own |= dict.fromkeys(names, str(private / key))
    return own


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CARGO_HOME") or Path.home() / ".cargo")
