"""The files and variables that a sandbox hides."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from mdfleet.agents import credentials
from mdfleet.model import globs
from mdfleet.toolchains.conventions import DEPENDENCY_FOLDERS

Env = Mapping[str, str]

# Sockets in /run and /tmp are not listed, since the sandbox has folders of its own there.
_IN_HOME = """
    .ssh .gnupg .password-store .1password .vault-token .local/share/keyrings .local/share/kwalletd
    .aws .azure .kube .oci .boto .s3cfg .fly .databrickscfg .terraformrc .terraform.d/credentials.tfrc.json
    .pulumi/credentials.json .wrangler .netrc .git-credentials .git-credential-cache .cache/git/credential
    .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token
    .docker .colima .lima .rd .orbstack
    .mozilla .thunderbird .bash_history .zsh_history .local/share/fish/fish_history
"""
_IN_CONFIG = """
    gh hub glab-cli tea git/credentials github-copilot gcloud doctl hcloud rclone op sops .wrangler netlify
    containers/auth.json google-chrome chromium BraveSoftware
"""
# Each of these variables names a file, a folder or a socket that holds a credential or gives access.
_PATH_VARIABLES = """
    SSH_AUTH_SOCK GNUPGHOME GH_CONFIG_DIR GLAB_CONFIG_DIR NETRC KUBECONFIG AZURE_CONFIG_DIR CLOUDSDK_CONFIG
    AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS
    DOCKER_CONFIG DOCKER_HOST CONTAINER_HOST XAUTHORITY XDG_RUNTIME_DIR
"""
_SECRET_VARIABLE = re.compile(
    r"""(?x)
    SSH_(AUTH_SOCK|AGENT_PID|ASKPASS) | GPG_AGENT_INFO | GIT_ASKPASS | VSCODE_(GIT|IPC)_.* | DOCKER_(HOST|CONTEXT)
    | CONTAINER_HOST | KUBECONFIG | DBUS_SESSION_BUS_ADDRESS | DISPLAY | WAYLAND_DISPLAY | TMUX | OP_SESSION_.*
    | GOOGLE_(APPLICATION_)?CREDENTIALS | AWS_(ACCESS_KEY_ID|CONTAINER_.*)
    | (GH|GITHUB|GITLAB|GL|GLAB|GITEA|FORGEJO|BITBUCKET|CI_JOB|ACTIONS|AWS|AZURE|ARM|GCP|CLOUDSDK|CLOUDFLARE|CF
       |DIGITALOCEAN|HCLOUD|FLY|HEROKU|VERCEL|NETLIFY|VAULT|OP|TF|PULUMI|TWINE|PYPI|UV_PUBLISH|CARGO_REGISTRY)
      _.*(TOKEN|SECRET|PASSWORD|KEY|PAT)(_.*)?
    """
)
# A model that is served by a cloud needs that cloud's credentials. The first item matches a vendor's `switches`.
_MODEL_CLOUDS = (
    (r".*(BEDROCK|MANTLE|AWS)", r"AWS_.*", ".aws"),
    (r".*(VERTEX|GOOGLE_CLOUD|COMPUTE_ADC).*", r"(GOOGLE|CLOUDSDK)_.*", ".config/gcloud"),
    (r".*FOUNDRY", r"AZURE_.*", ".azure"),
)
_SECRET_NAMES = """
    .env .env.* .envrc .direnv secret secrets .secret .secrets credentials .credentials keys .keys certs .certs
    .ssh .gnupg .aws .azure .kube .gcloud .vercel .netlify .wrangler .terraform
"""


def credential_paths(env: Env) -> list[Path]:
    """List the user's keys, logins and sockets that exist, except those through which `env` reaches its model."""
    needed_variables, needed_folders = _needed_for_model(env)
    paths: list[Path] = []
    for variables in (os.environ, env):  # An account may have a home folder of its own.
        home = Path(variables.get("HOME") or Path.home())
        in_home = [*_IN_HOME.split(), *(f".config/{name}" for name in _IN_CONFIG.split())]
        paths += [home / name for name in in_home if name not in needed_folders]
        if variables.get("XDG_CONFIG_HOME"):
            paths += [Path(variables["XDG_CONFIG_HOME"], name) for name in _IN_CONFIG.split()]
        for name in set(_PATH_VARIABLES.split()).difference(needed_variables):
            listed = variables.get(name, "").removeprefix("unix://").split(os.pathsep)
            paths += [Path(path) for path in listed if os.path.isabs(path)]
    return existing(paths)


def named_paths(hide: Iterable[str], checkout: Path) -> list[Path]:
    """List what the `hide` setting matches. A relative path starts at the checkout."""
    paths: list[Path] = []
    for entry in hide:
        for pattern in globs.expand_braces(os.path.expanduser(with_variables_expanded(entry)).removesuffix("/**")):
            paths += [checkout / pattern, *_glob(checkout, pattern)]  # A real name may have brackets.
    return existing(paths)


def named_variables(entries: Iterable[str]) -> set[str]:
    """In `allow` and `hide`, an entry like `$NAME` or `${NAME}` stands for a variable."""
    return {entry.strip("${}") for entry in entries if entry.startswith("$")}


def with_variables_expanded(entry: str) -> str:
    """An entry like `$HOME/notes` is a path."""
    if "/" in entry:
        return os.path.expandvars(entry)
    return entry


def secret_variables(env: Env) -> set[str]:
    """Name the variables that hold a cloud's or a forge's credentials, or lead to the user's desktop or agents."""
    needed, _ = _needed_for_model(env)
    return {name for name in env if _SECRET_VARIABLE.fullmatch(name) and name not in needed}


def looks_secret(name: str) -> bool:
    """Whether an ignored file or folder with this name is likely to hold a secret."""
    return any(fnmatch.fnmatchcase(name.lower(), pattern) for pattern in _SECRET_NAMES.split())


def existing(paths: Iterable[Path]) -> list[Path]:
    """Return the real paths of those that exist, each once."""
    return list(dict.fromkeys(path.resolve() for path in dict.fromkeys(paths) if os.path.exists(path)))


def _glob(top: Path, pattern: str) -> list[Path]:
    """Python's own `**` would follow every chain of symlinks, which in pnpm's folders has no end in sight."""
    start, recursive, rest = pattern.partition("**/")
    found = [top / match for match in glob.glob(start or ".", root_dir=top, include_hidden=True)]
    if not recursive:
        return found
    return [path for parent in found for folder in _own_folders(parent) for path in _glob(folder, rest)]


def _own_folders(top: Path) -> Iterator[Path]:
    """Yield each folder once, but no installed package. Else `**/*.pem` would hide the certificates that pip needs."""
    seen = set()
    for folder, subfolders, names in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = [name for name in subfolders if name not in DEPENDENCY_FOLDERS]
        yield Path(folder)


def _needed_for_model(env: Env) -> tuple[list[str], list[str]]:
    """Return the variables, and the folders in the home folder, of the cloud that serves the model."""
    switches = [switch for vendor in credentials.VENDORS for switch in credentials.given(env, vendor.switches)]
    variables: list[str] = []
    folders = []
    for switch_pattern, variable_pattern, folder in _MODEL_CLOUDS:
        if any(re.fullmatch(switch_pattern, switch) for switch in switches):
            variables += [name for name in env if re.fullmatch(variable_pattern, name)]
            folders.append(folder)
    return variables, folders
