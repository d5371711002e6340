"""Go, with one module or a workspace of them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from mdfleet.toolchains.toolchain import Project, Toolchain


def detect(project: Project) -> Toolchain | None:
    if not project.present("go.mod", "go.work"):
        return None
    packages = "$(go list -m -f '{{.Path}}/...')" if "go.work" in project.tracked else "./..."
    return Toolchain(
        "Go",
        check=f"go test {packages}",
        setup="go mod download",
        setup_inputs=project.present("**/go.mod", "**/go.sum", "go.work"),
        commands=("go", "gofmt", "goimports", "golangci-lint", "staticcheck"),
        caches=project.ask("go", "env", "GOCACHE", "GOMODCACHE"),
    )


def own_folders(env: Mapping[str, str], private: Path) -> dict[str, str]:
    """`go install` would replace the user's programs. Go's caches go by content, and are safe to share."""
    if not env.get("GOBIN"):
        return {}
    return {"GOBIN": str(private / "bin"), "PATH": f"{private / 'bin'}:{env.get('PATH', '')}"}
