"""Settings for Go projects, with one module or a workspace of modules."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from pathlib import Path

from mdfleet.toolchains.toolchain import Project, Toolchain, in_folder


def detect(project: Project) -> Toolchain | None:
    if not project.present("go.mod", "go.work"):
        return None
    # `./...` stops at a nested module, with or without a workspace.
    manifests = [path for path in project.matching("**/go.mod") if "testdata/" not in path]
    modules = sorted(posixpath.dirname(path) for path in manifests)
    return Toolchain(
        "Go",
        check=" && ".join(in_folder(module, "go test ./...") for module in modules),
        setup=" && ".join(in_folder(module, "go mod download") for module in modules),
        setup_inputs=project.present("**/go.mod", "**/go.sum", "go.work"),
        commands=("go", "gofmt", "goimports", "golangci-lint", "staticcheck"),
        caches=project.output_lines("go", "env", "GOCACHE", "GOMODCACHE"),
        setup_outputs=(),
    )


def output_variables(env: Mapping[str, str], private: Path) -> dict[str, str]:
    """`go install` would replace the user's programs. Go's caches are keyed by content, and are safe to share."""
    if not env.get("GOBIN"):
        return {}
    return {"GOBIN": str(private / "bin"), "PATH": f"{private / 'bin'}:{env.get('PATH', '')}"}
