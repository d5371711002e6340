"""Applying a task's saved work to a fresh checkout of the target."""

from __future__ import annotations

from mdfleet.errors import MdfleetError
from mdfleet.git.command import OWN_IDENTITY, Git, nul_separated
from mdfleet.git.repository import Merge

_PICK = ("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", "--mainline=1")


def pick(git: Git, work: str) -> list[str]:
    """Apply `work` to the index and the files. Returns the files that are left with conflicts."""
    # In a fresh checkout every modified file is a phantom. Git would not overwrite one, but it replaces a missing file.
    phantoms = git.fields("ls-files", "-z", "--modified")
    phantoms = [path for path in phantoms if not (git.folder / path).is_dir()]
    for path in phantoms:
        (git.folder / path).unlink(missing_ok=True)
    picked = git.attempt(*_PICK, work, env=OWN_IDENTITY)
    if phantoms:
        missing = git.fields("ls-files", "-z", "--deleted")
        git.attempt("checkout-index", "--quiet", "-z", "--stdin", stdin=nul_separated(missing))
    conflicts = _unmerged(git)
    if picked.code and not conflicts:
        raise MdfleetError(f"the work could not be moved onto the target:\n{picked.err}")
    return conflicts


def settle(git: Git, conflicts: list[str], merge: Merge) -> list[str]:
    """Take from `merge` the files that it has no conflict in. Returns the others."""
    settled = [path for path in conflicts if path not in merge.conflicts]
    if settled:
        git.attempt("--literal-pathspecs", "checkout", merge.tree, "--", *settled)
    return _unmerged(git)


def _unmerged(git: Git) -> list[str]:
    entries = git.fields("ls-files", "-z", "--unmerged")
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))
