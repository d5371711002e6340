"""Settings for Rust projects that use Cargo."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from mdfleet.toolchains.toolchain import Project, Toolchain, read_toml

# Each of these keys under `[build]` names an output folder, and maps to the variables that override the key.
_OUTPUT_SETTINGS = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}


def detect(project: Project) -> Toolchain | None:
    if "Cargo.toml" not in project.tracked:
        return None
    locked = " --locked" if "Cargo.lock" in project.tracked else ""
    home = _cargo_home(os.environ)
    return Toolchain(
        "Cargo",
        check=f"cargo test --workspace{locked}",
        setup=f"cargo fetch{locked} && mkdir -p target",  # What `setup` makes is kept between checks.
        setup_inputs=project.present("**/Cargo.toml", "Cargo.lock", "rust-toolchain*"),
        commands=("cargo", "rustc", "rustfmt", "target/debug/*"),
        caches=[str(home / "registry"), str(home / "git")],
        setup_outputs=(),
    )


def output_variables(env: Mapping[str, str], private: Path) -> dict[str, str]:
    """Cargo compares file times, so in a shared folder it takes another checkout's build to be up to date."""
    configured = read_toml(_cargo_home(env) / "config.toml").get("build", {})
    variables: dict[str, str] = {}
    for key, names in _OUTPUT_SETTINGS.items():
        leads_outside = any(env.get(name, "").startswith(("/", "..")) for name in names)
        if key in configured or leads_outside:
            variables |= dict.fromkeys(names, str(private / key))
    return variables


def _cargo_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CARGO_HOME") or Path.home() / ".cargo")
